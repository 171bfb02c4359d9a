/* Changing a file's mode, owner and times. */
#include <sys/time.h>
#include <utime.h>

#include "sentry/fs/fd_table.h"
#include "sentry/fs/vfs.h"
#include "syscalls/table.h"

static int find(struct task *task, int dirfd, guest_addr name, int flags, struct path *path)
{
	if (flags & ~(AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH))
		return -EINVAL;
	return path_lookup_guest(task, dirfd, name, walk_flags_from_at(flags), path);
}

static long sys_fchmodat2(struct task *task, int dirfd, guest_addr name, mode_t mode, int flags)
{
	scoped_path struct path path = { 0 };

	return find(task, dirfd, name, flags, &path) ?: vfs_chmod(task, &path, mode);
}
SYSCALL(fchmodat2, DIRFD, STRING, MODE, AT_FLAGS);

static long sys_fchmodat(struct task *task, int dirfd, guest_addr name, mode_t mode)
{
	return sys_fchmodat2(task, dirfd, name, mode, 0);
}
SYSCALL(fchmodat, DIRFD, STRING, MODE);

static long sys_chmod(struct task *task, guest_addr name, mode_t mode)
{
	return sys_fchmodat2(task, AT_FDCWD, name, mode, 0);
}
SYSCALL(chmod, STRING, MODE);

static long sys_fchmod(struct task *task, int fd, mode_t mode)
{
	scoped_file struct file *file = fd_get(task->files, fd);

	return file ? vfs_chmod(task, &file->path, mode) : -EBADF;
}
SYSCALL(fchmod, FD, MODE);

static long sys_fchownat(struct task *task, int dirfd, guest_addr name, uid_t uid, gid_t gid,
			 int flags)
{
	scoped_path struct path path = { 0 };

	return find(task, dirfd, name, flags, &path) ?: vfs_chown(task, &path, uid, gid);
}
SYSCALL(fchownat, DIRFD, STRING, INT, INT, AT_FLAGS);

static long sys_chown(struct task *task, guest_addr name, uid_t uid, gid_t gid)
{
	return sys_fchownat(task, AT_FDCWD, name, uid, gid, 0);
}
SYSCALL(chown, STRING, INT, INT);

static long sys_lchown(struct task *task, guest_addr name, uid_t uid, gid_t gid)
{
	return sys_fchownat(task, AT_FDCWD, name, uid, gid, AT_SYMLINK_NOFOLLOW);
}
SYSCALL(lchown, STRING, INT, INT);

static long sys_fchown(struct task *task, int fd, uid_t uid, gid_t gid)
{
	scoped_file struct file *file = fd_get(task->files, fd);

	return file ? vfs_chown(task, &file->path, uid, gid) : -EBADF;
}
SYSCALL(fchown, FD, INT, INT);

/* With no name, `dirfd` is the file itself. */
static long set_times(struct task *task, int dirfd, guest_addr name, const struct timespec *times,
		      int flags)
{
	scoped_path struct path path = { 0 };
	scoped_file struct file *file = NULL;

	if (name || dirfd == AT_FDCWD)
		return find(task, dirfd, name, flags, &path) ?: vfs_utimes(task, &path, times);
	if (flags)
		return -EINVAL;
	file = fd_get(task->files, dirfd);
	return file ? vfs_utimes(task, &file->path, times) : -EBADF;
}

static long sys_utimensat(struct task *task, int dirfd, guest_addr name, guest_addr from, int flags)
{
	struct timespec times[2];

	if (!from)
		return set_times(task, dirfd, name, NULL, flags);
	if (get_guest(task, &times, from) < 0)
		return -EFAULT;
	if (times[0].tv_nsec == UTIME_OMIT && times[1].tv_nsec == UTIME_OMIT)
		return 0;
	return set_times(task, dirfd, name, times, flags);
}
SYSCALL(utimensat, DIRFD, STRING, PTR, AT_FLAGS);

static long sys_futimesat(struct task *task, int dirfd, guest_addr name, guest_addr from)
{
	struct timeval given[2];
	struct timespec times[2];

	if (!from)
		return set_times(task, dirfd, name, NULL, 0);
	if (get_guest(task, &given, from) < 0)
		return -EFAULT;
	for (size_t i = 0; i < ARRAY_SIZE(given); i++) {
		if (given[i].tv_usec < 0 || given[i].tv_usec >= NS_PER_SECOND / NS_PER_US)
			return -EINVAL;
		times[i] = (struct timespec){ given[i].tv_sec, given[i].tv_usec * NS_PER_US };
	}
	return set_times(task, dirfd, name, times, 0);
}
SYSCALL(futimesat, DIRFD, STRING, PTR);

static long sys_utimes(struct task *task, guest_addr name, guest_addr from)
{
	return sys_futimesat(task, AT_FDCWD, name, from);
}
SYSCALL(utimes, STRING, PTR);

static long sys_utime(struct task *task, guest_addr name, guest_addr from)
{
	struct utimbuf given;

	if (!from)
		return set_times(task, AT_FDCWD, name, NULL, 0);
	if (get_guest(task, &given, from) < 0)
		return -EFAULT;
	return set_times(task, AT_FDCWD, name,
			 (struct timespec[]){ { given.actime, 0 }, { given.modtime, 0 } }, 0);
}
SYSCALL(utime, STRING, PTR);
