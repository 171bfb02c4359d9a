#include "sentry/task/limits.h"

#include "sentry/fs/answers.h"
#include "sentry/fs/fd_table.h"
#include "sentry/task/life.h"
#include "sentry/task/spawn.h"

#define LOCKED_MEMORY_DEFAULT (8UL << 20)
#define MESSAGE_QUEUE_BYTES_DEFAULT 819200
#define OPEN_FILES_SOFT_DEFAULT 1024

void process_default_rlimits(struct rlimit rlimits[RLIM_NLIMITS])
{
	for (int i = 0; i < RLIM_NLIMITS; i++)
		rlimits[i] = (struct rlimit){ RLIM_INFINITY, RLIM_INFINITY };
	rlimits[RLIMIT_STACK].rlim_cur = STACK_LIMIT_DEFAULT;
	rlimits[RLIMIT_CORE].rlim_cur = 0;
	rlimits[RLIMIT_NOFILE] = (struct rlimit){ OPEN_FILES_SOFT_DEFAULT, FD_LIMIT_MAX };
	rlimits[RLIMIT_MEMLOCK] = (struct rlimit){ LOCKED_MEMORY_DEFAULT, LOCKED_MEMORY_DEFAULT };
	rlimits[RLIMIT_SIGPENDING] = (struct rlimit){ TASKS_MAX, TASKS_MAX };
	rlimits[RLIMIT_MSGQUEUE] =
		(struct rlimit){ MESSAGE_QUEUE_BYTES_DEFAULT, MESSAGE_QUEUE_BYTES_DEFAULT };
	rlimits[RLIMIT_NICE] = rlimits[RLIMIT_RTPRIO] = (struct rlimit){ 0, 0 };
}

static int check_new_limit(const struct task *task, unsigned resource, const struct rlimit *new,
			   const struct rlimit *old)
{
	if (new->rlim_cur > new->rlim_max)
		return -EINVAL;
	if (resource == RLIMIT_NOFILE && new->rlim_max > FD_LIMIT_MAX)
		return -EPERM;
	return new->rlim_max > old->rlim_max && !task_capable(task, CAP_SYS_RESOURCE) ? -EPERM : 0;
}

int task_exchange_limit(struct task *task, struct task *target, unsigned resource,
			const struct rlimit *new, struct rlimit *old)
{
	if (target != task && !cred_is_wholly(target->cred, task->cred->uid, task->cred->gid) &&
	    !task_capable(task, CAP_SYS_RESOURCE))
		return -EPERM;
	if (resource >= RLIM_NLIMITS)
		return -EINVAL;

	struct rlimit *limit = &target->process->rlimits[resource];

	if (old)
		*old = *limit;
	if (!new)
		return 0;

	int error = check_new_limit(task, resource, new, limit);

	if (error)
		return error;
	*limit = *new;
	if (resource == RLIMIT_NOFILE)
		answers_review_descriptors();
	if (resource == RLIMIT_CPU && !target->process->zombie)
		timers_cpu_limit_changed(target->process);
	return 0;
}
