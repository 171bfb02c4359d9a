/* Scheduling policies, priorities and CPU affinity. */
#include "sentry/task/scheduling.h"

#include <linux/ioprio.h>
#include <linux/sched.h>

#include "sentry/kernel.h"
#include "sentry/time/time.h"
#include "syscalls/table.h"

#define NOT_ENFORCED "an effect on the host's scheduler"
#define FAIR_SLICE (3 * NS_PER_MS)

/* Linux's struct sched_attr, whose header clashes with the C library's. */
struct policy_attributes {
	uint32_t size, policy;
	uint64_t flags;
	int32_t nice;
	uint32_t priority;
	uint64_t runtime, deadline, period;
	uint32_t utilisation_min, utilisation_max;
};
#define POLICY_ATTRIBUTES_FIRST_SIZE offsetof(struct policy_attributes, utilisation_min)

static struct task *find_target(struct task *task, pid_t pid)
{
	return pid < 0 ? err_ptr(-EINVAL) : task_find_or_self(task, pid) ?: err_ptr(-ESRCH);
}

static int clamp_nice(int nice)
{
	return min(max(nice, NICE_MIN), NICE_MAX);
}

static long sys_sched_yield(struct task *task)
{
	return unlocked_host_call(sched_yield());
}
SYSCALL(sched_yield);

static long sys_sched_getscheduler(struct task *task, pid_t pid)
{
	struct task *target = find_target(task, pid);

	if (is_err(target))
		return ptr_err(target);
	return target->scheduling.policy |
	       (target->scheduling.reset_on_fork ? SCHED_RESET_ON_FORK : 0);
}
SYSCALL(sched_getscheduler, INT);

/* A negative `policy` keeps the target's. */
static long set_policy(struct task *task, pid_t pid, int policy, guest_addr parameters)
{
	struct policy_request request;

	if (!parameters || pid < 0)
		return -EINVAL;
	if (get_guest(task, &request.priority, parameters))
		return -EFAULT;

	struct task *target = task_find_or_self(task, pid);

	if (!target)
		return -ESRCH;
	if (policy < 0)
		policy = sys_sched_getscheduler(task, pid);
	request.policy = policy & ~SCHED_RESET_ON_FORK;
	request.reset_on_fork = policy & SCHED_RESET_ON_FORK;
	request.nice = target->scheduling.nice;
	return scheduling_set_policy(task, target, &request);
}

static long sys_sched_setscheduler(struct task *task, pid_t pid, int policy, guest_addr parameters)
{
	return policy < 0 ? -EINVAL : set_policy(task, pid, policy, parameters);
}
SYSCALL_PARTIAL(sched_setscheduler, NOT_ENFORCED, INT, INT, PTR);

static long sys_sched_setparam(struct task *task, pid_t pid, guest_addr parameters)
{
	return set_policy(task, pid, -1, parameters);
}
SYSCALL_PARTIAL(sched_setparam, NOT_ENFORCED, INT, PTR);

static long sys_sched_getparam(struct task *task, pid_t pid, guest_addr to)
{
	struct task *target = to ? find_target(task, pid) : err_ptr(-EINVAL);

	return is_err(target) ? ptr_err(target) : put_guest(task, to, &target->scheduling.priority);
}
SYSCALL(sched_getparam, INT, PTR);

static int import_attributes(struct task *task, struct policy_attributes *attributes,
			     guest_addr from)
{
	const uint32_t own_size = sizeof(*attributes);
	uint32_t size;
	int error = -E2BIG;

	if (get_guest(task, &size, from))
		return -EFAULT;
	size = size ?: POLICY_ATTRIBUTES_FIRST_SIZE;
	if (size >= POLICY_ATTRIBUTES_FIRST_SIZE && size <= PAGE_SIZE)
		error = copy_struct_from_guest(task, attributes, own_size, from, size);
	if (error == -E2BIG)
		put_guest(task, from, &own_size);
	return error;
}

