/* epoll and eventfd. */
#include "sentry/fs/poll/epoll.h"

#include <sys/eventfd.h>

#include "sentry/fs/fd_table.h"
#include "sentry/fs/poll/eventfd.h"
#include "sentry/fs/poll/poll.h"
#include "sentry/signal/signal.h"
#include "sentry/time/time.h"
#include "syscalls/table.h"

#define EPOLL_EVENTS_MAX (int)(INT_MAX / sizeof(struct epoll_event))

static long sys_epoll_create1(struct task *task, int flags)
{
	if (flags & ~EPOLL_CLOEXEC)
		return -EINVAL;
	return fd_install(task, epoll_new(), flags);
}
SYSCALL(epoll_create1, HEX);

static long sys_epoll_create(struct task *task, int size)
{
	return size > 0 ? sys_epoll_create1(task, 0) : -EINVAL;
}
SYSCALL(epoll_create, INT);

static long sys_epoll_ctl(struct task *task, int epoll_fd, int operation, int fd, guest_addr from)
{
	scoped_file struct file *file = fd_get(task->files, epoll_fd);
	scoped_file struct file *target = fd_get(task->files, fd);
	struct epoll_event event = { 0 };

	if (operation != EPOLL_CTL_DEL && get_guest(task, &event, from))
		return -EFAULT;
	if (!file || !target)
		return -EBADF;

	int error = epoll_control(file, operation, target, fd, event);

	if (!error)
		epoll_shortcut_learn(task, epoll_fd, fd);
	return error;
}
SYSCALL(epoll_ctl, FD, INT, FD, PTR);

static long collect(struct task *task, int fd, guest_addr to, int capacity, nanoseconds deadline)
{
	scoped_file struct file *file = fd_get(task->files, fd);
	struct guest_iov range;

	if (!file)
		return -EBADF;
	if (capacity <= 0 || capacity > EPOLL_EVENTS_MAX)
		return -EINVAL;
	/* An array outside user space is refused even if no event comes. */
	return guest_iov_init(&range, task, to, capacity * sizeof(struct epoll_event))
		       ?: epoll_collect(task, file, to, capacity, deadline);
}

static long collect_masked(struct task *task, int fd, guest_addr to, int capacity,
			   nanoseconds deadline, guest_addr mask, size_t mask_size)
{
	long result = signal_borrow_mask(task, mask, mask_size);

	if (result)
		return result;
	result = collect(task, fd, to, capacity, deadline);
	signal_return_mask(task, result == -EINTR);
	return result;
}

static long sys_epoll_wait(struct task *task, int fd, guest_addr to, int capacity, int timeout)
{
	return collect(task, fd, to, capacity, deadline_from_milliseconds(timeout));
}
SYSCALL(epoll_wait, FD, PTR, INT, INT);

static long sys_epoll_pwait(struct task *task, int fd, guest_addr to, int capacity, int timeout,
			    guest_addr mask, size_t mask_size)
{
	return collect_masked(task, fd, to, capacity, deadline_from_milliseconds(timeout), mask,
			      mask_size);
}
SYSCALL(epoll_pwait, FD, PTR, INT, INT, PTR, SIZE);

static long sys_epoll_pwait2(struct task *task, int fd, guest_addr to, int capacity,
			     guest_addr time, guest_addr mask, size_t mask_size)
{
	nanoseconds timeout = NO_DEADLINE;
	int error = time ? time_get_timespec(task, &timeout, time) : 0;

	if (error)
		return error;
	return collect_masked(task, fd, to, capacity, timeout ? deadline_after(timeout) : 0, mask,
			      mask_size);
}
SYSCALL(epoll_pwait2, FD, PTR, INT, PTR, PTR, SIZE);

static long sys_eventfd2(struct task *task, unsigned count, int flags)
{
	if (flags & ~(EFD_CLOEXEC | EFD_NONBLOCK | EFD_SEMAPHORE))
		return -EINVAL;
	return fd_install(task, eventfd_new(count, flags), flags & EFD_CLOEXEC);
}
SYSCALL(eventfd2, UINT, HEX);

static long sys_eventfd(struct task *task, unsigned count)
{
	return sys_eventfd2(task, count, 0);
}
SYSCALL(eventfd, UINT);
