#include <sys/ioctl.h>

#include "base/alloc.h"
#include "sentry/fs/mount.h"
#include "sentry/fs/pipe/ends.h"
#include "sentry/signal/signal.h"

#define PIPE_DEFAULT_PAGES 16
#define PIPE_SMALL_PAGES 2
#define PIPE_SIZE_LIMIT (1U << 31)

static const struct file_ops pipe_ops;

/* The capacity of every pipe together. */
static size_t pages_granted;

static int pipe_set_capacity(struct pipe *pipe, size_t pages)
{
	if (pages_granted - pipe->queue.capacity + pages > PIPE_PAGES_HARD_LIMIT)
		return -ENOMEM;
	pages_granted += pages - pipe->queue.capacity;
	pipe->queue.capacity = pages;
	return 0;
}

static bool may_take_pages(const struct task *task, size_t pages)
{
	return pages_granted + pages <= PIPE_PAGES_SOFT_LIMIT ||
	       task_capable(task, CAP_SYS_RESOURCE) || task_capable(task, CAP_SYS_ADMIN);
}

static struct pipe *pipe_new(const struct task *task)
{
	scoped_free struct pipe *pipe = new_object(struct pipe);
	bool roomy = may_take_pages(task, PIPE_DEFAULT_PAGES);

	if (!pipe || pipe_set_capacity(pipe, roomy ? PIPE_DEFAULT_PAGES : PIPE_SMALL_PAGES))
		return NULL;
	waitq_init(&pipe->changed);
	waitq_init(&pipe->read_end);
	waitq_init(&pipe->write_end);
	return take(pipe);
}

static void pipe_free(struct inode *inode)
{
	struct pipe *pipe = take(inode->pipe);

	pages_granted -= pipe->queue.capacity;
	pipe_queue_release(&pipe->queue);
	free(pipe);
}

struct pipe *pipe_of_file(const struct file *file)
{
	return file->ops == &pipe_ops ? file->inode->pipe : NULL;
}

static bool is_fifo(const struct file *file)
{
	return file->path.mount != mount_of_unnamed();
}

int pipe_await_data(struct task *task, struct pipe *pipe, bool nonblock)
{
	while (pipe->draining || !pipe->queue.bytes.length) {
		if (!pipe->draining && !pipe->writers)
			return 0;
		if (!pipe->draining && nonblock)
			return -EAGAIN;

		int error = waitq_wait_for(task, &pipe->changed, POLLIN, NO_DEADLINE);

		if (error)
			return error;
	}
	return 1;
}

int pipe_await_room(struct task *task, struct pipe *pipe, bool nonblock)
{
	while (pipe->readers) {
		if (pipe_queue_room(&pipe->queue))
			return 0;
		if (nonblock)
			return -EAGAIN;

		int error = waitq_wait_for(task, &pipe->changed, POLLOUT, NO_DEADLINE);

		if (error)
			return error;
	}
	signal_send_self(task, SIGPIPE);
	return -EPIPE;
}

void pipe_announce(struct pipe *pipe, unsigned events)
{
	waitq_notify(&pipe->changed, events);
	if (events != POLLOUT)
		waitq_notify(&pipe->read_end, events);
	if (events != POLLIN)
		waitq_notify(&pipe->write_end, events);
}

/* An edge-triggered writer hears of room only when there was none. */
static void announce_room(struct pipe *pipe, size_t room_before)
{
	if (!room_before && pipe_queue_room(&pipe->queue))
		pipe_announce(pipe, POLLOUT);
}

void pipe_consume(struct pipe *pipe, size_t size)
{
	size_t room = pipe_queue_room(&pipe->queue);

	pipe_queue_consume(&pipe->queue, size);
	announce_room(pipe, room);
}

ssize_t pipe_read(struct task *task, struct pipe *pipe, struct guest_iov *to, bool nonblock)
{
	ssize_t result = to->left ? pipe_await_data(task, pipe, nonblock) : 0;

	if (result <= 0)
		return result;

	size_t room = pipe_queue_room(&pipe->queue);

	result = pipe_queue_read(&pipe->queue, to);
	announce_room(pipe, room);
	return result;
}

static ssize_t pipe_file_read(struct task *task, struct file *file, struct file_io *io)
{
	return pipe_read(task, file->inode->pipe, io->iov, io->nonblock);
}

static ssize_t write_new_pages(struct task *task, struct file *file, struct file_io *io)
{
	struct pipe *pipe = file->inode->pipe;
	int error = pipe_await_room(task, pipe, io->nonblock);

	if (error)
		return error;
	return pipe_queue_add(&pipe->queue, io->iov,
			      min(io->iov->left, pipe_queue_room(&pipe->queue)),
			      file->flags & O_DIRECT ? PIPE_WRITE_PACKETS : PIPE_WRITE_STREAM);
}

static ssize_t pipe_file_write(struct task *task, struct file *file, struct file_io *io)
{
	struct pipe *pipe = file->inode->pipe;
	ssize_t moved = pipe->readers ? pipe_queue_top_up(&pipe->queue, io->iov) : 0, done = 0;

	while (moved >= 0) {
		done += moved;
		if (moved)
			pipe_announce(pipe, POLLIN);
		if (!io->iov->left)
			break;
		moved = write_new_pages(task, file, io);
	}
	/* Only a FIFO, which has a name, keeps its times. */
	if (done && is_fifo(file) && file->inode->fs->type->in_memory)
		inode_touch(file->inode);
	/* Linux reports a short write, not the error, once any byte has moved. */
	return done || moved >= 0 ? done : moved;
}

static long pipe_ioctl(struct task *task, struct file *file, unsigned request, guest_addr argument)
{
	int queued = file->inode->pipe->queue.bytes.length;

	return request == FIONREAD ? put_guest(task, argument, &queued) : -ENOTTY;
}

