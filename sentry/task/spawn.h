/* Starting a process from outside the sandbox: its first one, and those of `picket exec`. */
#pragma once

#include "base/text.h"
#include "sentry/task/task.h"

struct spawn_spec {
	char *const *arguments, *const *environment; /* each ends with NULL */
	const char *directory;
	struct cred *cred;
	bool no_new_privileges;
	int oom_score_adjustment;
	struct rlimit rlimits[RLIM_NLIMITS]; /* start from process_default_rlimits() */

	/* Runs with the kernel lock held, and must not block. `status` is as wait() reports it. */
	void (*on_exit)(void *argument, int status);
	void *argument;
};

void process_default_rlimits(struct rlimit rlimits[RLIM_NLIMITS]);

/*
 * Makes a process with no parent, in a session of its own, that has no program yet; the first gets
 * pid 1. Gives a reference to its task, or an error pointer. Takes over `fs`, and a reference of
 * its own to spec->cred.
 *
 * The task can at once be passed to the VFS and the like, from the calling thread. The caller
 * fills task->files, and gives it a terminal and a seccomp filter if it is to have them.
 */
struct task *process_spawn(const struct spawn_spec *spec, struct fs_context *fs);

/*
 * May block. Enters spec->directory and finds arguments[0], by the environment's PATH if it has no
 * slash. Gives the program's path, to be freed, or an error pointer and one line in `problem`,
 * worded as runc words it.
 */
char *process_find_program(struct task *task, const struct spawn_spec *spec, struct text *problem);

/*
 * Lets the task go: on its own thread it executes `path`, and then runs. If that fails, it says why
 * on its standard error and exits with status 1, as under runc. Copies what it needs. Returns 0, or
 * -errno after which the task is still the caller's to discard.
 */
int process_launch(struct task *task, const struct spawn_spec *spec, const char *path);

/* May block. Ends a process that was never launched, as SIGKILL would, and calls on_exit. */
void process_discard(struct task *task);
