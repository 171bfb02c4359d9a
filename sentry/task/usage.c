#include "sentry/task/usage.h"

#include "base/alloc.h"
#include "gofer/client/facts.h"
#include "sentry/kernel.h"
#include "sentry/task/run.h"
#include "sentry/task/task.h"
#include "sentry/time/time.h"

static struct usage all_exited_usage;

void usage_add(struct usage *total, const struct usage *part)
{
	total->user_time += part->user_time;
	total->system_time += part->system_time;
	total->peak_resident_kib = max(total->peak_resident_kib, part->peak_resident_kib);
	total->minor_faults += part->minor_faults;
	total->major_faults += part->major_faults;
	total->blocks_read += part->blocks_read;
	total->blocks_written += part->blocks_written;
	total->voluntary_switches += part->voluntary_switches;
	total->forced_switches += part->forced_switches;
	total->bytes_read += part->bytes_read;
	total->bytes_written += part->bytes_written;
	total->read_calls += part->read_calls;
	total->write_calls += part->write_calls;
}

struct rusage usage_to_rusage(const struct usage *usage)
{
	return (struct rusage){
		.ru_utime = ns_to_timeval(usage->user_time),
		.ru_stime = ns_to_timeval(usage->system_time),
		.ru_maxrss = usage->peak_resident_kib,
		.ru_minflt = usage->minor_faults,
		.ru_majflt = usage->major_faults,
		.ru_inblock = usage->blocks_read,
		.ru_oublock = usage->blocks_written,
		.ru_nvcsw = usage->voluntary_switches,
		.ru_nivcsw = usage->forced_switches,
	};
}

struct usage task_usage(struct task *task)
{
	struct usage usage = task->usage;

	if (task->exited)
		return usage;
	if (task->thread)
		usage.user_time += platform_thread_cpu_time(task->thread, PLATFORM_CPU_TOTAL);
	usage.system_time += task_server_cpu_time(task);
	usage.voluntary_switches += task->sleeps;
	return usage;
}

void task_close_usage(struct task *task)
{
	task->usage = task_usage(task);
	usage_add(&task->process->exited_usage, &task->usage);
	usage_add(&all_exited_usage, &task->usage);
}

static void add_live_threads(struct usage *total, struct process *process)
{
	for_each_thread(thread, process) {
		struct usage part = task_usage(thread);

		usage_add(total, &part);
	}
}

struct usage process_usage(struct process *process)
{
	struct usage total = process->exited_usage;

	add_live_threads(&total, process);
	return total;
}

struct usage sandbox_usage(void)
{
	struct usage total = all_exited_usage;

	for_each_process(process)
		add_live_threads(&total, process);
	return total;
}

nanoseconds task_cpu_time(struct task *task)
{
	struct usage usage = task_usage(task);

	return usage.user_time + usage.system_time;
}

nanoseconds process_cpu_time(struct process *process)
{
	struct usage usage = process_usage(process);

	return usage.user_time + usage.system_time;
}

static struct gofer_stub_facts ask_about_stub(pid_t host_pid)
{
	struct gofer_stub_facts facts = { 0 };

	return gofer_stub_facts(host_pid, &facts) ? (struct gofer_stub_facts){ 0 } : facts;
}

struct gofer_stub_facts task_host_facts(struct task *task)
{
	if (!task->thread)
		return (struct gofer_stub_facts){ 0 };
	return ask_about_stub(platform_thread_host_pid(task->thread));
}

static uint64_t add_up_stubs(void)
{
	scoped_free pid_t *stubs = new_array(pid_t, kernel.task_count);
	uint64_t total_kib = 0;
	size_t count = 0;

	if (!stubs)
		return 0;
	for_each_process(process) {
		const struct task *task = list_first(&process->threads, struct task, link);

		if (task && task->thread)
			stubs[count++] = platform_thread_host_pid(task->thread);
	}
	while (count--) {
		struct gofer_stub_facts facts = ask_about_stub(stubs[count]);

		total_kib += facts.anonymous_kib + facts.shared_kib;
	}
	return total_kib << 10;
}

uint64_t sandbox_memory_in_use(void)
{
	scoped_text struct text text = { 0 };

	if (gofer_host_text(GOFER_TEXT_MEMORY_IN_USE, &text) || !text.bytes)
		return add_up_stubs();
	return strtoul(text.bytes, NULL, 10);
}
