/* The working directory, the root and the umask. */
#include <string.h>

#include "sentry/fs/context.h"
#include "sentry/fs/fd_table.h"
#include "syscalls/table.h"

static long sys_chdir(struct task *task, guest_addr name)
{
	scoped_path struct path path = { 0 };

	return path_lookup_guest(task, AT_FDCWD, name, WALK_FOLLOW, &path)
		       ?: fs_context_chdir(task, &path);
}
SYSCALL(chdir, STRING);

static long sys_fchdir(struct task *task, int fd)
{
	struct file *directory = fd_peek(task->files, fd);

	return directory ? fs_context_chdir(task, &directory->path) : -EBADF;
}
SYSCALL(fchdir, FD);

static long sys_chroot(struct task *task, guest_addr name)
{
	scoped_path struct path path = { 0 };

	return path_lookup_guest(task, AT_FDCWD, name, WALK_FOLLOW, &path)
		       ?: fs_context_chroot(task, &path);
}
SYSCALL(chroot, STRING);

static long sys_getcwd(struct task *task, guest_addr to, size_t size)
{
	const struct fs_context *context = task->fs;
	const char *prefix = path_is_within(&context->cwd, &context->root) ? "" : "(unreachable)";
	size_t prefix_length = strlen(prefix);
	PATH_BUFFER(name);
	ssize_t length;

	if (dentry_is_removed(context->cwd.dentry))
		return -ENOENT;
	length = path_format(&context->cwd, &context->root, stpcpy(name, prefix),
			     sizeof(name) - prefix_length);
	if (length < 0)
		return length;
	length += prefix_length + 1;
	if ((size_t)length > size)
		return -ERANGE;
	return copy_to_guest(task, to, name, length) ?: length;
}
SYSCALL(getcwd, BYTES_OUT, SIZE);

static long sys_umask(struct task *task, mode_t mask)
{
	mode_t old = task->fs->umask;

	task->fs->umask = mask & ACCESSPERMS;
	return old;
}
SYSCALL(umask, MODE);
