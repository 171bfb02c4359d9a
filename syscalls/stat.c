/* Asking about files. */
#include <sys/sysmacros.h>

#include "sentry/fs/fd_table.h"
#include "sentry/fs/mount.h"
#include "sentry/fs/vfs.h"
#include "syscalls/table.h"

#define STAT_FLAGS (AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_EMPTY_PATH | AT_STATX_SYNC_TYPE)

static int put_stat(struct task *task, const struct path *path, guest_addr to)
{
	struct stat stat;

	return vfs_stat(task, path, &stat) ?: put_guest(task, to, &stat);
}

static int find_for_stat(struct task *task, int dirfd, guest_addr name, int flags,
			 struct path *path)
{
	PATH_BUFFER(copy);
	struct file *file;
	int error = 0;

	if (flags & ~STAT_FLAGS)
		return -EINVAL;
	if (name || !(flags & AT_EMPTY_PATH))
		error = path_from_guest(task, copy, name);
	else
		copy[0] = '\0';
	if (error)
		return error;

	/* This is the C library's fstat(), which need not pay for a walk. */
	file = !copy[0] && (flags & AT_EMPTY_PATH) ? fd_peek(task->files, dirfd) : NULL;
	if (!file)
		return path_lookup(task, dirfd, copy, walk_flags_from_at(flags), path);
	*path = path_get(&file->path);
	return 0;
}

static long sys_newfstatat(struct task *task, int dirfd, guest_addr name, guest_addr to, int flags)
{
	scoped_path struct path path = { 0 };

	return find_for_stat(task, dirfd, name, flags, &path) ?: put_stat(task, &path, to);
}
SYSCALL(newfstatat, DIRFD, STRING, PTR, AT_FLAGS);

static long sys_stat(struct task *task, guest_addr name, guest_addr to)
{
	return sys_newfstatat(task, AT_FDCWD, name, to, 0);
}
SYSCALL(stat, STRING, PTR);

static long sys_lstat(struct task *task, guest_addr name, guest_addr to)
{
	return sys_newfstatat(task, AT_FDCWD, name, to, AT_SYMLINK_NOFOLLOW);
}
SYSCALL(lstat, STRING, PTR);

static long sys_fstat(struct task *task, int fd, guest_addr to)
{
	scoped_file struct file *file = fd_get_any(task->files, fd);

	return file ? put_stat(task, &file->path, to) : -EBADF;
}
SYSCALL(fstat, FD, PTR);

static struct statx_timestamp statx_time(struct timespec time)
{
	return (struct statx_timestamp){ .tv_sec = time.tv_sec, .tv_nsec = time.tv_nsec };
}

static int put_statx(struct task *task, const struct path *path, guest_addr to)
{
	const struct attributes *attr = &path_inode(path)->attr;
	int error = vfs_refresh(task, path);
	struct statx statx = {
		.stx_mask =
			STATX_BASIC_STATS | STATX_MNT_ID | (attr->btime.tv_sec ? STATX_BTIME : 0),
		.stx_blksize = attr->block_size,
		.stx_attributes = path->dentry == path->mount->root ? STATX_ATTR_MOUNT_ROOT : 0,
		.stx_nlink = attr->links,
		.stx_uid = attr->uid,
		.stx_gid = attr->gid,
		.stx_mode = attr->mode,
		.stx_ino = attr->number,
		.stx_size = attr->size,
		.stx_blocks = attr->blocks,
		.stx_attributes_mask = STATX_ATTR_MOUNT_ROOT,
		.stx_atime = statx_time(attr->atime),
		.stx_btime = statx_time(attr->btime),
		.stx_ctime = statx_time(attr->ctime),
		.stx_mtime = statx_time(attr->mtime),
		.stx_rdev_major = major(attr->rdev),
		.stx_rdev_minor = minor(attr->rdev),
		.stx_dev_major = major(attr->device),
		.stx_dev_minor = minor(attr->device),
		.stx_mnt_id = path->mount->id,
	};

	return error ?: put_guest(task, to, &statx);
}

