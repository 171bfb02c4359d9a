/* Interval timers, POSIX timers and timerfd. */
#include <sys/timerfd.h>

#include "sentry/fs/fd_table.h"
#include "sentry/time/time.h"
#include "sentry/time/timerfd.h"
#include "sentry/time/timers.h"
#include "syscalls/table.h"

static int put_interval(struct task *task, guest_addr to, struct countdown_setting setting)
{
	struct itimerval value = { ns_to_timeval(setting.period), ns_to_timeval(setting.value) };

	return put_guest(task, to, &value);
}

static long sys_getitimer(struct task *task, int which, guest_addr to)
{
	struct countdown_setting setting;

	return interval_timer_get(task->process, which, &setting)
		       ?: put_interval(task, to, setting);
}
SYSCALL(getitimer, INT, PTR);

static long sys_setitimer(struct task *task, int which, guest_addr from, guest_addr old_to)
{
	struct itimerval value = { 0 };

	if (from && get_guest(task, &value, from))
		return -EFAULT;
	if (!timeval_is_valid(value.it_value) || !timeval_is_valid(value.it_interval))
		return -EINVAL;

	struct countdown_setting old,
		setting = { ns_from_timeval(value.it_value), ns_from_timeval(value.it_interval) };
	int error = interval_timer_get(task->process, which, &old)
			    ?: interval_timer_set(task->process, which, setting);

	return error || !old_to ? error : put_interval(task, old_to, old);
}
SYSCALL(setitimer, INT, PTR, PTR);

static long sys_alarm(struct task *task, unsigned seconds)
{
	struct countdown_setting old, setting = { seconds * NS_PER_SECOND };
	int error = interval_timer_get(task->process, ITIMER_REAL, &old)
			    ?: interval_timer_set(task->process, ITIMER_REAL, setting);

	if (error || !old.value)
		return error;
	/* To the nearest second, but a pending alarm is never reported as none. */
	return max((old.value - NS_PER_SECOND / 2) / NS_PER_SECOND + 1, 1L);
}
SYSCALL(alarm, UINT);

static long sys_timer_create(struct task *task, clockid_t clock, guest_addr event_from,
			     guest_addr id_to)
{
	struct sigevent event;

	if (event_from && get_guest(task, &event, event_from))
		return -EFAULT;

	int id = posix_timer_create(task, clock, event_from ? &event : NULL);

	if (id < 0)
		return id;

	int error = put_guest(task, id_to, &id);

	if (error)
		posix_timer_delete(posix_timer_find(task->process, id));
	return error;
}
SYSCALL(timer_create, INT, PTR, PTR);

static long sys_timer_delete(struct task *task, int id)
{
	struct signal_timer *timer = posix_timer_find(task->process, id);

	if (!timer)
		return -EINVAL;
	posix_timer_delete(timer);
	return 0;
}
SYSCALL(timer_delete, INT);

static long sys_timer_settime(struct task *task, int id, int flags, guest_addr from,
			      guest_addr old_to)
{
	struct signal_timer *timer = posix_timer_find(task->process, id);
	struct countdown_setting setting;
	int error = from ? countdown_setting_import(task, &setting, from) : -EINVAL;

	if (error || !timer)
		return error ?: -EINVAL;

	struct countdown_setting old = posix_timer_get(timer);

	error = posix_timer_set(timer, setting, flags & TIMER_ABSTIME);
	return error || !old_to ? error : countdown_setting_export(task, old_to, old);
}
SYSCALL(timer_settime, INT, HEX, PTR, PTR);

static long sys_timer_gettime(struct task *task, int id, guest_addr to)
{
	struct signal_timer *timer = posix_timer_find(task->process, id);

	return timer ? countdown_setting_export(task, to, posix_timer_get(timer)) : -EINVAL;
}
SYSCALL(timer_gettime, INT, PTR);

static long sys_timer_getoverrun(struct task *task, int id)
{
	struct signal_timer *timer = posix_timer_find(task->process, id);

	return timer ? posix_timer_overrun(timer) : -EINVAL;
}
SYSCALL(timer_getoverrun, INT);

static long sys_timerfd_create(struct task *task, clockid_t clock, int flags)
{
	if (flags & ~(TFD_CLOEXEC | TFD_NONBLOCK))
		return -EINVAL;
	return fd_install(task, timer_file_create(clock, flags & TFD_NONBLOCK),
			  flags & TFD_CLOEXEC);
}
SYSCALL(timerfd_create, INT, HEX);

static long sys_timerfd_settime(struct task *task, int fd, int flags, guest_addr from,
				guest_addr old_to)
{
	scoped_file struct file *file = fd_get(task->files, fd);
	struct countdown_setting setting, old;
	int error = countdown_setting_import(task, &setting, from);

	if (error)
		return error;
	if (flags & ~(TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET))
		return -EINVAL;
	if (!file)
		return -EBADF;
	error = timer_file_get(file, &old) ?: timer_file_set(file, setting, flags);
	return error || !old_to ? error : countdown_setting_export(task, old_to, old);
}
SYSCALL_PARTIAL(timerfd_settime,
		"TFD_TIMER_CANCEL_ON_SET does not notice the host's clock being set", FD, HEX, PTR,
		PTR);

static long sys_timerfd_gettime(struct task *task, int fd, guest_addr to)
{
	scoped_file struct file *file = fd_get(task->files, fd);
	struct countdown_setting setting;

	if (!file)
		return -EBADF;
	return timer_file_get(file, &setting) ?: countdown_setting_export(task, to, setting);
}
SYSCALL(timerfd_gettime, FD, PTR);
