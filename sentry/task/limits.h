/* Resource limits. Whoever hands out a resource enforces its limit, with task_rlimit(). */
#pragma once

#include "sentry/task/task.h"

#define STACK_LIMIT_DEFAULT (8UL << 20)

/* As prlimit(): either pointer may be NULL. Returns 0 or -errno. */
int task_exchange_limit(struct task *task, struct task *target, unsigned resource,
			const struct rlimit *new, struct rlimit *old);