static long sys_sched_setattr(struct task *task, pid_t pid, guest_addr from, unsigned flags)
{
	struct policy_attributes attributes;

	if (!from || pid < 0 || flags)
		return -EINVAL;

	int error = import_attributes(task, &attributes, from);
	struct task *target = task_find_or_self(task, pid);

	if (error)
		return error;
	if (!target)
		return -ESRCH;
	if (attributes.flags & ~SCHED_FLAG_ALL)
		return -EINVAL;
	if (attributes.flags & SCHED_FLAG_UTIL_CLAMP)
		return -EOPNOTSUPP;
	if (attributes.policy == SCHED_DEADLINE)
		return attributes.deadline && !attributes.priority ? -EPERM : -EINVAL;

	const struct scheduling *now = &target->scheduling;
	struct policy_request request = { attributes.policy, attributes.priority,
					  clamp_nice(attributes.nice),
					  attributes.flags & SCHED_FLAG_RESET_ON_FORK };

	if (attributes.flags & SCHED_FLAG_KEEP_POLICY) {
		request.policy = now->policy;
		request.reset_on_fork = now->reset_on_fork;
	}
	if (attributes.flags & SCHED_FLAG_KEEP_PARAMS) {
		request.priority = now->priority;
		request.nice = now->nice;
	}
	return scheduling_set_policy(task, target, &request);
}
SYSCALL_PARTIAL(sched_setattr, NOT_ENFORCED "; SCHED_DEADLINE", INT, PTR, HEX);

static long sys_sched_getattr(struct task *task, pid_t pid, guest_addr to, unsigned size,
			      unsigned flags)
{
	if (!to || flags || size < POLICY_ATTRIBUTES_FIRST_SIZE || size > PAGE_SIZE)
		return -EINVAL;

	struct task *target = find_target(task, pid);

	if (is_err(target))
		return ptr_err(target);

	const struct scheduling *now = &target->scheduling;
	struct policy_attributes attributes = {
		.size = min_t(size_t, size, sizeof(attributes)),
		.policy = now->policy,
		.flags = now->reset_on_fork ? SCHED_FLAG_RESET_ON_FORK : 0,
		.nice = policy_is_realtime(now->policy) ? 0 : now->nice,
		.priority = now->priority,
	};

	return copy_to_guest(task, to, &attributes, attributes.size);
}
SYSCALL(sched_getattr, INT, PTR, UINT, HEX);

static long sys_sched_get_priority_min(struct task *task, int policy)
{
	if (policy_is_realtime(policy))
		return 1;
	return policy_is_fair(policy) || policy == SCHED_IDLE || policy == SCHED_DEADLINE ? 0
											  : -EINVAL;
}
SYSCALL(sched_get_priority_min, INT);

static long sys_sched_get_priority_max(struct task *task, int policy)
{
	return policy_is_realtime(policy) ? REALTIME_PRIORITY_MAX
					  : sys_sched_get_priority_min(task, policy);
}
SYSCALL(sched_get_priority_max, INT);

static long sys_sched_rr_get_interval(struct task *task, pid_t pid, guest_addr to)
{
	struct task *target = find_target(task, pid);

	if (is_err(target))
		return ptr_err(target);
	if (target->scheduling.policy == SCHED_FIFO)
		return time_put_timespec(task, to, 0);
	return time_put_timespec(
		task, to, target->scheduling.policy == SCHED_RR ? ROUND_ROBIN_SLICE : FAIR_SLICE);
}
SYSCALL(sched_rr_get_interval, INT, PTR);

static size_t cpu_mask_size(void)
{
	return align_up(kernel.cpu_id_limit, 64) / 8;
}

static long sys_sched_setaffinity(struct task *task, pid_t pid, unsigned size, guest_addr from)
{
	struct task *target = task_find_or_self(task, pid);
	cpu_set_t cpus = { 0 };

	if (copy_from_guest(task, &cpus, from, min_t(size_t, size, cpu_mask_size())))
		return -EFAULT;
	return target ? scheduling_set_cpus(task, target, &cpus) : -ESRCH;
}
SYSCALL_PARTIAL(sched_setaffinity, NOT_ENFORCED, INT, UINT, PTR);

static long sys_sched_getaffinity(struct task *task, pid_t pid, unsigned size, guest_addr to)
{
	struct task *target = task_find_or_self(task, pid);

	if (size < cpu_mask_size() || size % sizeof(long))
		return -EINVAL;
	if (!target)
		return -ESRCH;
	return copy_to_guest(task, to, &target->scheduling.cpus, cpu_mask_size())
		       ?: (long)cpu_mask_size();
}
SYSCALL(sched_getaffinity, INT, UINT, PTR);

