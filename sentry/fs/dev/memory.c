/* /dev/null, /dev/zero, /dev/full, /dev/random and /dev/urandom. */
#include <linux/random.h>
#include <string.h>
#include <sys/random.h>

#include "sentry/fs/dev/dev.h"
#include "sentry/fs/device.h"
#include "sentry/signal/signal.h"

/* What Linux reports once its generator is seeded, as the host's is. */
#define ENTROPY_BITS 256

static ssize_t read_nothing(struct task *task, struct file *file, struct file_io *io)
{
	return 0;
}

static ssize_t write_away(struct task *task, struct file *file, struct file_io *io)
{
	size_t size = io->iov->left;

	guest_iov_advance(io->iov, size);
	return size;
}

static ssize_t write_no_space(struct task *task, struct file *file, struct file_io *io)
{
	return -ENOSPC;
}

/* Runs `step` over a whole transfer, a buffer at a time, and lets other tasks run in between. */
static ssize_t in_steps(struct task *task, struct guest_iov *iov,
			ssize_t (*step)(struct guest_iov *iov, void *buffer, size_t size))
{
	void *buffer = bounce_buffer();
	ssize_t done = 0;

	while (iov->left) {
		size_t size = min(iov->left, BOUNCE_SIZE);
		ssize_t moved = step(iov, buffer, size);

		if (moved < 0)
			return done ?: moved;
		done += moved;
		if ((size_t)moved < size || !iov->left || signal_pending(task))
			break;
		kernel_unlock();
		kernel_lock();
	}
	return done;
}

static ssize_t give_zeros(struct guest_iov *to, void *buffer, size_t size)
{
	memset(buffer, 0, size);
	return guest_iov_write(to, buffer, size);
}

static ssize_t give_random(struct guest_iov *to, void *buffer, size_t size)
{
	ssize_t made = unlocked_host_call(getrandom(buffer, size, 0));

	return made < 0 ? made : guest_iov_write(to, buffer, made);
}

static ssize_t read_zeros(struct task *task, struct file *file, struct file_io *io)
{
	return in_steps(task, io->iov, give_zeros);
}

static ssize_t read_random(struct task *task, struct file *file, struct file_io *io)
{
	return in_steps(task, io->iov, give_random);
}

/* Linux credits no entropy to these bytes, and the host's generator does not need them. */
static ssize_t write_random(struct task *task, struct file *file, struct file_io *io)
{
	return in_steps(task, io->iov, guest_iov_read);
}

static long random_ioctl(struct task *task, struct file *file, unsigned request,
			 guest_addr argument)
{
	int bits = ENTROPY_BITS;

	switch (request) {
	case RNDGETENTCNT:
		return put_guest(task, argument, &bits);
	case RNDADDTOENTCNT:
	case RNDADDENTROPY:
	case RNDZAPENTCNT:
	case RNDCLEARPOOL:
	case RNDRESEEDCRNG:
		return -EPERM;
	default:
		return -EINVAL;
	}
}

static unsigned random_poll(struct file *file)
{
	return POLLIN | POLLRDNORM;
}

static off_t seek_to_start(struct task *task, struct file *file, off_t offset, int whence)
{
	return 0;
}

/* No host file means anonymous memory. */
static struct host_fd *map_zeros(struct task *task, struct file *file, bool shared)
{
	return NULL;
}

#define MEMORY_DEVICE(name, minor, ...)                                                          \
	static const struct file_ops name##_ops = { .seekable = true,                            \
						    .seek = seek_to_start,                       \
						    __VA_ARGS__ };                               \
	static const struct char_device name##_device = { MEMORY_MAJOR, minor, 1, &name##_ops }; \
	CHAR_DEVICE(name##_device)

MEMORY_DEVICE(null, NULL_MINOR, .read = read_nothing, .write = write_away);
MEMORY_DEVICE(zero, ZERO_MINOR, .read = read_zeros, .write = write_away, .map = map_zeros);
MEMORY_DEVICE(full, FULL_MINOR, .read = read_zeros, .write = write_no_space);
MEMORY_DEVICE(random, RANDOM_MINOR, .read = read_random, .write = write_random,
	      .ioctl = random_ioctl, .poll = random_poll);
MEMORY_DEVICE(urandom, URANDOM_MINOR, .read = read_random, .write = write_random,
	      .ioctl = random_ioctl);
