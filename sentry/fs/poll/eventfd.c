#include "sentry/fs/poll/eventfd.h"

#include <sys/eventfd.h>

#include "base/alloc.h"

/* A write stops one short of this. Only eventfd_signal() can reach it, and it means overflow. */
#define COUNT_OVERFLOW UINT64_MAX

struct event_counter {
	uint64_t count;
	uint64_t id;
	bool semaphore;
	struct waitq changed;
};

static int await_change(struct task *task, struct event_counter *counter, unsigned event,
			bool nonblock)
{
	return nonblock ? -EAGAIN : waitq_wait_for(task, &counter->changed, event, NO_DEADLINE);
}

static ssize_t counter_read(struct task *task, struct file *file, struct file_io *io)
{
	struct event_counter *counter = file->private;
	uint64_t value;

	if (io->iov->left < sizeof(value))
		return -EINVAL;
	while (!counter->count) {
		int error = await_change(task, counter, POLLIN, io->nonblock);

		if (error)
			return error;
	}
	value = counter->semaphore ? 1 : counter->count;
	counter->count -= value;
	waitq_notify(&counter->changed, POLLOUT);
	if (guest_iov_write(io->iov, &value, sizeof(value)) != sizeof(value))
		return -EFAULT;
	return sizeof(value);
}

static ssize_t counter_write(struct task *task, struct file *file, struct file_io *io)
{
	struct event_counter *counter = file->private;
	uint64_t value;

	if (io->iov->left != sizeof(value))
		return -EINVAL;
	if (guest_iov_read(io->iov, &value, sizeof(value)) != sizeof(value))
		return -EFAULT;
	if (value == COUNT_OVERFLOW)
		return -EINVAL;
	while (COUNT_OVERFLOW - counter->count <= value) {
		int error = await_change(task, counter, POLLOUT, io->nonblock);

		if (error)
			return error;
	}
	counter->count += value;
	waitq_notify(&counter->changed, POLLIN);
	return sizeof(value);
}

static unsigned counter_poll(struct file *file)
{
	const struct event_counter *counter = file->private;

	return (counter->count ? POLLIN : 0) | (counter->count < COUNT_OVERFLOW - 1 ? POLLOUT : 0) |
	       (counter->count == COUNT_OVERFLOW ? POLLERR : 0);
}

static struct waitq *counter_poll_queue(struct file *file)
{
	return &((struct event_counter *)file->private)->changed;
}

static void counter_describe(struct file *file, struct text *text)
{
	const struct event_counter *counter = file->private;

	text_printf(text, "eventfd-count: %16lx\neventfd-id: %lu\neventfd-semaphore: %d\n",
		    counter->count, counter->id, counter->semaphore);
}

static void counter_release(struct file *file)
{
	free(file->private);
}

static const struct file_ops eventfd_ops = {
	.read = counter_read,
	.write = counter_write,
	.seek = file_seek_nowhere,
	.describe = counter_describe,
	.poll = counter_poll,
	.poll_queue = counter_poll_queue,
	.release = counter_release,
};

struct file *eventfd_new(unsigned count, int flags)
{
	static uint64_t next_id;
	struct event_counter *counter = new_object(struct event_counter);

	if (!counter)
		return err_ptr(-ENOMEM);
	counter->count = count;
	counter->id = next_id++;
	counter->semaphore = flags & EFD_SEMAPHORE;
	waitq_init(&counter->changed);

	struct file *file = file_new_anonymous("[eventfd]", &eventfd_ops, counter,
					       O_RDWR | (flags & EFD_NONBLOCK));

	if (is_err(file))
		free(counter);
	return file;
}

bool eventfd_is(const struct file *file)
{
	return file->ops == &eventfd_ops;
}

void eventfd_signal(struct file *file)
{
	struct event_counter *counter = file->private;

	if (counter->count < COUNT_OVERFLOW)
		counter->count++;
	waitq_notify(&counter->changed, POLLIN);
}
