/* Controlling descriptors and open files: fcntl(), ioctl() and flock(). */
#include <linux/sockios.h>
#include <sys/file.h>
#include <sys/ioctl.h>

#include "sentry/fs/fd_table.h"
#include "sentry/fs/lease.h"
#include "sentry/fs/locks.h"
#include "sentry/fs/notify.h"
#include "sentry/fs/owner.h"
#include "sentry/fs/vfs.h"
#include "syscalls/table.h"

#ifndef F_DUPFD_QUERY
#define F_DUPFD_QUERY 1027
#define F_CREATED_QUERY 1028
#endif
#define FIGETBSZ _IO(0x00, 2)

#define SETTABLE_FLAGS (O_APPEND | O_NONBLOCK | O_DIRECT | O_NOATIME)

static long duplicate(struct task *task, struct file *file, unsigned lowest, bool close_on_exec)
{
	int fd = lowest < task_rlimit(task, RLIMIT_NOFILE) ? fd_reserve(task, lowest) : -EINVAL;

	if (fd >= 0)
		fd_fill(task->files, fd, file_get(file), close_on_exec);
	return fd;
}

static long set_flags(struct task *task, struct file *file, int fd, int flags)
{
	mode_t mode = file->inode->attr.mode;
	int error;

	if ((flags & ~file->flags & O_NOATIME) && !inode_is_owned(task->cred, file->inode))
		return -EPERM;
	if ((flags & O_DIRECT) && !S_ISREG(mode) && !S_ISDIR(mode) && !S_ISFIFO(mode))
		return -EINVAL;
	error = file_owner_set_async(file, fd, flags & O_ASYNC);
	if (!error)
		file->flags = (file->flags & ~SETTABLE_FLAGS) | (flags & SETTABLE_FLAGS);
	return error;
}

static long control_lock(struct task *task, struct file *file, int fd, int command,
			 guest_addr argument)
{
	struct flock request;
	int error = get_guest(task, &request, argument)
			    ?: locks_fcntl(task, file, fd, command, &request);

	if (error || (command != F_GETLK && command != F_OFD_GETLK))
		return error;
	return put_guest(task, argument, &request);
}

static long control_by_type(struct task *task, struct file *file, int command, uint64_t argument)
{
	if (command == F_ADD_SEALS && !file->writable)
		return -EPERM;

	long result = file->ops->fcntl ? file->ops->fcntl(task, file, command, argument) : -EINVAL;

	if (command == F_GETPIPE_SZ || command == F_SETPIPE_SZ)
		return S_ISFIFO(file->inode->attr.mode) ? result : -EBADF;
	return result;
}

static long get_owner(struct task *task, const struct file *file)
{
	int id = file_owner_get_id(file);

	/* A process group's id is negated, and must not be taken for a request to restart. */
	if (id < 0)
		task->regs.orig_rax = -1;
	return id;
}

static long control_file(struct task *task, struct file *file, int fd, int command,
			 uint64_t argument)
{
	struct f_owner_ex owner;

	switch (command) {
	case F_SETFL:
		return set_flags(task, file, fd, argument);
	case F_GETLK:
	case F_SETLK:
	case F_SETLKW:
	case F_OFD_GETLK:
	case F_OFD_SETLK:
	case F_OFD_SETLKW:
		return control_lock(task, file, fd, command, argument);
	case F_GETOWN:
		return get_owner(task, file);
	case F_SETOWN:
		return file_owner_set_id(task, file, argument);
	case F_GETOWN_EX:
		owner = file_owner_get(file);
		return put_guest(task, argument, &owner);
	case F_SETOWN_EX:
		return get_guest(task, &owner, argument) ?: file_owner_set(task, file, owner);
	case F_GETSIG:
		return file_owner_get_signal(file);
	case F_SETSIG:
		return file_owner_set_signal(file, argument);
	case F_GETLEASE:
		return lease_get(file);
	case F_SETLEASE:
		return lease_set(task, file, fd, argument);
	case F_NOTIFY:
		return dnotify_set(task, file, fd, argument);
	case F_GETPIPE_SZ:
	case F_SETPIPE_SZ:
	case F_GET_SEALS:
	case F_ADD_SEALS:
		return control_by_type(task, file, command, argument);
	default:
		return -EINVAL;
	}
}

