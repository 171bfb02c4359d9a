/* Reading, writing and seeking: the checks and side effects that all kinds of file share. */
#include <linux/falloc.h>
#include <signal.h>

#include "sentry/fs/mount.h"
#include "sentry/fs/notify.h"
#include "sentry/fs/vfs.h"
#include "sentry/signal/signal.h"

#ifndef RWF_NOAPPEND
#define RWF_NOAPPEND 0x20
#endif
#define RWF_KNOWN (RWF_HIPRI | RWF_DSYNC | RWF_SYNC | RWF_NOWAIT | RWF_APPEND | RWF_NOAPPEND)
#define RELATIME_SECONDS (24L * 60 * 60)

static bool is_before(struct timespec a, struct timespec b)
{
	return a.tv_sec < b.tv_sec || (a.tv_sec == b.tv_sec && a.tv_nsec < b.tv_nsec);
}

bool file_read_sets_atime(const struct file *file)
{
	const struct attributes *attr = &file->inode->attr;
	unsigned flags = file->path.mount->flags;
	/* The host keeps its own files' times, as a rule by relatime. */
	bool relatime = (flags & MOUNT_RELATIME) || !file->inode->fs->type->in_memory;

	if ((file->flags & O_NOATIME) || (flags & (MOUNT_NO_ATIME | MOUNT_READ_ONLY)) ||
	    ((flags & MOUNT_NO_DIRECTORY_ATIME) && S_ISDIR(attr->mode)))
		return false;
	return !relatime || !is_before(attr->mtime, attr->atime) ||
	       !is_before(attr->ctime, attr->atime) ||
	       inode_now().tv_sec - RELATIME_SECONDS >= attr->atime.tv_sec;
}

void file_accessed(struct file *file)
{
	if (file->inode->fs->type->in_memory && file_read_sets_atime(file))
		file->inode->attr.atime = inode_now();
}

/* A device may block for ever, and its position means nothing, so it is not locked. */
static bool has_guarded_position(const struct file *file)
{
	return inode_is_regular(file->inode) || inode_is_directory(file->inode);
}

static int check_flags(const struct file *file, int flags)
{
	if (flags & ~RWF_KNOWN)
		return -EOPNOTSUPP;
	if ((flags & RWF_APPEND) && (flags & RWF_NOAPPEND))
		return -EINVAL;
	/* There is no asking the host whether a file's bytes are in its cache. */
	if ((flags & RWF_NOWAIT) && inode_is_regular(file->inode))
		return -EOPNOTSUPP;
	return 0;
}

ssize_t file_limit_write(struct task *task, off_t offset, size_t size)
{
	rlim_t limit = task_rlimit(task, RLIMIT_FSIZE);

	if ((rlim_t)offset < limit)
		return min_t(rlim_t, size, limit - offset);
	signal_send_self(task, SIGXFSZ);
	return -EFBIG;
}

/* Returns how many bytes the write may move, or -errno. */
static ssize_t allowed_size(struct task *task, struct file *file, const struct file_io *io)
{
	int error;

	if (likely(task_rlimit(task, RLIMIT_FSIZE) == RLIM_INFINITY))
		return io->iov->left;
	if (!io->append)
		return file_limit_write(task, io->offset, io->iov->left);
	error = vfs_refresh(task, &file->path);
	return error ?: file_limit_write(task, file->inode->attr.size, io->iov->left);
}

static ssize_t write_regular(struct task *task, struct file *file, struct file_io *io)
{
	ssize_t result = allowed_size(task, file, io);
	size_t withheld;

	if (result < 0)
		return result;
	withheld = io->iov->left - result;
	result = vfs_drop_privileges(task, &file->path);
	if (result)
		return result;
	io->iov->left -= withheld;
	result = file->ops->write(task, file, io);
	io->iov->left += withheld;
	return result;
}

typedef ssize_t io_operation(struct task *task, struct file *file, struct file_io *io);

static ssize_t transfer_at(struct task *task, struct file *file, io_operation *operation,
			   struct file_io *io)
{
	off_t end;

