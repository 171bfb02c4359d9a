/* The one space of numbers that tasks, process groups and sessions draw from. */
#pragma once

#include <sys/types.h>

#include "base/hash.h"

#define PID_LIMIT_MAX (4 << 20)
/* As in Linux, the numbers that early daemons got are not used twice. */
#define PID_FIRST_REUSED 300

/* A number is in use for as long as it names any of the three. */
struct pid {
	struct hash_link link;
	pid_t number;
	struct task *task;
	struct process_group *group;
	struct session *session;
};

/* kernel.pid_max, and the number given out last. */
extern long pid_limit, pid_last;

/* An unused number, which the caller makes name something at once. Or an error pointer. */
struct pid *pid_allocate(void);
struct pid *pid_find(pid_t number);
/* Call after clearing one of its roles. */
void pid_free_if_unused(struct pid *pid);
