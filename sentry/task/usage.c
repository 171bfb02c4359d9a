#include "sentry/task/usage.h"

#include "base/alloc.h"
#include "gofer/client/facts.h"
#include "sentry/kernel.h"
#include "sentry/task/run.h"
#include "sentry/task/task.h"
#include "sentry/time/time.h"

/* Past these a parent waits for the host, lest what is still being freed count against a limit. */
#define LATE_MEMORY_MAX (64UL << 20)
#define LATE_REPORTS_MAX 4

struct late_report {
	struct process *process; /* counted; NULL if the slot is free */
	bool of_child;
};

static struct usage all_exited_usage;
static struct late_report late_reports[LATE_REPORTS_MAX];
static struct waitq report_arrived = WAITQ_INIT(report_arrived);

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

static void add_host_usage(struct usage *usage, const struct rusage *host)
{
	usage_add(usage, &(struct usage){
				 .peak_resident_kib = host->ru_maxrss,
				 .minor_faults = host->ru_minflt,
				 .major_faults = host->ru_majflt,
				 .blocks_read = host->ru_inblock,
				 .blocks_written = host->ru_oublock,
				 .forced_switches = host->ru_nivcsw,
			 });
}

static void take_late_report(void *argument, const struct rusage *host)
{
	struct late_report *report = argument;
	scoped_process struct process *process = take(report->process);

	add_host_usage(report->of_child ? &process->children_usage : &process->exited_usage, host);
	add_host_usage(&all_exited_usage, host);
	process->reports_due--;
	waitq_wake(&report_arrived);
}

void usage_end_last_stub(struct task *task, struct platform_thread *stub, size_t memory)
{
	struct process *process = task->process;
	struct rusage host = { 0 };

	for (size_t i = 0; process->parent && memory <= LATE_MEMORY_MAX && i < LATE_REPORTS_MAX;
	     i++) {
		if (late_reports[i].process)
			continue;
		late_reports[i] = (struct late_report){ process_get(process) };
		process->reports_due++;
		platform_thread_abandon(stub, take_late_report, &late_reports[i]);
		return;
	}
	platform_thread_destroy(stub, &host);
	add_host_usage(&task->usage, &host);
}

void usage_inherit(struct process *child, const struct usage *usage)
{
	usage_add(&child->parent->children_usage, usage);
	for (size_t i = 0; i < LATE_REPORTS_MAX; i++) {
		if (late_reports[i].process != child)
			continue;
		late_reports[i] = (struct late_report){ process_get(child->parent), true };
		child->parent->reports_due++;
		child->reports_due--;
		process_put(child);
	}
}

int usage_await_report(struct task *task, const struct process *process)
{
	return process->reports_due ? waitq_wait_killable(task, &report_arrived) : 0;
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
