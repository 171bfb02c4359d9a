#include "sentry/fs/pipe/splice.h"

#include "sentry/fs/pipe/ends.h"
#include "sentry/net/protocol.h"
#include "sentry/net/socket.h"
#include "sentry/signal/signal.h"

/* The most that is carried at a time. A file's own operations may be using the bounce buffer. */
#define SPLICE_CHUNK (256UL << 10)
/* Linux's limit on any one transfer. */
#define TRANSFER_MAX align_down((size_t)INT_MAX, PAGE_SIZE)

bool splice_is_pipe(const struct file *file)
{
	return pipe_of_file(file);
}

/* A FIFO of the host's is no pipe here, but it has no end to append at either. */
static bool appends(const struct file *file)
{
	return file->flags & O_APPEND && !S_ISFIFO(file->inode->attr.mode);
}

static bool is_nonblocking(const struct file *file)
{
	return file->flags & O_NONBLOCK;
}

/* Event files and directories have no bytes to splice. */
static bool carries_bytes(const struct file *file)
{
	return (file->inode->attr.mode & S_IFMT) && !inode_is_directory(file->inode);
}

static int check_range(const struct splice_end *end, size_t size)
{
	off_t last;

	if ((ssize_t)size < 0)
		return -EINVAL;
	if (end->has_offset && (end->offset < 0 || add_overflows(end->offset, size, &last)))
		return -EINVAL;
	return 0;
}

static off_t end_offset(const struct splice_end *end)
{
	return end->has_offset ? end->offset : AT_POSITION;
}

static ssize_t end_advance(struct splice_end *end, ssize_t moved)
{
	if (moved > 0)
		end->offset += moved;
	return moved;
}

/* Returns 1 when one pipe has bytes and the other room, both at once. */
static int await_both(struct task *task, struct pipe *from, struct pipe *to, bool nonblock)
{
	for (;;) {
		int result = pipe_await_data(task, from, nonblock);
		int error = result < 0 ? result : pipe_await_room(task, to, nonblock);

		if (error || !result)
			return error;
		if (from->queue.bytes.length && !from->draining)
			return 1;
	}
}

static ssize_t copy_between_pipes(struct task *task, struct file *in, struct file *out, size_t size,
				  bool nonblock, bool moves)
{
	struct pipe *from = pipe_of_file(in), *to = pipe_of_file(out);

	if (!from || !to || from == to)
		return -EINVAL;

	ssize_t result =
		await_both(task, from, to, nonblock || is_nonblocking(in) || is_nonblocking(out));

	if (result > 0)
		result = pipe_queue_copy(&to->queue, &from->queue, size, moves);
	if (result > 0)
		pipe_announce(to, POLLIN);
	if (result > 0 && moves)
		pipe_consume(from, result);
	return result;
}

/* The bytes stay in the pipe until the file has taken them, since it may take only some. */
static ssize_t drain_chunk(struct task *task, struct pipe *pipe, struct splice_end *to, size_t size)
{
	scoped_free char *buffer = malloc(size);

	if (!buffer)
		return -ENOMEM;
	ring_peek(&pipe->queue.bytes, 0, buffer, size);
	pipe->draining = true;

	ssize_t moved = file_write_buffer(task, to->file, buffer, size, end_offset(to));

	pipe->draining = false;
	if (moved > 0)
		pipe_consume(pipe, moved);
	/* Readers have waited for this, even those that will not wait for bytes. */
	waitq_notify(&pipe->changed, POLLIN);
	return end_advance(to, moved);
}

static ssize_t pipe_to_file(struct task *task, struct pipe *pipe, struct splice_end *to,
			    size_t size, bool nonblock)
{
	ssize_t moved = pipe_await_data(task, pipe, nonblock), done = 0;

	while (moved > 0 && (size_t)done < size && pipe->queue.bytes.length) {
		size_t chunk = min(min(size - done, pipe->queue.bytes.length), SPLICE_CHUNK);

		moved = drain_chunk(task, pipe, to, chunk);
		done += max(moved, 0L);
		if ((size_t)moved != chunk)
			break;
	}
	return done ?: moved;
}

static ssize_t add_pages(struct pipe *pipe, char *buffer, size_t size, size_t first_page)
{
	struct guest_iov bytes;

	guest_iov_init_sentry(&bytes, buffer, size);

	ssize_t moved =
		pipe_queue_add(&pipe->queue, &bytes, min(size, first_page), PIPE_WRITE_SPLICED);

	if (moved > 0 && bytes.left)
		moved += max(pipe_queue_add(&pipe->queue, &bytes, bytes.left, PIPE_WRITE_SPLICED),
			     0L);
	return moved;
}

/* Of the sockets, only these take a splice's refusal to wait as their own. */
static bool is_idle_unix_stream(struct file *file)
{
	const struct socket *socket = socket_of_file(file);

	return socket && socket->family == AF_UNIX && socket->type == SOCK_STREAM &&
	       !socket->listening && !(file_poll(file) & (POLLIN | POLLERR | POLLHUP));
}

