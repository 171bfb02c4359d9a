/*
 * Descriptors that the sandbox was given, such as its standard input. The descriptor belongs to the
 * inode, so opening it again through /proc shares it, and gives no rights that it lacks.
 */
#include <stdio.h>
#include <sys/sysmacros.h>

#include "base/alloc.h"
#include "base/lock.h"
#include "sentry/fs/host/inode.h"
#include "sentry/fs/host/stream.h"
#include "sentry/fs/host/transfer.h"
#include "sentry/net/socket.h"

#define MEMORY_DEVICES 1 /* the major number of /dev/null and its kin */
#define NULL_DEVICE makedev(MEMORY_DEVICES, 3)
#define LABEL_SIZE 32

struct inherited {
	struct inode inode;
	struct host_stream *stream;
	int access;
};

static struct inherited *inherited_of(struct inode *inode)
{
	return container_of(inode, struct inherited, inode);
}

static int number_of(struct inode *inode)
{
	return inherited_of(inode)->stream->fd->number;
}

/* The position is the host's, which the shell that made the redirection goes on using. */
static off_t offset_for(const struct file_io *io)
{
	return io->at_position ? AT_POSITION : io->offset;
}

static ssize_t stored_read(struct task *task, struct file *file, struct file_io *io)
{
	ssize_t moved = host_transfer_in(number_of(file->inode), io->iov, offset_for(io));

	io->offset += max(moved, 0L);
	return moved;
}

static ssize_t stored_write(struct task *task, struct file *file, struct file_io *io)
{
	int flags = io->append && inode_is_regular(file->inode) ? RWF_APPEND : 0;
	ssize_t moved = host_transfer_out(number_of(file->inode), io->iov, offset_for(io), flags);

	io->offset += max(moved, 0L);
	return moved;
}

static off_t stored_seek(struct task *task, struct file *file, off_t offset, int whence)
{
	return unlocked_host_call(lseek(number_of(file->inode), offset, whence));
}

static int stored_sync(struct task *task, struct file *file, bool data_only)
{
	return unlocked_host_call(fsync(number_of(file->inode)));
}

static struct host_fd *stored_map(struct task *task, struct file *file, bool shared)
{
	struct inherited *inherited = inherited_of(file->inode);

	if (!inode_is_regular(file->inode) || (file->flags & O_ACCMODE) != inherited->access)
		return err_ptr(-ENODEV);
	return host_fd_get(inherited->stream->fd);
}

/* For what never waits: regular files, /dev/null and the like. */
static const struct file_ops stored_ops = {
	.seekable = true,
	.read = stored_read,
	.write = stored_write,
	.seek = stored_seek,
	.sync = stored_sync,
	.map = stored_map,
};

static bool may_wait(const struct attributes *attr)
{
	return S_ISCHR(attr->mode) ? major(attr->rdev) != MEMORY_DEVICES
				   : !S_ISREG(attr->mode) && !S_ISBLK(attr->mode);
}

static int inherited_open(struct task *task, struct file *file)
{
	struct inherited *inherited = inherited_of(file->inode);

	if (inherited->access != O_RDWR && (file->flags & O_ACCMODE) != inherited->access)
		return -EACCES;
	if (may_wait(&file->inode->attr))
		host_stream_attach(file, inherited->stream);
	return 0;
}

/* The owner and mode stay the sandbox's own. */
static int inherited_refresh(struct task *task, struct dentry *dentry)
{
	struct attributes *attr = &dentry->inode->attr, old = *attr;
	struct gofer_attributes attributes;
	int error = host_fstat(number_of(dentry->inode), &attributes);

	if (error)
		return error;
	*attr = host_attributes(&attributes);
	attr->mode = old.mode;
	attr->uid = old.uid;
	attr->gid = old.gid;
	return 0;
}

static int inherited_change(struct task *task, struct dentry *dentry,
			    const struct attribute_change *change)
{
	int fd = number_of(dentry->inode);

	if (!(change->mask & CHANGE_SIZE))
		return inode_change_in_memory(task, dentry, change);

	int error = unlocked_host_call(ftruncate(fd, change->size));

	/* Without a path the file cannot have a position of its own: `> /dev/stdout` starts over.
	 */
	if (!error && change->size == 0)
		lseek(fd, 0, SEEK_SET);
	return error;
}

static void inherited_release(struct inode *inode)
{
	host_stream_put(inherited_of(inode)->stream);
	free(inherited_of(inode));
}

static const struct inode_ops inherited_ops = {
	.open = inherited_open,
	.refresh = inherited_refresh,
	.change = inherited_change,
	.release = inherited_release,
};

static struct filesystem *inherited_file_system(void)
{
	static const struct filesystem_type type = { .name = "host" };
	static struct filesystem fs;

	if (!fs.type)
		filesystem_init(&fs, &type, NULL);
	return &fs;
}

static struct file *wrap(struct host_fd *fd, const struct attributes *attr, int flags)
{
	scoped_host_stream struct host_stream *stream = host_stream_new(fd);
	struct inherited *inherited = stream ? new_object(struct inherited) : NULL;
	char label[LABEL_SIZE] = "/dev/null";

	if (!inherited)
		return err_ptr(-ENOMEM);

	scoped_inode struct inode *inode = &inherited->inode;

	inode_init(inode, inherited_file_system(), &inherited_ops, attr->mode);
	inode->attr = *attr;
	inode->opens_itself = true;
	inode->file_ops = &stored_ops;
	inherited->access = flags & O_ACCMODE;
	inherited->stream = take(stream);

	if (!S_ISCHR(attr->mode) || attr->rdev != NULL_DEVICE)
		snprintf(label, sizeof(label), "%s:[%lu]", S_ISFIFO(attr->mode) ? "pipe" : "host",
			 attr->number);

	struct file *file = file_new_unnamed(inode, label, &stored_ops, NULL,
					     flags & (O_ACCMODE | O_NONBLOCK | O_APPEND));

	if (!is_err(file) && may_wait(attr))
		host_stream_attach(file, inherited->stream);
	return file;
}

struct file *host_file_import(struct task *task, int number, uid_t uid, gid_t gid)
{
	scoped_host_fd struct host_fd *fd = host_fd_adopt(number);
	struct gofer_attributes attributes;
	int error = fd ? host_fstat(number, &attributes) : -ENOMEM;

	if (error)
		return err_ptr(error);
	if (S_ISDIR(attributes.mode))
		return err_ptr(-EISDIR);
	if (S_ISSOCK(attributes.mode))
		return socket_inherit(task, fd);

	struct attributes attr = host_attributes(&attributes);

	attr.uid = uid;
	attr.gid = gid;
	return wrap(fd, &attr, fcntl(number, F_GETFL));
}
