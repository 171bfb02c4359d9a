/* POSIX message queues. */
#include "sentry/ipc/mqueue.h"
#include "sentry/fs/fd_table.h"
#include "sentry/signal/signal.h"
#include "sentry/time/time.h"
#include "syscalls/table.h"

static long sys_mq_open(struct task *task, guest_addr name_address, int flags, mode_t mode,
			guest_addr attributes_address)
{
	PATH_BUFFER(name);
	struct mq_attr attributes;
	int error = attributes_address ? get_guest(task, &attributes, attributes_address) : 0;
	int fd = error ?: path_from_guest(task, name, name_address) ?: fd_reserve(task, 0);

	if (fd < 0)
		return fd;

	struct file *file =
		mqueue_open(task, name, flags, mode, attributes_address ? &attributes : NULL);

	if (is_err(file)) {
		fd_unreserve(task->files, fd);
		return ptr_err(file);
	}
	fd_fill(task->files, fd, file, true);
	return fd;
}
SYSCALL(mq_open, STRING, OPEN_FLAGS, MODE, PTR);

static long sys_mq_unlink(struct task *task, guest_addr name_address)
{
	PATH_BUFFER(name);

	return path_from_guest(task, name, name_address) ?: mqueue_unlink(task, name);
}
SYSCALL(mq_unlink, STRING);

static long sys_mq_timedsend(struct task *task, int fd, guest_addr message, size_t size,
			     unsigned priority, guest_addr until)
{
	scoped_file struct file *file = fd_get(task->files, fd);
	nanoseconds deadline;
	int error = time_get_deadline(task, &deadline, CLOCK_REALTIME, until);

	if (error || priority >= MQ_PRIO_MAX)
		return error ?: -EINVAL;
	return mqueue_is(file) ? mqueue_send(task, file, message, size, priority, deadline)
			       : -EBADF;
}
SYSCALL(mq_timedsend, FD, BYTES_IN, SIZE, UINT, PTR);

static long sys_mq_timedreceive(struct task *task, int fd, guest_addr message, size_t size,
				guest_addr priority, guest_addr until)
{
	scoped_file struct file *file = fd_get(task->files, fd);
	nanoseconds deadline;
	int error = time_get_deadline(task, &deadline, CLOCK_REALTIME, until);

	if (error)
		return error;
	return mqueue_is(file) ? mqueue_receive(task, file, message, size, priority, deadline)
			       : -EBADF;
}
SYSCALL(mq_timedreceive, FD, BYTES_OUT, SIZE, PTR, PTR);

static bool is_valid_notification(const struct sigevent *event)
{
	if (event->sigev_notify == SIGEV_SIGNAL)
		return !event->sigev_signo || signal_is_valid(event->sigev_signo);
	return event->sigev_notify == SIGEV_NONE || event->sigev_notify == SIGEV_THREAD;
}

static long sys_mq_notify(struct task *task, int fd, guest_addr event_address)
{
	scoped_file struct file *file = fd_get(task->files, fd);
	struct sigevent event;

	if (event_address && get_guest(task, &event, event_address))
		return -EFAULT;
	if (event_address && !is_valid_notification(&event))
		return -EINVAL;
	return mqueue_is(file) ? mqueue_notify(task, file, event_address ? &event : NULL) : -EBADF;
}
SYSCALL(mq_notify, FD, PTR);

static long sys_mq_getsetattr(struct task *task, int fd, guest_addr new_address,
			      guest_addr old_address)
{
	scoped_file struct file *file = fd_get(task->files, fd);
	struct mq_attr wanted = { 0 };

	if (new_address && get_guest(task, &wanted, new_address))
		return -EFAULT;
	if (wanted.mq_flags & ~O_NONBLOCK)
		return -EINVAL;
	if (!mqueue_is(file))
		return -EBADF;

	struct mq_attr old = mqueue_attributes(file);

	if (new_address)
		file->flags = (file->flags & ~O_NONBLOCK) | wanted.mq_flags;
	return old_address ? put_guest(task, old_address, &old) : 0;
}
SYSCALL(mq_getsetattr, FD, PTR, PTR);
