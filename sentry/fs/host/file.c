/*
 * An open host file is a descriptor from the gofer, and needs no further request. Those who only
 * read share one, which stays cached after the last of them has closed it. A writer has its own,
 * which closes with it, so that the host sees the file closed.
 */
#include "sentry/fs/host/file.h"

#include "base/alloc.h"
#include "base/lock.h"
#include "sentry/fs/answers.h"
#include "sentry/fs/host/operations.h"
#include "sentry/fs/host/terms.h"
#include "sentry/fs/host/transfer.h"
#include "sentry/fs/host/watch.h"
#include "sentry/fs/host/writing.h"
#include "sentry/kernel.h"
#include "sentry/task/task.h"

#define CACHED_READERS_MAX 3072
#define CACHED_READERS_SHARE_DIVISOR 3 /* of the descriptors that the sentry may have */

struct host_file {
	struct host_fd *fd;
	struct list link;
};

static DEFINE_LIST(cached_readers); /* the longest unused first */
static size_t cached_reader_count;

void host_reader_forget(struct host_inode *inode)
{
	if (!inode->reader)
		return;
	list_remove(&inode->reader_link);
	cached_reader_count--;
	host_fd_put(take(inode->reader));
}

static void trim_readers(size_t count)
{
	while (cached_reader_count > count)
		host_reader_forget(list_first(&cached_readers, struct host_inode, reader_link));
}

static void remember_reader(struct host_inode *inode, struct host_fd *fd)
{
	host_fd_get(fd);
	host_reader_forget(inode);
	trim_readers(min_t(size_t, kernel.host_descriptors / CACHED_READERS_SHARE_DIVISOR,
			   CACHED_READERS_MAX - 1));
	inode->reader = fd;
	list_append(&cached_readers, &inode->reader_link);
	cached_reader_count++;
}

static struct host_fd *descriptor_of(const struct file *file)
{
	return ((const struct host_file *)file->private)->fd;
}

static int number_of(const struct file *file)
{
	return descriptor_of(file)->number;
}

int host_file_refresh(struct host_inode *inode)
{
	struct host_file *open = list_first(&inode->open_files, struct host_file, link);
	struct gofer_attributes attributes;
	int error = host_fstat((open ? open->fd : inode->reader)->number, &attributes);

	if (!error)
		host_inode_update(inode, &attributes);
	return error;
}

static ssize_t regular_read(struct task *task, struct file *file, struct file_io *io)
{
	ssize_t moved = host_transfer_in(number_of(file), io->iov, io->offset);

	io->offset += max(moved, 0L);
	return moved;
}

static ssize_t regular_write(struct task *task, struct file *file, struct file_io *io)
{
	int fd = number_of(file);

	if (host_charge_growth(task, file->path.dentry, io->append ? 0 : io->offset, io->iov->left))
		return -EDQUOT;

	struct host_writing writing;

	if (host_writing_begin(task, file, &writing))
		return -EINTR;

	/* Only the host can say where the end was, and it does so through its own position. */
	ssize_t moved = io->append ? host_transfer_out(fd, io->iov, AT_POSITION, RWF_APPEND)
				   : host_transfer_out(fd, io->iov, io->offset, 0);
	off_t end = moved > 0 && io->append ? lseek(fd, 0, SEEK_CUR) : -1;

	io->offset = end >= 0 ? end : io->offset + max(moved, 0L);
	host_writing_end(file, &writing);
	return moved;
}

static off_t regular_seek(struct task *task, struct file *file, off_t offset, int whence)
{
	if (whence == SEEK_DATA || whence == SEEK_HOLE)
		return unlocked_host_call(lseek(number_of(file), offset, whence));
	return file_seek_by_size(task, file, offset, whence);
}

static int regular_sync(struct task *task, struct file *file, bool data_only)
{
	int fd = number_of(file);

	return unlocked_host_call(data_only ? fdatasync(fd) : fsync(fd));
}

static int regular_allocate(struct task *task, struct file *file, int mode, off_t offset,
			    off_t length)
{
	if (!(mode & FALLOC_FL_PUNCH_HOLE) &&
	    host_charge_growth(task, file->path.dentry, offset, length))
		return -EDQUOT;

	struct host_writing writing;

	if (host_writing_begin(task, file, &writing))
		return -EINTR;

	int error = unlocked_host_call(fallocate(number_of(file), mode, offset, length));

	host_writing_end(file, &writing);
	return error;
}

