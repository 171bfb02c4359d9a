#include "sentry/task/scheduling.h"

#include "sentry/kernel.h"

#define TIMER_SLACK_DEFAULT (50 * NS_PER_US)

struct scheduling scheduling_default(void)
{
	return (struct scheduling){
		.timer_slack = TIMER_SLACK_DEFAULT,
		.default_timer_slack = TIMER_SLACK_DEFAULT,
		.cpus = kernel.cpus,
	};
}

struct scheduling scheduling_inherit(const struct scheduling *parent)
{
	struct scheduling child = *parent;

	child.default_timer_slack = parent->timer_slack;
	if (!parent->reset_on_fork)
		return child;
	child.reset_on_fork = false;
	if (policy_is_realtime(child.policy)) {
		child.policy = SCHED_OTHER;
		child.priority = child.nice = 0;
	}
	child.nice = max(child.nice, 0);
	return child;
}

/* Nobody may slow down a task that has a capability that they lack. */
static bool may_change(const struct task *task, const struct task *target)
{
	const struct cred *mine = task->cred, *theirs = target->cred;

	if (cred_capable(mine, CAP_SYS_NICE))
		return true;
	return (mine->euid == theirs->euid || mine->euid == theirs->uid) &&
	       !(theirs->permitted & ~mine->permitted);
}

static bool limit_allows_nice(const struct task *target, int nice)
{
	return (rlim_t)(NICE_MAX + 1 - nice) <= task_rlimit(target, RLIMIT_NICE);
}

static bool needs_privilege(const struct task *target, const struct policy_request *request)
{
	const struct scheduling *now = &target->scheduling;
	rlim_t ceiling = task_rlimit(target, RLIMIT_RTPRIO);

	if (policy_is_fair(request->policy) && request->nice < now->nice &&
	    !limit_allows_nice(target, request->nice))
		return true;
	if (policy_is_realtime(request->policy) && request->policy != now->policy && !ceiling)
		return true;
	if (request->priority > now->priority && (rlim_t)request->priority > ceiling)
		return true;
	if (now->policy == SCHED_IDLE && request->policy != SCHED_IDLE &&
	    !limit_allows_nice(target, now->nice))
		return true;
	return now->reset_on_fork && !request->reset_on_fork;
}

int scheduling_set_policy(struct task *task, struct task *target,
			  const struct policy_request *request)
{
	bool realtime = policy_is_realtime(request->policy);

	if (!realtime && !policy_is_fair(request->policy) && request->policy != SCHED_IDLE)
		return -EINVAL;
	if ((unsigned)request->priority > REALTIME_PRIORITY_MAX || realtime != !!request->priority)
		return -EINVAL;
	if (!may_change(task, target) ||
	    (needs_privilege(target, request) && !task_capable(task, CAP_SYS_NICE)))
		return -EPERM;
	target->scheduling.policy = request->policy;
	target->scheduling.priority = request->priority;
	target->scheduling.reset_on_fork = request->reset_on_fork;
	if (policy_is_fair(request->policy))
		target->scheduling.nice = request->nice;
	return 0;
}

int scheduling_set_nice(struct task *task, struct task *target, int nice)
{
	if (!may_change(task, target))
		return -EPERM;
	if (nice < target->scheduling.nice && !limit_allows_nice(target, nice) &&
	    !task_capable(task, CAP_SYS_NICE))
		return -EACCES;
	target->scheduling.nice = nice;
	return 0;
}

int scheduling_set_cpus(struct task *task, struct task *target, const cpu_set_t *cpus)
{
	cpu_set_t allowed;

	if (!may_change(task, target))
		return -EPERM;
	CPU_AND(&allowed, cpus, &kernel.cpus);
	if (!CPU_COUNT(&allowed))
		return -EINVAL;
	target->scheduling.cpus = allowed;
	return 0;
}

int scheduling_set_io_priority(struct task *task, struct task *target, int io_priority)
{
	if (!may_change(task, target))
		return -EPERM;
	target->scheduling.io_priority = io_priority;
	return 0;
}

unsigned scheduling_current_cpu(const struct task *task)
{
	const cpu_set_t *cpus = &task->scheduling.cpus;
	unsigned cpu = sched_getcpu();

	if (CPU_ISSET(cpu, cpus))
		return cpu;
	for (cpu = 0; !CPU_ISSET(cpu, cpus); cpu++)
		continue;
	return cpu;
}
