/* An open regular file is a front for one that is open in a layer. The position is the front's. */
#include "sentry/fs/overlay/node.h"

struct file *overlay_file_real(const struct file *file)
{
	return file->private;
}

int overlay_real_flags(const struct file *file)
{
	return file->writable ? file->flags & O_ACCMODE : O_RDONLY;
}

static bool is_outdated(const struct file *file)
{
	return overlay_file_real(file)->inode != overlay_top(overlay_node_of(file->inode))->inode;
}

/* A reference. A reader moves to the upper layer once someone else has copied its file up. */
static struct file *current_real(struct task *task, struct file *file)
{
	if (is_outdated(file)) {
		struct file *copy =
			layer_open(task, overlay_top(overlay_node_of(file->inode)), O_RDONLY);

		if (is_err(copy))
			return copy;
		file_put(overlay_file_real(file));
		file->private = copy;
	}
	return file_get(overlay_file_real(file));
}

static ssize_t front_read(struct task *task, struct file *file, struct file_io *io)
{
	scoped_file struct file *real = current_real(task, file);

	return is_err(real) ? ptr_err(real) : real->ops->read(task, real, io);
}

static ssize_t front_write(struct task *task, struct file *file, struct file_io *io)
{
	struct file *real = overlay_file_real(file);

	return real->ops->write(task, real, io);
}

static int front_allocate(struct task *task, struct file *file, int mode, off_t offset,
			  off_t length)
{
	struct file *real = overlay_file_real(file);

	return real->ops->allocate(task, real, mode, offset, length);
}

static struct host_fd *front_map(struct task *task, struct file *file, bool shared)
{
	scoped_file struct file *real = current_real(task, file);

	return is_err(real) ? (void *)real : real->ops->map(task, real, shared);
}

static off_t front_seek(struct task *task, struct file *file, off_t offset, int whence)
{
	scoped_file struct file *real = NULL;

	if (whence != SEEK_DATA && whence != SEEK_HOLE)
		return file_seek_by_size(task, file, offset, whence);
	real = current_real(task, file);
	return is_err(real) ? ptr_err(real) : file_seek(task, real, offset, whence);
}

static int front_sync(struct task *task, struct file *file, bool data_only)
{
	struct overlay *overlay = overlay_of(file->inode);
	scoped_file struct file *real = current_real(task, file);

	if (is_err(real))
		return ptr_err(real);
	return real->inode->fs == overlay->upper ? file_sync(task, real, data_only) : 0;
}

static struct host_fd *front_host_fd(struct file *file)
{
	struct file *real = overlay_file_real(file);

	return real->ops->host_fd && !is_outdated(file) ? real->ops->host_fd(real) : NULL;
}

static void front_release(struct file *file)
{
	file_put(overlay_file_real(file));
}

void overlay_file_attach(struct file *file, struct file *real)
{
	static const struct file_ops ops = {
		.seekable = true,
		.read = front_read,
		.write = front_write,
		.map = front_map,
		.seek = front_seek,
		.sync = front_sync,
		.allocate = front_allocate,
		.host_fd = front_host_fd,
		.release = front_release,
	};

	file->private = real;
	file->ops = &ops;
}

int overlay_open(struct task *task, struct file *file)
{
	int truncate = file->flags & O_TRUNC;
	scoped_file struct file *real = NULL;
	int error = 0;

	if (!inode_is_regular(file->inode))
		return 0;
	real = file_allocate_blank(overlay_real_flags(file) | truncate);
	if (is_err(real))
		return ptr_err(real);
	real->to_run = file->to_run;
	if (file->writable || truncate)
		error = overlay_make_writable(task, file->path.dentry,
					      truncate ? 0 : FILE_SIZE_MAX);
	if (!error)
		error = layer_open_blank(task, overlay_top(overlay_node_of(file->inode)), real);
	if (error)
		return error;
	file->flags &= ~O_TRUNC;
	overlay_file_attach(file, take(real));
	return 0;
}
