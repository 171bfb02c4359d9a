/* Making threads and processes. */
#pragma once

#include <linux/sched.h>

#include "platform/platform.h"

struct task;

#define CLONE_NAMESPACES                                                               \
	(CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER | \
	 CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWTIME)

struct clone_request {
	uint64_t flags; /* without the exit signal */
	int exit_signal;
	guest_addr stack_pointer; /* 0 keeps the caller's */
	guest_addr tls, parent_tid, child_tid, pidfd;
};

/* May block. Returns the new task's id, or -errno. */
pid_t task_clone(struct task *task, const struct clone_request *request);

/* As unshare(). */
int task_unshare(struct task *task, uint64_t flags);
