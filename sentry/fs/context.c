#include "sentry/fs/context.h"

#include "base/alloc.h"
#include "sentry/fs/answers.h"
#include "sentry/fs/mount.h"
#include "sentry/task/task.h"

#define DEFAULT_UMASK 022

struct fs_context *fs_context_copy(const struct fs_context *context)
{
	struct fs_context *copy = new_object(struct fs_context);

	if (!copy)
		return NULL;
	ref_init(&copy->ref);
	copy->root = path_get(&context->root);
	copy->cwd = path_get(&context->cwd);
	copy->umask = context->umask;
	return copy;
}

struct fs_context *fs_context_new(void)
{
	struct fs_context model = { .root = *mount_root(),
				    .cwd = *mount_root(),
				    .umask = DEFAULT_UMASK };

	return fs_context_copy(&model);
}

void fs_context_put(struct fs_context *context)
{
	if (!context || !ref_put(&context->ref))
		return;
	path_put(&context->root);
	path_put(&context->cwd);
	free(context);
}

int fs_context_unshare(struct task *task)
{
	struct fs_context *copy;

	if (task->fs->ref.count == 1)
		return 0;
	copy = fs_context_copy(task->fs);
	if (!copy)
		return -ENOMEM;
	fs_context_put(task->fs);
	task->fs = copy;
	return 0;
}

static int check_enterable(struct task *task, const struct path *directory)
{
	if (!inode_is_directory(path_inode(directory)))
		return -ENOTDIR;
	return path_permission(task, directory, X_OK);
}

int fs_context_chdir(struct task *task, const struct path *directory)
{
	int error = check_enterable(task, directory);

	if (!error)
		path_set(&task->fs->cwd, directory);
	return error;
}

int fs_context_chroot(struct task *task, const struct path *directory)
{
	int error = check_enterable(task, directory);

	if (error)
		return error;
	if (!task_capable(task, CAP_SYS_CHROOT))
		return -EPERM;
	path_set(&task->fs->root, directory);
	answers_review_task(task);
	return 0;
}
