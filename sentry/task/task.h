/* A task is one guest thread; a process is the group of them that shares a pid. */
#pragma once

#include "base/lock.h"
#include "platform/platform.h"
#include "sentry/task/wait.h"

struct process {
	struct ref ref;
	pid_t pid;
	struct list threads;
	struct rlimit rlimits[RLIM_NLIMITS];
};

/* How to carry on a call that returned -ERESTART_RESTARTBLOCK. */
struct restart_block {
	long (*resume)(struct task *task);
	nanoseconds deadline;
	uint64_t arguments[4];
};

struct task {
	struct ref ref;
	pid_t tid;
	struct process *process;

	/* What it runs with. Each is dropped, and set to NULL, as the task exits. */
	struct platform_thread *thread;
	struct mm *mm;
	struct fd_table *files;
	struct fs_context *fs;

	struct cred *cred; /* replaced, never changed; stays until the task is freed */

	struct user_regs_struct regs;
	struct restart_block restart;
	bool exiting; /* it returns to the run loop, and not to the guest */

	struct sleeper sleeper;
	bool asleep;
	uint64_t sleeps;
};
