/* A root, a working directory and a umask, shared by tasks that were cloned with CLONE_FS. */
#pragma once

#include "sentry/fs/path.h"

struct fs_context {
	struct ref ref;
	struct path root, cwd;
	mode_t umask;
};

/* At the sandbox's root, with a umask of 022. These two give NULL without memory. */
struct fs_context *fs_context_new(void);
struct fs_context *fs_context_copy(const struct fs_context *context);
/* Accepts NULL. */
void fs_context_put(struct fs_context *context);

static inline struct fs_context *fs_context_get(struct fs_context *context)
{
	ref_get(&context->ref);
	return context;
}

/* Gives the task a context of its own if it shares one. Returns 0 or -ENOMEM. */
int fs_context_unshare(struct task *task);

/* These change task->fs, with the checks of chdir() and chroot(). */
int fs_context_chdir(struct task *task, const struct path *directory);
int fs_context_chroot(struct task *task, const struct path *directory);
