/* Time as signed nanoseconds. A deadline is a reading of the host's monotonic clock. */
#pragma once

#include <time.h>

#include "base/compiler.h"

typedef int64_t nanoseconds;

#define NS_PER_US 1000L
#define NS_PER_MS 1000000L
#define NS_PER_SECOND 1000000000L
#define NO_DEADLINE INT64_MAX

/* Saturates. `time` is valid and not negative. */
static inline nanoseconds ns_from_timespec(struct timespec time)
{
	if (time.tv_sec >= INT64_MAX / NS_PER_SECOND)
		return INT64_MAX;
	return time.tv_sec * NS_PER_SECOND + time.tv_nsec;
}

static inline struct timespec ns_to_timespec(nanoseconds time)
{
	return (struct timespec){ time / NS_PER_SECOND, time % NS_PER_SECOND };
}

/* 0 if the host has no such clock. */
static inline nanoseconds clock_read(clockid_t clock)
{
	struct timespec now = { 0 };

	clock_gettime(clock, &now);
	return ns_from_timespec(now);
}

static inline nanoseconds clock_now(void)
{
	return clock_read(CLOCK_MONOTONIC);
}

static inline nanoseconds deadline_after(nanoseconds delay)
{
	nanoseconds deadline;

	return add_overflows(clock_now(), delay, &deadline) ? NO_DEADLINE : deadline;
}