int host_file_truncate(struct task *task, struct file *file, off_t size)
{
	struct host_writing writing;

	if (host_writing_begin(task, file, &writing))
		return -EINTR;

	int error = unlocked_host_call(ftruncate(number_of(file), size));

	host_writing_end(file, &writing);
	return error ?: host_file_refresh(host_inode_of(file->inode));
}

static struct host_fd *regular_host_fd(struct file *file)
{
	return host_fd_get(descriptor_of(file));
}

static struct host_fd *regular_map(struct task *task, struct file *file, bool shared)
{
	return regular_host_fd(file);
}

static void regular_release(struct file *file)
{
	struct host_file *open = file->private;

	if (file->writable && file->inode) {
		host_inode_of(file->inode)->closed = true;
		host_inode_doubt(host_inode_of(file->inode));
	}
	list_remove(&open->link);
	host_fd_put(open->fd);
	free(open);
}

static const struct file_ops regular_ops = {
	.seekable = true,
	.foreseeable = true,
	.read = regular_read,
	.write = regular_write,
	.map = regular_map,
	.seek = regular_seek,
	.sync = regular_sync,
	.allocate = regular_allocate,
	.host_fd = regular_host_fd,
	.release = regular_release,
};

int host_open_flags(const struct file *file)
{
	int access = file->flags & O_ACCMODE;

	if (access != O_WRONLY && access != O_RDWR)
		return O_RDONLY;
	return file->flags & (O_ACCMODE | O_TRUNC);
}

int host_file_attach(struct file *file, struct host_inode *inode, struct host_fd *fd)
{
	struct host_file *open = new_object(struct host_file);

	if (!open)
		return -ENOMEM;
	open->fd = host_fd_get(fd);
	list_append(&inode->open_files, &open->link);
	answers_withdraw_status(&inode->inode);
	file->private = open;
	file->ops = &regular_ops;
	return 0;
}

struct host_fd *host_request_descriptor(struct dentry *dentry, uint64_t flags)
{
	struct gofer_open request = { .flags = flags };
	struct gofer_attributes attributes;
	int fd;
	struct gofer_call call = { GOFER_OPEN, GOFER_BODY(&request), GOFER_REPLY(&attributes),
				   .fd = &fd };

	if (flags & O_TRUNC)
		own_work_begin(host_inode_of(dentry->inode));

	int error = host_call_on(dentry, &request.target, &call);

	if (error == -ENFILE && cached_reader_count) {
		trim_readers(0);
		error = host_call_on(dentry, &request.target, &call);
	}
	if (flags & O_TRUNC)
		own_work_end(host_inode_of(dentry->inode));
	if (error < 0)
		return err_ptr(error);
	host_inode_of(dentry->inode)->never_cached = error == GOFER_DO_NOT_CACHE;
	host_inode_update(host_inode_of(dentry->inode), &attributes);
	return host_fd_adopt(fd) ?: err_ptr(-ENOMEM);
}

/* A remote file system brings a file up to date as it is opened, so there each open is real. */
static bool may_keep_reader(struct dentry *dentry)
{
	const struct host_inode *inode = host_inode_of(dentry->inode);

	return inode->hashed && !inode->never_cached && host_watcher_of(dentry);
}

int host_open(struct task *task, struct file *file)
{
	struct host_inode *inode = host_inode_of(file->inode);
	int flags = host_open_flags(file);
	uint64_t purpose = file->to_run ? GOFER_OPEN_TO_RUN : 0;

	if (S_ISFIFO(file->inode->attr.mode))
		return host_fifo_open(task, file);
	if (!inode_is_regular(file->inode))
		return 0;

	scoped_host_fd struct host_fd *fd =
		flags == O_RDONLY && inode->reader
			? host_fd_get(inode->reader)
			: host_request_descriptor(file->path.dentry, flags | purpose);

	if (is_err(fd))
		return ptr_err(fd);
	if (flags == O_RDONLY && may_keep_reader(file->path.dentry))
		remember_reader(inode, fd);
	file->flags &= ~(flags & O_TRUNC);
	return host_file_attach(file, inode, fd);
}

struct host_fd *host_lock_descriptor(struct task *task, struct file *file, bool writable)
{
	if (file->ops != &regular_ops)
		return NULL;
	if (file->readable && (file->writable || !writable))
		return regular_host_fd(file);

	struct host_fd *fd =
		host_request_descriptor(file->path.dentry, writable ? O_RDWR : O_RDONLY);

	/* The file's own descriptor can hold every lock that the file may take. */
	return is_err(fd) ? regular_host_fd(file) : fd;
}