static long sys_fcntl(struct task *task, int fd, int command, uint64_t argument)
{
	scoped_file struct file *file = fd_get_any(task->files, fd);
	struct file *other;

	if (!file)
		return -EBADF;
	switch (command) {
	case F_DUPFD:
	case F_DUPFD_CLOEXEC:
		return duplicate(task, file, argument, command == F_DUPFD_CLOEXEC);
	case F_DUPFD_QUERY:
		other = fd_peek(task->files, argument);
		return other ? other == file : -EBADF;
	case F_CREATED_QUERY:
		return file->created;
	case F_GETFD:
		return task->files->slots[fd].close_on_exec ? FD_CLOEXEC : 0;
	case F_SETFD:
		task->files->slots[fd].close_on_exec = argument & FD_CLOEXEC;
		return 0;
	case F_GETFL:
		return file->flags;
	default:
		return file->flags & O_PATH ? -EBADF
					    : control_file(task, file, fd, command, argument);
	}
}
SYSCALL_PARTIAL(fcntl, "write hints; leases do not bind host processes", FD, INT, HEX);

static long set_mode(struct task *task, struct file *file, int fd, unsigned request,
		     guest_addr argument)
{
	int enabled;

	if (get_guest(task, &enabled, argument) < 0)
		return -EFAULT;
	if (request == FIONBIO) {
		file->flags = enabled ? file->flags | O_NONBLOCK : file->flags & ~O_NONBLOCK;
		return 0;
	}
	return enabled && !file->ops->poll_queue ? -ENOTTY
						 : file_owner_set_async(file, fd, enabled);
}

static long put_int(struct task *task, guest_addr to, int value)
{
	return put_guest(task, to, &value);
}

/* The requests that every regular file answers alike, and -ENOTTY for the rest. */
static long ask_regular(struct task *task, struct file *file, unsigned request, guest_addr to)
{
	const struct attributes *attr = &file->inode->attr;
	int64_t bytes;

	switch (request) {
	case FIONREAD:
		return vfs_refresh(task, &file->path)
			       ?: put_int(task, to, attr->size - file->position);
	case FIGETBSZ:
		return put_int(task, to, attr->block_size);
	case FIOQSIZE:
		vfs_refresh(task, &file->path);
		bytes = attr->blocks * S_BLKSIZE;
		return put_guest(task, to, &bytes);
	default:
		return -ENOTTY;
	}
}

/* The same for sockets, whose owner has these older names too. */
static long ask_socket(struct task *task, struct file *file, unsigned request, guest_addr argument)
{
	int id;

	switch (request) {
	case FIOSETOWN:
	case SIOCSPGRP:
		return get_guest(task, &id, argument) ?: file_owner_set_id(task, file, id);
	case FIOGETOWN:
	case SIOCGPGRP:
		return put_int(task, argument, file_owner_get_id(file));
	default:
		return -ENOTTY;
	}
}

static long sys_ioctl(struct task *task, int fd, unsigned request, guest_addr argument)
{
	scoped_file struct file *file = fd_get(task->files, fd);
	long result = -ENOTTY;

	if (!file)
		return -EBADF;
	if (request == FIOCLEX || request == FIONCLEX) {
		task->files->slots[fd].close_on_exec = request == FIOCLEX;
		return 0;
	}
	if (request == FIONBIO || request == FIOASYNC)
		return set_mode(task, file, fd, request, argument);

	if (inode_is_regular(file->inode))
		result = ask_regular(task, file, request, argument);
	else if (S_ISSOCK(file->inode->attr.mode))
		result = ask_socket(task, file, request, argument);
	if (result == -ENOTTY && file->ops->ioctl)
		result = file->ops->ioctl(task, file, request, argument);
	return result;
}
SYSCALL_PARTIAL(ioctl, "requests of disk file systems, such as inode flags, extents and clones", FD,
		HEX, HEX);

static long sys_flock(struct task *task, int fd, int operation)
{
	scoped_file struct file *file = fd_get(task->files, fd);
	int kind = operation & ~LOCK_NB;

	if (kind != LOCK_SH && kind != LOCK_EX && kind != LOCK_UN)
		return -EINVAL;
	if (!file || (kind != LOCK_UN && !file->readable && !file->writable))
		return -EBADF;
	return locks_flock(task, file, operation);
}
SYSCALL(flock, FD, HEX);
