#include "sentry/task/usage.h"

#include "sentry/task/run.h"
#include "sentry/task/task.h"
#include "sentry/time/time.h"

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

struct usage process_usage(struct process *process)
{
	struct usage total = process->exited_usage;

	for_each_thread(thread, process) {
		struct usage part = task_usage(thread);

		usage_add(&total, &part);
	}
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
