/* Making, removing and moving names. */
#include "sentry/fs/vfs.h"
#include "syscalls/table.h"

static long sys_mkdirat(struct task *task, int dirfd, guest_addr path, mode_t mode)
{
	PATH_BUFFER(name);

	return path_from_guest(task, name, path) ?: vfs_mkdir(task, dirfd, name, mode);
}
SYSCALL(mkdirat, DIRFD, STRING, MODE);

static long sys_mkdir(struct task *task, guest_addr path, mode_t mode)
{
	return sys_mkdirat(task, AT_FDCWD, path, mode);
}
SYSCALL(mkdir, STRING, MODE);

static long sys_mknodat(struct task *task, int dirfd, guest_addr path, mode_t mode, unsigned device)
{
	PATH_BUFFER(name);

	return vfs_mknod(task, dirfd, path_or_error(task, name, path), mode, device, NULL);
}
SYSCALL(mknodat, DIRFD, STRING, MODE, HEX);

static long sys_mknod(struct task *task, guest_addr path, mode_t mode, unsigned device)
{
	return sys_mknodat(task, AT_FDCWD, path, mode, device);
}
SYSCALL(mknod, STRING, MODE, HEX);

static long sys_symlinkat(struct task *task, guest_addr target_path, int dirfd, guest_addr path)
{
	PATH_BUFFER(target);
	PATH_BUFFER(name);

	return path_from_guest(task, target, target_path)
		       ?: vfs_symlink(task, target, dirfd, path_or_error(task, name, path));
}
SYSCALL(symlinkat, STRING, DIRFD, STRING);

static long sys_symlink(struct task *task, guest_addr target, guest_addr path)
{
	return sys_symlinkat(task, target, AT_FDCWD, path);
}
SYSCALL(symlink, STRING, STRING);

/* AT_EMPTY_PATH needs no capability: it can do no more than a link through /proc/self/fd. */
static long sys_linkat(struct task *task, int old_dirfd, guest_addr old_path, int new_dirfd,
		       guest_addr new_path, int flags)
{
	unsigned walk_flags = (flags & AT_SYMLINK_FOLLOW ? WALK_FOLLOW : 0) |
			      (flags & AT_EMPTY_PATH ? WALK_EMPTY : 0);
	scoped_path struct path source = { 0 };
	PATH_BUFFER(name);
	int error;

	if (flags & ~(AT_SYMLINK_FOLLOW | AT_EMPTY_PATH))
		return -EINVAL;
	error = path_lookup_guest(task, old_dirfd, old_path, walk_flags, &source)
			?: path_from_guest(task, name, new_path);
	return error ?: vfs_link(task, &source, new_dirfd, name);
}
SYSCALL(linkat, DIRFD, STRING, DIRFD, STRING, AT_FLAGS);

static long sys_link(struct task *task, guest_addr old_path, guest_addr new_path)
{
	return sys_linkat(task, AT_FDCWD, old_path, AT_FDCWD, new_path, 0);
}
SYSCALL(link, STRING, STRING);

static long sys_unlinkat(struct task *task, int dirfd, guest_addr path, int flags)
{
	PATH_BUFFER(name);
	int error = flags & ~AT_REMOVEDIR ? -EINVAL : path_from_guest(task, name, path);

	if (error)
		return error;
	return flags ? vfs_rmdir(task, dirfd, name) : vfs_unlink(task, dirfd, name);
}
SYSCALL(unlinkat, DIRFD, STRING, AT_FLAGS);

static long sys_unlink(struct task *task, guest_addr path)
{
	return sys_unlinkat(task, AT_FDCWD, path, 0);
}
SYSCALL(unlink, STRING);

static long sys_rmdir(struct task *task, guest_addr path)
{
	return sys_unlinkat(task, AT_FDCWD, path, AT_REMOVEDIR);
}
SYSCALL(rmdir, STRING);

static long sys_renameat2(struct task *task, int old_dirfd, guest_addr old_path, int new_dirfd,
			  guest_addr new_path, unsigned flags)
{
	PATH_BUFFER(old_name);
	PATH_BUFFER(new_name);

	return vfs_rename(task, old_dirfd, path_or_error(task, old_name, old_path), new_dirfd,
			  path_or_error(task, new_name, new_path), flags);
}
SYSCALL_PARTIAL(renameat2, "RENAME_WHITEOUT takes two steps", DIRFD, STRING, DIRFD, STRING, HEX);

static long sys_renameat(struct task *task, int old_dirfd, guest_addr old_path, int new_dirfd,
			 guest_addr new_path)
{
	return sys_renameat2(task, old_dirfd, old_path, new_dirfd, new_path, 0);
}
SYSCALL(renameat, DIRFD, STRING, DIRFD, STRING);

static long sys_rename(struct task *task, guest_addr old_path, guest_addr new_path)
{
	return sys_renameat2(task, AT_FDCWD, old_path, AT_FDCWD, new_path, 0);
}
SYSCALL(rename, STRING, STRING);
