/* Times as guests pass them. Those that return int give 0, -EFAULT or -EINVAL. */
#pragma once

#include <sys/time.h>

#include "platform/platform.h"

struct task;

/* The unit of clock_t: times(), /proc and SIGCHLD. */
#define TICKS_PER_SECOND 100
#define NS_PER_TICK (NS_PER_SECOND / TICKS_PER_SECOND)

static inline bool timespec_is_valid(struct timespec time)
{
	return time.tv_sec >= 0 && time.tv_nsec >= 0 && time.tv_nsec < NS_PER_SECOND;
}

static inline bool timeval_is_valid(struct timeval time)
{
	return time.tv_sec >= 0 && time.tv_usec >= 0 && time.tv_usec < NS_PER_SECOND / NS_PER_US;
}

/* Saturates. `time` is valid. */
static inline nanoseconds ns_from_timeval(struct timeval time)
{
	return ns_from_timespec((struct timespec){ time.tv_sec, time.tv_usec * NS_PER_US });
}

static inline struct timeval ns_to_timeval(nanoseconds time)
{
	return (struct timeval){ time / NS_PER_SECOND, time % NS_PER_SECOND / NS_PER_US };
}

int time_get_timespec(struct task *task, nanoseconds *time, guest_addr from);
int time_put_timespec(struct task *task, guest_addr to, nanoseconds time);

/* These read a timespec and give a deadline: NO_DEADLINE if `from` is 0. */
int time_get_timeout(struct task *task, nanoseconds *deadline, guest_addr from);
int time_get_deadline(struct task *task, nanoseconds *deadline, clockid_t clock, guest_addr from);

/* The deadline at which the host's `clock` will read `time`, unless someone sets it first. */
nanoseconds deadline_on_clock(clockid_t clock, nanoseconds time);

/* Never negative. */
static inline nanoseconds time_left(nanoseconds deadline)
{
	return max(deadline - clock_now(), 0L);
}
