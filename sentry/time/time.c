#include "sentry/time/time.h"

#include "sentry/mm/usercopy.h"

int time_get_timespec(struct task *task, nanoseconds *time, guest_addr from)
{
	struct timespec value;

	if (get_guest(task, &value, from))
		return -EFAULT;
	if (!timespec_is_valid(value))
		return -EINVAL;
	*time = ns_from_timespec(value);
	return 0;
}

int time_put_timespec(struct task *task, guest_addr to, nanoseconds time)
{
	struct timespec value = ns_to_timespec(time);

	return put_guest(task, to, &value);
}

nanoseconds deadline_on_clock(clockid_t clock, nanoseconds time)
{
	if (clock == CLOCK_MONOTONIC || time == NO_DEADLINE)
		return time;
	return deadline_after(max(time - clock_read(clock), 0L));
}

int time_get_timeout(struct task *task, nanoseconds *deadline, guest_addr from)
{
	nanoseconds delay;

	*deadline = NO_DEADLINE;
	if (!from)
		return 0;

	int error = time_get_timespec(task, &delay, from);

	if (!error)
		*deadline = deadline_after(delay);
	return error;
}

int time_get_deadline(struct task *task, nanoseconds *deadline, clockid_t clock, guest_addr from)
{
	nanoseconds time = NO_DEADLINE;
	int error = from ? time_get_timespec(task, &time, from) : 0;

	*deadline = deadline_on_clock(clock, time);
	return error;
}
