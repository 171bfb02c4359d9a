/* Reading clocks and sleeping on them. The clocks are the host's, so no guest may set one. */
#include <sys/timex.h>

#include "sentry/time/guest_clock.h"
#include "sentry/time/sleep.h"
#include "sentry/time/time.h"
#include "syscalls/table.h"

#define CANNOT_SET "the clock is the host's and cannot be set"
#define CANNOT_ADJUST "cannot adjust the clock, and reports it as not synchronised"

/* What Linux reports of a clock that nothing disciplines. */
#define UNKNOWN_ERROR_US 16000000
#define FREQUENCY_TOLERANCE (500L << 16)

#define MODE_ADJTIME 0x8000

static long sys_clock_gettime(struct task *task, clockid_t id, guest_addr to)
{
	struct guest_clock clock;

	return guest_clock_find(task, id, &clock)
		       ?: time_put_timespec(task, to, guest_clock_read(&clock));
}
SYSCALL(clock_gettime, INT, PTR);

static long sys_clock_getres(struct task *task, clockid_t id, guest_addr to)
{
	struct guest_clock clock;
	int error = guest_clock_find(task, id, &clock);

	return error || !to ? error : time_put_timespec(task, to, guest_clock_resolution(&clock));
}
SYSCALL(clock_getres, INT, PTR);

static long sys_gettimeofday(struct task *task, guest_addr time_to, guest_addr zone_to)
{
	const struct timeval now = ns_to_timeval(clock_read(CLOCK_REALTIME));
	const struct timezone utc = { 0 };

	if (time_to && put_guest(task, time_to, &now))
		return -EFAULT;
	return zone_to ? put_guest(task, zone_to, &utc) : 0;
}
SYSCALL(gettimeofday, PTR, PTR);

static long sys_time(struct task *task, guest_addr to)
{
	/* The coarse clock, to agree with the vDSO's time(). */
	time_t now = clock_read(CLOCK_REALTIME_COARSE) / NS_PER_SECOND;

	return to && put_guest(task, to, &now) ? -EFAULT : now;
}
SYSCALL(time, PTR);

static long sys_clock_settime(struct task *task, clockid_t id, guest_addr from)
{
	struct guest_clock clock;
	nanoseconds time;

	if (id > CLOCK_REALTIME || guest_clock_find(task, id, &clock))
		return -EINVAL;
	return time_get_timespec(task, &time, from) ?: -EPERM;
}
SYSCALL_PARTIAL(clock_settime, CANNOT_SET, INT, PTR);

static long sys_settimeofday(struct task *task, guest_addr time_from, guest_addr zone_from)
{
	struct timeval time = { 0 };
	struct timezone zone;

	if ((time_from && get_guest(task, &time, time_from)) ||
	    (zone_from && get_guest(task, &zone, zone_from)))
		return -EFAULT;
	return timeval_is_valid(time) ? -EPERM : -EINVAL;
}
SYSCALL_PARTIAL(settimeofday, CANNOT_SET, PTR, PTR);

static int check_adjustment(unsigned modes)
{
	if (!modes || modes == ADJ_OFFSET_SS_READ)
		return 0;
	return (modes & MODE_ADJTIME) && !(modes & ADJ_OFFSET) ? -EINVAL : -EPERM;
}

static long sys_clock_adjtime(struct task *task, clockid_t id, guest_addr address)
{
	struct guest_clock clock;
	struct timex state;
	int error = get_guest(task, &state, address) ?: guest_clock_find(task, id, &clock);

	if (!error)
		error = id == CLOCK_REALTIME ? check_adjustment(state.modes) : -EOPNOTSUPP;
	if (error)
		return error;
	state = (struct timex){
		.modes = state.modes,
		.maxerror = UNKNOWN_ERROR_US,
		.esterror = UNKNOWN_ERROR_US,
		.status = STA_UNSYNC,
		.precision = 1,
		.tolerance = FREQUENCY_TOLERANCE,
		.time = ns_to_timeval(clock_read(CLOCK_REALTIME)),
		.tick = NS_PER_TICK / NS_PER_US,
	};
	return put_guest(task, address, &state) ?: TIME_ERROR;
}
SYSCALL_PARTIAL(clock_adjtime, CANNOT_ADJUST, INT, PTR);

static long sys_adjtimex(struct task *task, guest_addr address)
{
	return sys_clock_adjtime(task, CLOCK_REALTIME, address);
}
SYSCALL_PARTIAL(adjtimex, CANNOT_ADJUST, PTR);

static long sys_clock_nanosleep(struct task *task, clockid_t id, int flags, guest_addr request,
				guest_addr remainder)
{
	return sleep_on_clock(task, id, flags & TIMER_ABSTIME, request, remainder);
}
SYSCALL(clock_nanosleep, INT, HEX, PTR, PTR);

static long sys_nanosleep(struct task *task, guest_addr request, guest_addr remainder)
{
	return sleep_on_clock(task, CLOCK_MONOTONIC, false, request, remainder);
}
SYSCALL(nanosleep, PTR, PTR);