	if (io->offset < 0 || add_overflows(io->offset, io->iov->left, &end))
		return -EINVAL;
	return operation(task, file, io);
}

/* io->offset may be AT_POSITION. */
static ssize_t transfer(struct task *task, struct file *file, io_operation *operation,
			struct file_io *io)
{
	bool guarded = has_guarded_position(file);
	ssize_t result;

	if (io->offset != AT_POSITION)
		return transfer_at(task, file, operation, io);
	if (!file->ops->seekable) {
		io->offset = 0;
		return operation(task, file, io);
	}

	if (guarded && mutex_lock(task, &file->position_lock) < 0)
		return -EINTR;
	io->offset = file->position;
	result = transfer_at(task, file, operation, io);
	if (result >= 0)
		file->position = io->offset;
	if (guarded)
		mutex_unlock(&file->position_lock);
	return result;
}

int file_check_transfer(const struct file *file, off_t offset, bool writes)
{
	bool directory = inode_is_directory(file->inode);

	if (offset != AT_POSITION && !file->ops->seekable && !directory)
		return -ESPIPE;
	if (!(writes ? file->writable : file->readable))
		return -EBADF;
	return directory || (writes ? file->ops->write : file->ops->read) ? 0 : -EINVAL;
}

ssize_t file_read(struct task *task, struct file *file, struct guest_iov *to, off_t offset,
		  int flags)
{
	struct file_io io = {
		.iov = to,
		.offset = offset,
		.at_position = offset == AT_POSITION,
		.nonblock = (file->flags & O_NONBLOCK) || (flags & RWF_NOWAIT),
	};
	ssize_t result = file_check_transfer(file, offset, false);

	if (result)
		return result;
	if (inode_is_directory(file->inode))
		return -EISDIR;

	result = check_flags(file, flags) ?: transfer(task, file, file->ops->read, &io);
	if (result >= 0 && inode_is_regular(file->inode))
		file_accessed(file);
	if (result > 0)
		notify_file(file, IN_ACCESS);
	task->usage.read_calls++;
	task->usage.bytes_read += max(result, 0L);
	return result;
}

static int sync_after_write(struct task *task, struct file *file, int flags)
{
	bool everything = (file->flags & O_SYNC) == O_SYNC || (flags & RWF_SYNC);

	if (!file->ops->sync || !(everything || (file->flags & O_DSYNC) || (flags & RWF_DSYNC)))
		return 0;
	return file->ops->sync(task, file, !everything);
}

ssize_t file_write(struct task *task, struct file *file, struct guest_iov *from, off_t offset,
		   int flags)
{
	struct file_io io = {
		.iov = from,
		.offset = offset,
		.at_position = offset == AT_POSITION,
		.nonblock = (file->flags & O_NONBLOCK) || (flags & RWF_NOWAIT),
		.append = (flags & RWF_APPEND) ||
			  ((file->flags & O_APPEND) && !(flags & RWF_NOAPPEND)),
	};
	bool regular = inode_is_regular(file->inode);
	ssize_t result = file_check_transfer(file, offset, true) ?: check_flags(file, flags);

	if (result || (regular && from->left == 0))
		return result;

	result = transfer(task, file, regular ? write_regular : file->ops->write, &io);
	task->usage.write_calls++;
	task->usage.bytes_written += max(result, 0L);
	if (result <= 0)
		return result;
	notify_file(file, IN_MODIFY);
	return (regular ? sync_after_write(task, file, flags) : 0) ?: result;
}

ssize_t file_read_buffer(struct task *task, struct file *file, void *to, size_t size, off_t offset)
{
	struct guest_iov iov;

	guest_iov_init_sentry(&iov, to, size);
	return file_read(task, file, &iov, offset, 0);
}

ssize_t file_write_buffer(struct task *task, struct file *file, const void *from, size_t size,
			  off_t offset)
{
	struct guest_iov iov;

	guest_iov_init_sentry(&iov, (void *)from, size);
	return file_write(task, file, &iov, offset, 0);
}

