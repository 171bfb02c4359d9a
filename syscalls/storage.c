/* The size of files, their space, and when their bytes reach the disk. */
#include "sentry/fs/fd_table.h"
#include "sentry/fs/mount.h"
#include "sentry/fs/vfs.h"
#include "syscalls/table.h"

#define SYNC_RANGE_FLAGS \
	(SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER)

static long sys_truncate(struct task *task, guest_addr name, off_t size)
{
	scoped_path struct path path = { 0 };

	if (size < 0)
		return -EINVAL;
	return path_lookup_guest(task, AT_FDCWD, name, WALK_FOLLOW, &path)
		       ?: vfs_truncate(task, &path, size);
}
SYSCALL(truncate, STRING, LONG);

static long sys_ftruncate(struct task *task, int fd, off_t size)
{
	scoped_file struct file *file = fd_get(task->files, fd);

	if (size < 0)
		return -EINVAL;
	return file ? vfs_ftruncate(task, file, size) : -EBADF;
}
SYSCALL(ftruncate, FD, LONG);

static long sys_fallocate(struct task *task, int fd, int mode, off_t offset, off_t length)
{
	scoped_file struct file *file = fd_get(task->files, fd);

	return file ? file_allocate(task, file, mode, offset, length) : -EBADF;
}
SYSCALL(fallocate, FD, HEX, LONG, LONG);

static long sys_fsync(struct task *task, int fd)
{
	scoped_file struct file *file = fd_get(task->files, fd);

	return file ? file_sync(task, file, false) : -EBADF;
}
SYSCALL(fsync, FD);

static long sys_fdatasync(struct task *task, int fd)
{
	scoped_file struct file *file = fd_get(task->files, fd);

	return file ? file_sync(task, file, true) : -EBADF;
}
SYSCALL(fdatasync, FD);

static long sys_sync_file_range(struct task *task, int fd, off_t offset, off_t length,
				unsigned flags)
{
	scoped_file struct file *file = fd_get(task->files, fd);
	off_t end;

	if (!file)
		return -EBADF;
	if ((flags & ~SYNC_RANGE_FLAGS) || offset < 0 || length < 0 ||
	    add_overflows(offset, length, &end))
		return -EINVAL;
	if (!inode_is_regular(file->inode) && !inode_is_directory(file->inode))
		return -ESPIPE;
	/* Merely starting the write-out promises nothing, and the host starts it by itself. */
	if (!(flags & SYNC_FILE_RANGE_WAIT_AFTER) || !file->ops->sync)
		return 0;
	return file_sync(task, file, true);
}
SYSCALL_PARTIAL(sync_file_range, "it waits for the whole file, or starts nothing", FD, LONG, LONG,
		HEX);

static long sys_syncfs(struct task *task, int fd)
{
	scoped_file struct file *file = fd_get(task->files, fd);
	struct filesystem *fs;

	if (!file)
		return -EBADF;
	fs = file->inode->fs;
	return fs->ops->sync ? fs->ops->sync(task, fs) : 0;
}
SYSCALL(syncfs, FD);

static long sys_sync(struct task *task)
{
	mount_sync_all(task);
	return 0;
}
SYSCALL(sync);

static long sys_fadvise64(struct task *task, int fd, off_t offset, off_t length, int advice)
{
	scoped_file struct file *file = fd_get(task->files, fd);

	if (!file)
		return -EBADF;
	if (S_ISFIFO(file->inode->attr.mode))
		return -ESPIPE;
	return length < 0 || advice < POSIX_FADV_NORMAL || advice > POSIX_FADV_NOREUSE ? -EINVAL
										       : 0;
}
SYSCALL_PARTIAL(fadvise64, "the advice is checked but not passed to the host", FD, LONG, LONG, INT);

static long sys_readahead(struct task *task, int fd, off_t offset, size_t size)
{
	scoped_file struct file *file = fd_get(task->files, fd);

	if (!file || !file->readable)
		return -EBADF;
	return inode_is_regular(file->inode) ? 0 : -EINVAL;
}
SYSCALL_PARTIAL(readahead, "the advice is checked but not passed to the host", FD, LONG, SIZE);

struct cache_range {
	uint64_t offset, length; /* a length of 0 runs to the end */
};

struct cache_counts {
	uint64_t cached, dirty, writeback, evicted, recently_evicted;
};

static long sys_cachestat(struct task *task, int fd, guest_addr from, guest_addr to, unsigned flags)
{
	scoped_file struct file *file = fd_get(task->files, fd);
	struct cache_range range;
	uint64_t end;
	long pages;

	if (!file)
		return -EBADF;
	if (get_guest(task, &range, from) < 0)
		return -EFAULT;
	if (flags)
		return -EINVAL;
	if (!range.length || add_overflows(range.offset, range.length, &end))
		end = FILE_SIZE_MAX;
	pages = file_count_resident(task, file, min_t(uint64_t, range.offset, FILE_SIZE_MAX),
				    min_t(uint64_t, end, FILE_SIZE_MAX));
	return pages < 0 ? pages : put_guest(task, to, &(struct cache_counts){ .cached = pages });
}
SYSCALL_PARTIAL(cachestat, "host files", FD, PTR, PTR, HEX);
