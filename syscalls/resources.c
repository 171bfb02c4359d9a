/* Resource limits and usage. */
#include <sys/times.h>

#include "sentry/task/limits.h"
#include "sentry/time/time.h"
#include "syscalls/table.h"

static long sys_prlimit64(struct task *task, pid_t pid, unsigned resource, guest_addr from,
			  guest_addr to)
{
	struct task *target = task_find_or_self(task, pid);
	struct rlimit new, old;

	if (from && get_guest(task, &new, from))
		return -EFAULT;
	if (!target)
		return -ESRCH;

	int error = task_exchange_limit(task, target, resource, from ? &new : NULL, &old);

	return error || !to ? error : put_guest(task, to, &old);
}
SYSCALL(prlimit64, INT, INT, PTR, PTR);

static long sys_getrlimit(struct task *task, unsigned resource, guest_addr to)
{
	return sys_prlimit64(task, 0, resource, 0, to) ?: to ? 0 : -EFAULT;
}
SYSCALL(getrlimit, INT, PTR);

static long sys_setrlimit(struct task *task, unsigned resource, guest_addr from)
{
	return from ? sys_prlimit64(task, 0, resource, from, 0) : -EFAULT;
}
SYSCALL(setrlimit, INT, PTR);

/* Asking after every thread would cost too much, so only the caller's faults are up to date. */
static void add_host_facts(struct task *task, struct usage *usage)
{
	struct gofer_stub_facts host = task_host_facts(task);

	usage_add(usage, &(struct usage){ .peak_resident_kib = host.peak_resident_kib,
					  .minor_faults = host.minor_faults,
					  .major_faults = host.major_faults,
					  .forced_switches = host.forced_switches });
}

static long sys_getrusage(struct task *task, int who, guest_addr to)
{
	struct usage usage;

	while (who == RUSAGE_CHILDREN && task->process->reports_due)
		if (usage_await_report(task, task->process))
			return -EINTR;
	if (who == RUSAGE_SELF)
		usage = process_usage(task->process);
	else if (who == RUSAGE_THREAD)
		usage = task_usage(task);
	else if (who == RUSAGE_CHILDREN)
		usage = task->process->children_usage;
	else
		return -EINVAL;

	if (who != RUSAGE_CHILDREN)
		add_host_facts(task, &usage);

	struct rusage result = usage_to_rusage(&usage);

	return put_guest(task, to, &result);
}
SYSCALL(getrusage, INT, PTR);

static long sys_times(struct task *task, guest_addr to)
{
	if (to) {
		struct usage own = process_usage(task->process);
		const struct usage *children = &task->process->children_usage;
		struct tms result = {
			.tms_utime = own.user_time / NS_PER_TICK,
			.tms_stime = own.system_time / NS_PER_TICK,
			.tms_cutime = children->user_time / NS_PER_TICK,
			.tms_cstime = children->system_time / NS_PER_TICK,
		};

		if (put_guest(task, to, &result))
			return -EFAULT;
	}
	return clock_now() / NS_PER_TICK;
}
SYSCALL(times, PTR);
