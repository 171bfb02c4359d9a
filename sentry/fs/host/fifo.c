/*
 * A FIFO on a volume is the host's, since the other end may be outside the sandbox. The gofer opens
 * it without waiting, and the wait for the other end is done here. The host announces nothing when
 * a FIFO is opened, so that wait has to look again from time to time.
 */
#include <sys/syscall.h>

#include "sentry/fs/host/file.h"
#include "sentry/fs/host/stream.h"
#include "sentry/fs/mount.h"
#include "sentry/fs/pipe/pipe.h"

#define FIRST_PAUSE NS_PER_MS
#define LONGEST_PAUSE (100 * NS_PER_MS)

static struct waitq guest_opened = WAITQ_INIT(guest_opened);
static uint64_t guest_opens;

struct patience {
	nanoseconds pause;
	uint64_t opens_seen;
};

/* May block. Returns 0 when it is time to look again, or -ERESTARTSYS. */
static int bide(struct task *task, struct patience *patience)
{
	int error = 0;

	if (patience->opens_seen == guest_opens)
		error = waitq_wait(task, &guest_opened, deadline_after(patience->pause));
	patience->pause = min(2 * patience->pause, LONGEST_PAUSE);
	patience->opens_seen = guest_opens;
	return error == -ETIMEDOUT ? 0 : error;
}

static bool has_had_writer(int fd)
{
	struct pollfd entry = { fd, POLLIN };

	/* An empty FIFO reads as ended only with no writer. A read that faults loses no data. */
	return syscall(SYS_read, fd, NULL, 1) != 0 || poll(&entry, 1, 0) > 0;
}

int host_fifo_open(struct task *task, struct file *file)
{
	struct patience patience = { FIRST_PAUSE, guest_opens };
	int access = file->flags & O_ACCMODE, error = 0;
	bool waits = !(file->flags & O_NONBLOCK);

	if (file->inode->fs == path_inode(mount_root())->fs ||
	    file->path.mount->flags & MOUNT_READ_ONLY)
		return fifo_open(task, file);

	scoped_host_fd struct host_fd *fd = host_request_descriptor(file->path.dentry, access);

	while (waits && is_err(fd) && ptr_err(fd) == -ENXIO && !(error = bide(task, &patience)))
		fd = host_request_descriptor(file->path.dentry, access);
	if (is_err(fd))
		return error ?: ptr_err(fd);
	guest_opens++;
	waitq_wake(&guest_opened);
	while (waits && access == O_RDONLY && !error && !has_had_writer(fd->number))
		error = bide(task, &patience);
	if (error)
		return error;

	scoped_host_stream struct host_stream *stream = host_stream_new(fd);

	if (!stream)
		return -ENOMEM;
	stream->never_blocks = true;
	host_stream_attach(file, stream);
	return 0;
}