static off_t seek_from(off_t base, off_t offset)
{
	off_t position;

	return add_overflows(base, offset, &position) || position < 0 ? -EINVAL : position;
}

off_t file_seek_by_size(struct task *task, struct file *file, off_t offset, int whence)
{
	off_t size;
	int error;

	if (whence == SEEK_SET || whence == SEEK_CUR)
		return seek_from(whence == SEEK_CUR ? file->position : 0, offset);
	error = vfs_refresh(task, &file->path);
	if (error)
		return error;
	size = file->inode->attr.size;
	if (whence == SEEK_END)
		return seek_from(size, offset);
	if (offset < 0 || offset >= size)
		return -ENXIO;
	return whence == SEEK_DATA ? offset : size;
}

off_t file_seek_nowhere(struct task *task, struct file *file, off_t offset, int whence)
{
	return file->position;
}

off_t file_seek(struct task *task, struct file *file, off_t offset, int whence)
{
	const struct file_ops *ops = file->ops;
	off_t position;

	if (whence < SEEK_SET || whence > SEEK_HOLE)
		return -EINVAL;
	if (!ops->seek && !ops->seekable && !ops->list)
		return -ESPIPE;
	if (mutex_lock(task, &file->position_lock) < 0)
		return -EINTR;
	position = (ops->seek ?: file_seek_by_size)(task, file, offset, whence);
	if (position >= 0)
		file->position = position;
	mutex_unlock(&file->position_lock);
	return position;
}

long file_count_resident(struct task *task, struct file *file, off_t start, off_t end)
{
	typeof(file->ops->seek) seek = file->ops->seek ?: file_seek_by_size;
	long pages = 0;

	if (!file->inode->fs->type->in_memory || !inode_is_regular(file->inode))
		return -EOPNOTSUPP;
	while (!signal_fatal_pending(task)) {
		off_t data = seek(task, file, start, SEEK_DATA);

		if (data < 0 || data >= end)
			break;
		start = seek(task, file, data, SEEK_HOLE);
		if (start <= data)
			break;
		pages += (min(start, end) - 1) / PAGE_SIZE - data / PAGE_SIZE + 1;
	}
	return pages;
}

int file_sync(struct task *task, struct file *file, bool data_only)
{
	if (file->ops->sync)
		return file->ops->sync(task, file, data_only);
	return file->inode->fs->type->in_memory && has_guarded_position(file) ? 0 : -EINVAL;
}

static bool is_allocation_mode(int mode)
{
	switch (mode & ~FALLOC_FL_KEEP_SIZE) {
	case 0:
	case FALLOC_FL_ZERO_RANGE:
	case FALLOC_FL_UNSHARE_RANGE:
		return true;
	case FALLOC_FL_PUNCH_HOLE:
		return mode & FALLOC_FL_KEEP_SIZE;
	case FALLOC_FL_COLLAPSE_RANGE:
	case FALLOC_FL_INSERT_RANGE:
		return !(mode & FALLOC_FL_KEEP_SIZE);
	default:
		return false;
	}
}

int file_allocate(struct task *task, struct file *file, int mode, off_t offset, off_t length)
{
	bool grows = !(mode & (FALLOC_FL_KEEP_SIZE | FALLOC_FL_COLLAPSE_RANGE));
	off_t end;
	int error;

	if (offset < 0 || length <= 0)
		return -EINVAL;
	if (!is_allocation_mode(mode))
		return -EOPNOTSUPP;
	if (!file->writable)
		return -EBADF;
	if (S_ISFIFO(file->inode->attr.mode))
		return -ESPIPE;
	if (!inode_is_regular(file->inode))
		return -ENODEV;
	if (add_overflows(offset, length, &end))
		return -EFBIG;
	if (!file->ops->allocate)
		return -EOPNOTSUPP;
	if (grows && end > file->inode->attr.size && file_limit_write(task, end - 1, 1) < 0)
		return -EFBIG;

	error = vfs_drop_privileges(task, &file->path)
			?: file->ops->allocate(task, file, mode, offset, length);
	if (!error)
		notify_file(file, IN_MODIFY);
	return error;
}