static long pipe_resize(struct task *task, struct pipe *pipe, unsigned size)
{
	size_t pages = 1, capacity = pipe->queue.capacity, room = pipe_queue_room(&pipe->queue);

	if (size > PIPE_SIZE_LIMIT)
		return -EINVAL;
	while (pages * PAGE_SIZE < size)
		pages *= 2;
	if (pages > capacity && size > PIPE_MAX_SIZE && !task_capable(task, CAP_SYS_RESOURCE))
		return -EPERM;
	if (pages > capacity && !may_take_pages(task, pages - capacity))
		return -EPERM;
	if (pages < pipe_queue_pages(&pipe->queue))
		return -EBUSY;

	int error = pipe_set_capacity(pipe, pages);

	announce_room(pipe, room);
	return error ?: (long)(pages * PAGE_SIZE);
}

static long pipe_fcntl(struct task *task, struct file *file, int command, uint64_t argument)
{
	struct pipe *pipe = file->inode->pipe;

	switch (command) {
	case F_GETPIPE_SZ:
		return pipe->queue.capacity * PAGE_SIZE;
	case F_SETPIPE_SZ:
		return pipe_resize(task, pipe, argument);
	default:
		return -EINVAL;
	}
}

static unsigned pipe_poll(struct file *file)
{
	const struct pipe *pipe = file->inode->pipe;
	unsigned events = 0;

	if (file->readable && pipe->queue.bytes.length)
		events |= POLLIN | POLLRDNORM;
	if (file->readable && !pipe->writers && pipe->write_opens != (uintptr_t)file->private)
		events |= POLLHUP;
	if (file->writable && pipe_queue_room(&pipe->queue))
		events |= POLLOUT | POLLWRNORM;
	if (file->writable && !pipe->readers)
		events |= POLLERR;
	return events;
}

static struct waitq *pipe_poll_queue(struct file *file)
{
	struct pipe *pipe = file->inode->pipe;

	if (file->readable && file->writable)
		return &pipe->changed;
	return file->readable ? &pipe->read_end : &pipe->write_end;
}

/*
 * A FIFO's reader that finds no writer sees no hang-up until one has come and gone, so its
 * `private` keeps the number of writers that there had been.
 */
static void pipe_join(struct file *file)
{
	struct pipe *pipe = file->inode->pipe;
	bool first = (file->readable && !pipe->readers) || (file->writable && !pipe->writers);

	file->private =
		(void *)(uintptr_t)(is_fifo(file) && !pipe->writers ? pipe->write_opens : 0);
	pipe->readers += file->readable;
	pipe->read_opens += file->readable;
	pipe->writers += file->writable;
	pipe->write_opens += file->writable;
	if (first)
		pipe_announce(pipe, POLLHUP);
}

static void pipe_leave(struct file *file)
{
	struct pipe *pipe = file->inode->pipe;

	pipe->readers -= file->readable;
	pipe->writers -= file->writable;
	if (!pipe->readers && !pipe->writers)
		pipe_free(file->inode);
	else if (!pipe->readers || !pipe->writers)
		pipe_announce(pipe, WAIT_ANY_EVENT);
}

static const struct file_ops pipe_ops = {
	.read = pipe_file_read,
	.write = pipe_file_write,
	.ioctl = pipe_ioctl,
	.fcntl = pipe_fcntl,
	.poll = pipe_poll,
	.poll_queue = pipe_poll_queue,
	.release = pipe_leave,
};

static struct file *pipe_open_end(struct inode *inode, int flags)
{
	struct file *file = file_new_unnamed(inode, NULL, &pipe_ops, NULL, flags);

	if (!is_err(file))
		pipe_join(file);
	return file;
}

int pipe_create(struct task *task, int flags, struct file *ends[2])
{
	scoped_inode struct inode *inode = inode_new_pseudo(task, S_IFIFO | 0600);

	if (!inode)
		return -ENFILE;
	inode->pipe = pipe_new(task);
	if (!inode->pipe)
		return -ENFILE;
	ends[0] = pipe_open_end(inode, O_RDONLY | (flags & O_NONBLOCK));
	if (is_err(ends[0])) {
		pipe_free(inode);
		return ptr_err(ends[0]);
	}
	ends[1] = pipe_open_end(inode, O_WRONLY | flags);
	if (is_err(ends[1])) {
		file_put(ends[0]);
		return ptr_err(ends[1]);
	}
	return 0;
}

/* It waits for an open, not for an open file: the other end may be gone again by then. */
static int await_partner(struct task *task, struct pipe *pipe, const uint64_t *opens)
{
	uint64_t before = *opens;
	int error = 0;

	while (*opens == before && !error)
		error = waitq_wait(task, &pipe->changed, NO_DEADLINE);
	return *opens == before ? error : 0;
}

int fifo_open(struct task *task, struct file *file)
{
	struct inode *inode = file->inode;
	/* A pipe that is opened again through /proc never waits for its other end. */
	bool named = is_fifo(file), nonblock = file->flags & O_NONBLOCK;
	int error = 0;

	if (!file->readable && !file->writable)
		return -EINVAL;
	if (named && nonblock && !file->readable && !(inode->pipe && inode->pipe->readers))
		return -ENXIO;
	if (!inode->pipe)
		inode->pipe = pipe_new(task);
	if (!inode->pipe)
		return -ENOMEM;

	struct pipe *pipe = inode->pipe;

	pipe_join(file);
	if (named && !nonblock && (!pipe->readers || !pipe->writers))
		error = await_partner(task, pipe,
				      file->readable ? &pipe->write_opens : &pipe->read_opens);
	if (error)
		pipe_leave(file);
	else
		file->ops = &pipe_ops;
	return error;
}
