/*
 * Others on the host may share a stream's flags, so a blocking one stays blocking. The sentry calls
 * it only when it is ready, and otherwise waits in its own way, which a signal can end.
 */
#include "sentry/fs/host/stream.h"

#include <signal.h>
#include <sys/ioctl.h>

#include "base/alloc.h"
#include "base/lock.h"
#include "sentry/fs/host/transfer.h"
#include "sentry/signal/signal.h"

#define STREAM_EVENTS (POLLIN | POLLOUT | POLLPRI | POLLRDNORM | POLLWRNORM)

static void stream_ready(struct poll_watch *watch, unsigned events)
{
	waitq_notify(&container_of(watch, struct host_stream, watch)->changed, events);
}

struct host_stream *host_stream_new(struct host_fd *fd)
{
	struct host_stream *stream = new_object(struct host_stream);

	if (!stream)
		return NULL;
	ref_init(&stream->ref);
	stream->fd = host_fd_get(fd);
	stream->watch = (struct poll_watch){ fd->number, stream_ready };
	waitq_init(&stream->changed);
	mutex_init(&stream->reading);
	mutex_init(&stream->writing);
	return stream;
}

void host_stream_put(struct host_stream *stream)
{
	if (!ref_put(&stream->ref))
		return;
	if (stream->watched)
		poller_remove(&stream->watch);
	host_fd_put(stream->fd);
	free(stream);
}

static unsigned ask_host(const struct host_stream *stream)
{
	struct pollfd entry = { stream->fd->number, STREAM_EVENTS };

	poll(&entry, 1, 0);
	return entry.revents;
}

static unsigned stream_poll(struct file *file)
{
	const struct host_stream *stream = file->private;

	/* Nothing would ever end a wait. */
	return ask_host(stream) | (stream->unwatchable ? POLLERR : 0);
}

/* Not watched before it has to be: the poller would wake whenever the other end did anything. */
static struct waitq *stream_poll_queue(struct file *file)
{
	struct host_stream *stream = file->private;

	if (!stream->watched) {
		int error = poller_add(&stream->watch, STREAM_EVENTS | EPOLLET);

		stream->watched = !error;
		/* A file that the host cannot watch at all is always ready. */
		stream->unwatchable = error && error != -EPERM;
	}
	return &stream->changed;
}

static bool is_ready(struct file *file, unsigned event)
{
	return ask_host(file->private) & (event | POLLERR | POLLHUP);
}

/* May block. The lock was dropped since the last attempt, so this looks once more first. */
static int await_ready(struct task *task, struct file *file, unsigned event, bool nonblock)
{
	if (nonblock)
		return -EAGAIN;

	const struct host_stream *stream = file->private;
	struct waitq *queue = stream_poll_queue(file);

	if (stream->unwatchable)
		return -ENOMEM;
	return is_ready(file, event)
		       ? 0
		       : waitq_wait_for(task, queue, event | POLLERR | POLLHUP, NO_DEADLINE);
}

static ssize_t read_if_ready(struct task *task, struct file *file, struct guest_iov *to)
{
	struct host_stream *stream = file->private;
	ssize_t result = mutex_lock(task, &stream->reading);

	if (result)
		return result;
	result = stream->never_blocks || is_ready(file, POLLIN)
			 ? host_transfer_in_once(stream->fd->number, to, BOUNCE_SIZE, AT_POSITION)
			 : -EAGAIN;
	mutex_unlock(&stream->reading);
	return result;
}

static ssize_t stream_read(struct task *task, struct file *file, struct file_io *io)
{
	while (io->iov->left) {
		ssize_t result = read_if_ready(task, file, io->iov);

		if (result != -EAGAIN)
			return result;
		result = await_ready(task, file, POLLIN, io->nonblock);
		if (result)
			return result;
	}
	return 0;
}

static ssize_t write_if_ready(struct task *task, struct file *file, struct guest_iov *from)
{
	struct host_stream *stream = file->private;
	int fd = stream->fd->number;
	ssize_t result;

	if (!stream->lacks_nowait) {
		result = host_transfer_out_once(fd, from, BOUNCE_SIZE, AT_POSITION, RWF_NOWAIT);
		if (result != -EOPNOTSUPP)
			return result;
		stream->lacks_nowait = true;
	}
	result = mutex_lock(task, &stream->writing);
	if (result)
		return result;
	/* Being ready promises room for this much and no more. */
	result = is_ready(file, POLLOUT)
			 ? host_transfer_out_once(fd, from, PIPE_BUF, AT_POSITION, 0)
			 : -EAGAIN;
	mutex_unlock(&stream->writing);
	return result;
}

static ssize_t stream_write(struct task *task, struct file *file, struct file_io *io)
{
	ssize_t total = 0;

	while (io->iov->left) {
		ssize_t result = write_if_ready(task, file, io->iov);

		if (result == -EAGAIN)
			result = await_ready(task, file, POLLOUT, io->nonblock);
		if (result == -EPIPE)
			signal_send_self(task, SIGPIPE);
		if (result < 0)
			return total ?: result;
		total += result;
	}
	return total;
}

static long stream_ioctl(struct task *task, struct file *file, unsigned request,
			 guest_addr argument)
{
	struct host_stream *stream = file->private;
	int count;

	if (request != FIONREAD)
		return -ENOTTY;
	if (ioctl(stream->fd->number, FIONREAD, &count) < 0)
		return -errno;
	return put_guest(task, argument, &count);
}

static void stream_release(struct file *file)
{
	host_stream_put(file->private);
}

static const struct file_ops stream_ops = {
	.read = stream_read,
	.write = stream_write,
	.ioctl = stream_ioctl,
	.poll = stream_poll,
	.poll_queue = stream_poll_queue,
	.release = stream_release,
};

void host_stream_attach(struct file *file, struct host_stream *stream)
{
	ref_get(&stream->ref);
	file->private = stream;
	file->ops = &stream_ops;
}