static long sys_statx(struct task *task, int dirfd, guest_addr name, int flags, unsigned mask,
		      guest_addr to)
{
	scoped_path struct path path = { 0 };

	if ((mask & STATX__RESERVED) || (flags & AT_STATX_SYNC_TYPE) == AT_STATX_SYNC_TYPE)
		return -EINVAL;
	return find_for_stat(task, dirfd, name, flags, &path) ?: put_statx(task, &path, to);
}
SYSCALL(statx, DIRFD, STRING, AT_FLAGS, HEX, PTR);

static int put_statfs(struct task *task, const struct path *path, guest_addr to)
{
	struct statfs statfs;

	return vfs_statfs(task, path, &statfs) ?: put_guest(task, to, &statfs);
}

static long sys_statfs(struct task *task, guest_addr name, guest_addr to)
{
	scoped_path struct path path = { 0 };

	return path_lookup_guest(task, AT_FDCWD, name, WALK_FOLLOW, &path)
		       ?: put_statfs(task, &path, to);
}
SYSCALL(statfs, STRING, PTR);

static long sys_fstatfs(struct task *task, int fd, guest_addr to)
{
	scoped_file struct file *file = fd_get_any(task->files, fd);

	return file ? put_statfs(task, &file->path, to) : -EBADF;
}
SYSCALL(fstatfs, FD, PTR);

static long sys_readlinkat(struct task *task, int dirfd, guest_addr name, guest_addr to, int size)
{
	scoped_path struct path path = { 0 };
	PATH_BUFFER(text);
	ssize_t length;

	if (size <= 0)
		return -EINVAL;
	length = path_from_guest(task, text, name)
			 ?: path_lookup(task, dirfd, text, WALK_EMPTY, &path);
	if (length)
		return length;
	if (!text[0] && !S_ISLNK(path_inode(&path)->attr.mode))
		return -ENOENT;
	length = vfs_readlink(task, &path, text, sizeof(text));
	if (length < 0)
		return length;
	length = min_t(ssize_t, length, size);
	return copy_to_guest(task, to, text, length) ?: length;
}
SYSCALL(readlinkat, DIRFD, STRING, BYTES_OUT, INT);

static long sys_readlink(struct task *task, guest_addr name, guest_addr to, int size)
{
	return sys_readlinkat(task, AT_FDCWD, name, to, size);
}
SYSCALL(readlink, STRING, BYTES_OUT, INT);

static int check_access(struct task *task, int dirfd, guest_addr name, int access, int flags)
{
	scoped_path struct path path = { 0 };

	return path_lookup_guest(task, dirfd, name, walk_flags_from_at(flags), &path)
		       ?: path_permission(task, &path, access);
}

static long sys_faccessat2(struct task *task, int dirfd, guest_addr name, int access, int flags)
{
	struct cred *own = task->cred;
	scoped_cred struct cred *real = NULL;
	int error;

	if ((access & ~(R_OK | W_OK | X_OK)) ||
	    (flags & ~(AT_EACCESS | AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH)))
		return -EINVAL;
	real = flags & AT_EACCESS ? cred_get(own) : cred_for_access(own);
	if (!real)
		return -ENOMEM;
	/* Only a task changes its own credentials, so it can borrow others for the walk. */
	task->cred = real;
	error = check_access(task, dirfd, name, access, flags);
	task->cred = own;
	return error;
}
SYSCALL(faccessat2, DIRFD, STRING, INT, AT_FLAGS);

static long sys_faccessat(struct task *task, int dirfd, guest_addr name, int access)
{
	return sys_faccessat2(task, dirfd, name, access, 0);
}
SYSCALL(faccessat, DIRFD, STRING, INT);

static long sys_access(struct task *task, guest_addr name, int access)
{
	return sys_faccessat2(task, AT_FDCWD, name, access, 0);
}
SYSCALL(access, STRING, INT);