static long sys_getcpu(struct task *task, guest_addr cpu_to, guest_addr node_to)
{
	unsigned cpu = scheduling_current_cpu(task), node = 0;

	if (cpu_to && put_guest(task, cpu_to, &cpu))
		return -EFAULT;
	return node_to ? put_guest(task, node_to, &node) : 0;
}
SYSCALL(getcpu, PTR, PTR);

/* The tasks that a PRIO_PROCESS, PRIO_PGRP or PRIO_USER names, and what is done with each. */
struct selection {
	int which, who;
	int (*visit)(struct task *task, struct task *target, int *value);
};

static bool is_selected(const struct task *task, const struct selection *selection,
			const struct task *target)
{
	if (selection->which == PRIO_PGRP)
		return target->process->group->id == (selection->who ?: task->process->group->id);
	return target->cred->uid == ((uid_t)selection->who ?: task->cred->uid);
}

/* Returns -ESRCH if there are none, else the last error or 0. */
static int visit_selected(struct task *task, const struct selection *selection, int *value)
{
	int result = -ESRCH;

	if ((unsigned)selection->which > PRIO_USER)
		return -EINVAL;
	if (selection->which == PRIO_PROCESS) {
		struct task *target = task_find_or_self(task, selection->who);

		return target ? selection->visit(task, target, value) : -ESRCH;
	}
	for_each_process(process) {
		for_each_thread(target, process) {
			if (!is_selected(task, selection, target))
				continue;

			int error = selection->visit(task, target, value);

			if (error || result == -ESRCH)
				result = error;
		}
	}
	return result;
}

static int note_lowest_nice(struct task *task, struct task *target, int *lowest)
{
	*lowest = min(*lowest, target->scheduling.nice);
	return 0;
}

static long sys_getpriority(struct task *task, int which, int who)
{
	int lowest = NICE_MAX;
	int error =
		visit_selected(task, &(struct selection){ which, who, note_lowest_nice }, &lowest);

	/* Turned over, so that it is never taken for an error. */
	return error ?: NICE_MAX + 1 - lowest;
}
SYSCALL(getpriority, INT, INT);

static int change_nice(struct task *task, struct task *target, int *nice)
{
	return scheduling_set_nice(task, target, clamp_nice(*nice));
}

static long sys_setpriority(struct task *task, int which, int who, int nice)
{
	return visit_selected(task, &(struct selection){ which, who, change_nice }, &nice);
}
SYSCALL_PARTIAL(setpriority, NOT_ENFORCED, INT, INT, INT);

static int note_best_io_priority(struct task *task, struct task *target, int *best)
{
	*best = min(*best, target->scheduling.io_priority);
	return 0;
}

static long sys_ioprio_get(struct task *task, unsigned which, int who)
{
	struct selection selection = { which - IOPRIO_WHO_PROCESS, who, note_best_io_priority };
	int best = INT32_MAX;

	return visit_selected(task, &selection, &best) ?: best;
}
SYSCALL(ioprio_get, INT, INT);

static int change_io_priority(struct task *task, struct task *target, int *priority)
{
	return scheduling_set_io_priority(task, target, *priority);
}

static long sys_ioprio_set(struct task *task, unsigned which, int who, uint16_t requested)
{
	struct selection selection = { which - IOPRIO_WHO_PROCESS, who, change_io_priority };
	int priority = requested, class = IOPRIO_PRIO_CLASS(priority);

	if (class > IOPRIO_CLASS_IDLE ||
	    (class == IOPRIO_CLASS_NONE && priority % IOPRIO_NR_LEVELS))
		return -EINVAL;
	if (class == IOPRIO_CLASS_RT && !task_capable(task, CAP_SYS_NICE) &&
	    !task_capable(task, CAP_SYS_ADMIN))
		return -EPERM;
	return visit_selected(task, &selection, &priority);
}
SYSCALL_PARTIAL(ioprio_set, NOT_ENFORCED, INT, INT, HEX);
