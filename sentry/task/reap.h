/* Waiting for children. */
#pragma once

#include <sys/wait.h>

#include "sentry/task/task.h"

struct child_query {
	idtype_t kind; /* P_ALL, P_PID or P_PGID */
	pid_t id;
	int options; /* as waitid() takes them */
	bool wants_usage;
};

struct child_report {
	pid_t pid;
	uid_t uid;
	int status;   /* as wait() reports it */
	bool trapped; /* the status is that of a stop for the caller as tracer */
	struct usage usage;
};

/* May block. Returns the child's pid, 0 if there is none yet under WNOHANG, or -errno. */
pid_t task_wait_for_child(struct task *task, const struct child_query *query,
			  struct child_report *report);
