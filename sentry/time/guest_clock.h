/*
 * The clocks that a guest can name. Guests read most of them from the host's vDSO, so those are the
 * host's own clocks; the rest count the CPU time of a guest thread or process.
 */
#pragma once

#include "sentry/task/task.h"

/* Numbered as in the low bits of a clock id. */
enum cpu_measure {
	CPU_MEASURE_PROFILE, /* user and system time */
	CPU_MEASURE_USER,
	CPU_MEASURE_PRECISE,
};

/* Holds no reference by itself. */
struct guest_clock {
	clockid_t host; /* unless one of the next two is set */
	struct task *task;
	struct process *process;
	enum cpu_measure measure;
};

/* These wake a suspended machine, and Picket lacks them as Linux does without a hardware clock. */
static inline bool clock_is_alarm(clockid_t id)
{
	return id == CLOCK_REALTIME_ALARM || id == CLOCK_BOOTTIME_ALARM;
}

/* Returns 0 or -EINVAL. */
int guest_clock_find(struct task *task, clockid_t id, struct guest_clock *clock);
/* The same for a clock to sleep or set a timer on, with -EOPNOTSUPP besides. */
int guest_clock_find_for_timer(struct task *task, clockid_t id, struct guest_clock *clock);

static inline bool guest_clock_is_cpu(const struct guest_clock *clock)
{
	return clock->task || clock->process;
}

/* For a clock that is kept across a point that may block. */
void guest_clock_hold(struct guest_clock *clock);
void guest_clock_release(struct guest_clock *clock);

nanoseconds guest_clock_read(const struct guest_clock *clock);
nanoseconds guest_clock_resolution(const struct guest_clock *clock);
/* True for the clock of a thread or process that has exited. */
bool guest_clock_has_ended(const struct guest_clock *clock);

/* The clock that measures a relative time: setting the date must not change its length. */
struct guest_clock guest_clock_for_interval(const struct guest_clock *clock);
