/* Replacing a task's program. */
#pragma once

#include "sentry/loader/loader.h"
#include "sentry/task/task.h"

struct exec_request {
	int dirfd;
	const char *path;
	int flags; /* AT_EMPTY_PATH, AT_SYMLINK_NOFOLLOW */
	guest_addr arguments, environment;
};

/*
 * Both may block. On success task->regs are the new program's. A failure past the point of no
 * return leaves the task exiting.
 */
int task_exec(struct task *task, const struct exec_request *request);
/* For a program whose file, path and strings are filled in. */
int task_exec_program(struct task *task, struct program *program);

struct file_capabilities {
	bool present, effective;
	capability_set permitted, inheritable;
};

/* What a task becomes by executing a file. */
struct exec_identity {
	struct cred *cred; /* a reference */
	struct file_capabilities file;
	/* Once it is settled. */
	bool secure; /* the program must distrust its environment */
	bool clears_personality;
};

/* May block. Reads what the file offers: set-uid, set-gid and capabilities. Returns 0 or -errno. */
int exec_prepare_identity(struct task *task, struct file *file, struct exec_identity *identity);
/*
 * Decides how much of that the task gets. Nothing may block between this and taking on the
 * credentials, or a tracer could attach to a task that is about to be privileged.
 */
void exec_settle_identity(const struct task *task, struct exec_identity *identity);
