/* Opening, duplicating and closing descriptors. */
#include <linux/close_range.h>
#include <linux/openat2.h>

#include "sentry/fs/fd_table.h"
#include "sentry/fs/vfs.h"
#include "syscalls/table.h"

#define KNOWN_OPEN_FLAGS                                                                        \
	(O_ACCMODE | O_CREAT | O_EXCL | O_NOCTTY | O_TRUNC | O_APPEND | O_NONBLOCK | O_SYNC |   \
	 O_ASYNC | O_DIRECT | LINUX_O_LARGEFILE | O_NOFOLLOW | O_NOATIME | O_CLOEXEC | O_PATH | \
	 O_TMPFILE)
#define CREATING_FLAGS (O_CREAT | (O_TMPFILE & ~O_DIRECTORY))
#define RESOLVE_WALK_FLAGS                                                                 \
	(RESOLVE_NO_XDEV | RESOLVE_NO_MAGICLINKS | RESOLVE_NO_SYMLINKS | RESOLVE_BENEATH | \
	 RESOLVE_IN_ROOT)

static long open_descriptor(struct task *task, int dirfd, guest_addr path, int flags, mode_t mode,
			    unsigned walk_flags)
{
	PATH_BUFFER(name);
	struct file *file;
	int fd = vfs_check_open_flags(flags) ?:
			 path_from_guest(task, name, path) ?: fd_reserve(task, 0);

	if (fd < 0)
		return fd;
	file = vfs_open(task, dirfd, name, flags, mode, walk_flags);
	if (is_err(file)) {
		fd_unreserve(task->files, fd);
		return ptr_err(file);
	}
	fd_fill(task->files, fd, file, flags & O_CLOEXEC);
	forecast_follow(task, fd);
	return fd;
}

static long sys_openat(struct task *task, int dirfd, guest_addr path, int flags, mode_t mode)
{
	flags &= flags & O_PATH ? OPEN_PATH_FLAGS : KNOWN_OPEN_FLAGS;
	return open_descriptor(task, dirfd, path, flags, mode, 0);
}
SYSCALL(openat, DIRFD, STRING, OPEN_FLAGS, MODE);

static long sys_open(struct task *task, guest_addr path, int flags, mode_t mode)
{
	return sys_openat(task, AT_FDCWD, path, flags, mode);
}
SYSCALL(open, STRING, OPEN_FLAGS, MODE);

static long sys_creat(struct task *task, guest_addr path, mode_t mode)
{
	return sys_open(task, path, O_CREAT | O_WRONLY | O_TRUNC, mode);
}
SYSCALL(creat, STRING, MODE);

static int check_how(const struct open_how *how)
{
	uint64_t modes = how->flags & CREATING_FLAGS ? MODE_PERMISSIONS : 0;

	if ((how->flags & ~(uint64_t)KNOWN_OPEN_FLAGS) || (how->mode & ~modes) ||
	    (how->resolve & ~(uint64_t)(RESOLVE_WALK_FLAGS | RESOLVE_CACHED)) ||
	    ((how->resolve & RESOLVE_BENEATH) && (how->resolve & RESOLVE_IN_ROOT)))
		return -EINVAL;
	/* Any walk may have to ask the host. The caller is meant to try again without the flag. */
	return how->resolve & RESOLVE_CACHED ? -EAGAIN : 0;
}

static long sys_openat2(struct task *task, int dirfd, guest_addr path, guest_addr from, size_t size)
{
	struct open_how how;
	int error;

	if (size < sizeof(how))
		return -EINVAL;
	if (size > PAGE_SIZE)
		return -E2BIG;
	error = copy_struct_from_guest(task, &how, sizeof(how), from, size) ?: check_how(&how);
	return error ?: open_descriptor(task, dirfd, path, how.flags, how.mode, how.resolve);
}
SYSCALL_PARTIAL(openat2, "RESOLVE_CACHED always gives EAGAIN", DIRFD, STRING, PTR, SIZE);

static long sys_close(struct task *task, int fd)
{
	return fd_close(task->files, fd);
}
SYSCALL(close, FD);

static long sys_close_range(struct task *task, unsigned first, unsigned last, unsigned flags)
{
	if ((flags & ~(CLOSE_RANGE_UNSHARE | CLOSE_RANGE_CLOEXEC)) || first > last)
		return -EINVAL;
	if ((flags & CLOSE_RANGE_UNSHARE) && fd_table_unshare(task) < 0)
		return -ENOMEM;
	for (unsigned fd = first; fd <= last && fd < task->files->capacity; fd++) {
		if (!(flags & CLOSE_RANGE_CLOEXEC))
			fd_close(task->files, fd);
		else if (fd_peek(task->files, fd))
			task->files->slots[fd].close_on_exec = true;
	}
	return 0;
}
SYSCALL(close_range, UINT, UINT, HEX);

static long sys_dup(struct task *task, int fd)
{
	struct file *file = fd_get_any(task->files, fd);

	return file ? fd_install(task, file, false) : -EBADF;
}
SYSCALL(dup, FD);

static long sys_dup3(struct task *task, int old_fd, int new_fd, int flags)
{
	struct file *file = fd_peek(task->files, old_fd);

	if ((flags & ~O_CLOEXEC) || old_fd == new_fd)
		return -EINVAL;
	if (!file || (unsigned)new_fd >= task_rlimit(task, RLIMIT_NOFILE))
		return -EBADF;
	return fd_replace(task->files, new_fd, file, flags);
}
SYSCALL(dup3, FD, FD, HEX);

static long sys_dup2(struct task *task, int old_fd, int new_fd)
{
	if (old_fd == new_fd)
		return fd_peek(task->files, old_fd) ? new_fd : -EBADF;
	return sys_dup3(task, old_fd, new_fd, 0);
}
SYSCALL(dup2, FD, FD);
