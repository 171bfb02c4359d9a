#include "sentry/fs/fd_table.h"
#include "sentry/fs/notify.h"
#include "syscalls/table.h"

#define MASK_BITS                                                                                \
	(IN_ALL_EVENTS | IN_UNMOUNT | IN_Q_OVERFLOW | IN_IGNORED | IN_ONLYDIR | IN_DONT_FOLLOW | \
	 IN_EXCL_UNLINK | IN_MASK_CREATE | IN_MASK_ADD | IN_ISDIR | IN_ONESHOT)

static long sys_inotify_init1(struct task *task, int flags)
{
	if (flags & ~(IN_CLOEXEC | IN_NONBLOCK))
		return -EINVAL;
	return fd_install(task, inotify_create(flags & IN_NONBLOCK), flags & IN_CLOEXEC);
}
SYSCALL(inotify_init1, HEX);

static long sys_inotify_init(struct task *task)
{
	return sys_inotify_init1(task, 0);
}
SYSCALL(inotify_init);

static long sys_inotify_add_watch(struct task *task, int fd, guest_addr name, uint32_t mask)
{
	scoped_file struct file *file = fd_get(task->files, fd);
	scoped_path struct path path = { 0 };
	unsigned walk_flags = (mask & IN_DONT_FOLLOW ? 0 : WALK_FOLLOW) |
			      (mask & IN_ONLYDIR ? WALK_DIRECTORY : 0);

	if (!mask || (mask & ~MASK_BITS))
		return -EINVAL;
	if (!file)
		return -EBADF;
	if (!file_is_inotify(file) || ((mask & IN_MASK_ADD) && (mask & IN_MASK_CREATE)))
		return -EINVAL;
	return path_lookup_guest(task, AT_FDCWD, name, walk_flags, &path)
		       ?: inotify_watch(task, file, &path, mask);
}
SYSCALL(inotify_add_watch, FD, STRING, HEX);

static long sys_inotify_rm_watch(struct task *task, int fd, int number)
{
	scoped_file struct file *file = fd_get(task->files, fd);

	if (!file)
		return -EBADF;
	return file_is_inotify(file) ? inotify_unwatch(file, number) : -EINVAL;
}
SYSCALL(inotify_rm_watch, FD, INT);