/* Bytes that were read cannot be put back, so they go in even if the room is gone by then. */
static ssize_t file_to_pipe(struct task *task, struct splice_end *from, struct pipe *pipe,
			    size_t size, bool nonblock)
{
	int error = pipe_await_room(task, pipe, nonblock);

	if (error || !size)
		return error;
	if (!carries_bytes(from->file) || splice_is_pipe(from->file))
		return -EINVAL;
	if (nonblock && is_idle_unix_stream(from->file))
		return -EAGAIN;

	/* Linux lends the pipe a file's own pages, of which the first may be partly behind us. */
	off_t start = from->has_offset ? from->offset : from->file->position;
	size_t behind = inode_is_regular(from->file->inode) ? start % PAGE_SIZE : 0;

	size = min(size, min(pipe_queue_room(&pipe->queue), (size_t)PIPE_MAX_SIZE) - behind);

	scoped_free char *buffer = malloc(size);

	if (!buffer)
		return -ENOMEM;

	ssize_t moved = file_read_buffer(task, from->file, buffer, size, end_offset(from));

	if (moved <= 0)
		return moved;
	moved = add_pages(pipe, buffer, moved, PAGE_SIZE - behind);
	pipe_announce(pipe, POLLIN);
	return end_advance(from, moved);
}

ssize_t splice_move(struct task *task, struct splice_end *from, struct splice_end *to, size_t size,
		    bool nonblock)
{
	struct pipe *source = pipe_of_file(from->file), *sink = pipe_of_file(to->file);
	struct splice_end *other = source ? to : from;

	if (!from->file->readable || !to->file->writable)
		return -EBADF;
	if (source && sink)
		return copy_between_pipes(task, from->file, to->file, size, nonblock, true);
	if ((!source && !sink) || (other->has_offset && !other->file->ops->seekable) ||
	    check_range(other, size))
		return -EINVAL;
	if (sink)
		return file_to_pipe(task, from, sink, size, nonblock || is_nonblocking(to->file));
	if (appends(to->file) || !carries_bytes(to->file))
		return -EINVAL;
	return pipe_to_file(task, source, to, size, nonblock || is_nonblocking(from->file));
}

ssize_t splice_tee(struct task *task, struct file *from, struct file *to, size_t size,
		   bool nonblock)
{
	if (!from->readable || !to->writable)
		return -EBADF;
	return copy_between_pipes(task, from, to, size, nonblock, false);
}

/* Unlike a read, this takes no notice of where packets end. */
static ssize_t pipe_to_memory(struct task *task, struct pipe *pipe, struct guest_iov *to,
			      bool nonblock)
{
	ssize_t moved = pipe_await_data(task, pipe, nonblock);

	if (moved > 0)
		moved = ring_peek_iov(&pipe->queue.bytes, 0, to,
				      min(to->left, pipe->queue.bytes.length));
	if (moved > 0)
		pipe_consume(pipe, moved);
	return moved;
}

ssize_t splice_memory(struct task *task, struct file *file, struct guest_iov *iov, bool nonblock)
{
	struct pipe *pipe = pipe_of_file(file);

	if (!iov->left)
		return 0;
	if (!pipe)
		return -EBADF;
	if (!file->writable)
		return pipe_to_memory(task, pipe, iov, nonblock);

	ssize_t result = pipe_await_room(task, pipe, nonblock);

	if (result)
		return result;
	result = pipe_queue_add(&pipe->queue, iov, min(iov->left, pipe_queue_room(&pipe->queue)),
				PIPE_WRITE_SPLICED);
	if (result > 0)
		pipe_announce(pipe, POLLIN);
	return result;
}

/* `from` has an offset, so what `to` does not take is simply read again by the next call. */
static ssize_t copy_file(struct task *task, struct splice_end *from, struct file *to, size_t size)
{
	size_t capacity = min(size, SPLICE_CHUNK);
	scoped_free char *buffer = malloc(capacity);
	ssize_t done = 0, got, moved;

	if (!buffer)
		return -ENOMEM;
	do {
		got = file_read_buffer(task, from->file, buffer, min(size - done, capacity),
				       from->offset);
		moved = got > 0 ? file_write_buffer(task, to, buffer, got, AT_POSITION) : got;
		done += max(end_advance(from, moved), 0L);
	} while (got > 0 && moved == got && (size_t)done < size && !signal_pending(task));
	return done ?: moved;
}

/* From a host file to a host socket, the bytes need not pass through the sentry. */
static ssize_t send_bytes(struct task *task, struct splice_end *from, struct file *to, size_t size)
{
	struct file *file = from->file;
	scoped_host_fd struct host_fd *source =
		file->ops->host_fd ? file->ops->host_fd(file) : NULL;
	ssize_t sent =
		source ? socket_sendfile(task, to, source, &from->offset, size) : -EOPNOTSUPP;

	return sent == -EOPNOTSUPP ? copy_file(task, from, to, size) : sent;
}

ssize_t splice_send_file(struct task *task, struct splice_end *from, struct file *to, size_t size)
{
	struct file *file = from->file;
	struct splice_end source = { file, true, from->has_offset ? from->offset : file->position };

	if (!file->readable)
		return -EBADF;
	if (from->has_offset && !file->ops->seekable && !inode_is_directory(file->inode))
		return -ESPIPE;
	if (check_range(&source, size))
		return -EINVAL;
	if (!to || !to->writable)
		return -EBADF;
	size = min(size, TRANSFER_MAX);
	if (splice_is_pipe(to))
		return file_to_pipe(task, from, pipe_of_file(to), size, is_nonblocking(to));
	if (appends(to) || !(file->ops->seekable || inode_is_directory(file->inode)))
		return -EINVAL;
	if (!size)
		return 0;
	if (!carries_bytes(file) || !carries_bytes(to))
		return -EINVAL;

	ssize_t moved = send_bytes(task, &source, to, size);

	if (moved > 0 && !from->has_offset)
		file->position = source.offset;
	return end_advance(from, moved);
}
