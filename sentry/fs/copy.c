/* copy_file_range(). */
#include "sentry/fs/vfs.h"
#include "sentry/signal/signal.h"

#define CHUNK_SIZE (128UL << 10)
#define COPY_SIZE_MAX align_down(INT_MAX, PAGE_SIZE)

static int check_files(const struct file *in, const struct file *out)
{
	if (inode_is_directory(in->inode) || inode_is_directory(out->inode))
		return -EISDIR;
	if (!inode_is_regular(in->inode) || !inode_is_regular(out->inode))
		return -EINVAL;
	if (!in->readable || !out->writable || (out->flags & O_APPEND))
		return -EBADF;
	return in->inode->attr.device == out->inode->attr.device ? 0 : -EXDEV;
}

static ssize_t copy_chunks(struct task *task, struct file *in, off_t in_offset, struct file *out,
			   off_t out_offset, size_t size)
{
	scoped_free char *buffer = malloc(min(size, CHUNK_SIZE));
	ssize_t done = 0;

	if (!buffer)
		return -ENOMEM;
	do {
		ssize_t count = file_read_buffer(task, in, buffer, min(size - done, CHUNK_SIZE),
						 in_offset + done);

		if (count > 0)
			count = file_write_buffer(task, out, buffer, count, out_offset + done);
		if (count <= 0)
			return done ?: count;
		done += count;
	} while ((size_t)done < size && !signal_pending(task));
	return done;
}

ssize_t file_copy_range(struct task *task, struct file *in, off_t in_offset, struct file *out,
			off_t out_offset, size_t size)
{
	ssize_t count = check_files(in, out) ?: vfs_refresh(task, &in->path);

	if (count < 0)
		return count;
	if ((size_t)in_offset + size < (size_t)in_offset ||
	    (size_t)out_offset + size < (size_t)out_offset)
		return -EOVERFLOW;
	if (in_offset < 0 || out_offset < 0)
		return -EINVAL;
	if (out_offset == FILE_SIZE_MAX)
		return -EFBIG;

	size = min_t(size_t, size, max(in->inode->attr.size - in_offset, 0L));
	size = min_t(size_t, size, FILE_SIZE_MAX - out_offset);
	count = file_limit_write(task, out_offset, size);
	if (count <= 0)
		return count;
	if (in->inode == out->inode && out_offset + count > in_offset &&
	    out_offset < in_offset + count)
		return -EINVAL;
	return copy_chunks(task, in, in_offset, out, out_offset,
			   min_t(size_t, count, COPY_SIZE_MAX));
}
