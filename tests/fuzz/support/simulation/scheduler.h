/*
 * Makes the sentry's threads take turns, so that an input decides every race and can be replayed.
 * A thread runs until it sleeps, yields, or is preempted where it drops the kernel lock. This
 * stands in for the kernel lock, sleepers, timers and the host's clocks: time passes only when
 * it is told to.
 *
 * The director is libFuzzer's own thread. It has a turn only when no other thread can run.
 */
#pragma once

#include "base/lock.h"

/* The director calls these around everything that enters the sentry. */
void scheduler_begin(void);
void scheduler_end(void);
/* Whether the caller runs between those two, and so is not libFuzzer's code. */
bool scheduler_is_active(void);

/* Director. Returns once every other thread is asleep, or the input has taken too many steps. */
void scheduler_run_others(void);
bool scheduler_can_run_others(void);
bool scheduler_is_exhausted(void);

/* Lets the next thread that can run do so. */
void scheduler_yield(void);
/* Has the `count`th drop of the kernel lock from now yield. */
void scheduler_preempt_after(unsigned count);

/* Fires the timers and ends the sleeps that are due by then. */
void scheduler_pass_time(nanoseconds time);
/* Goes on to the next deadline. False if there is none within `limit`. */
bool scheduler_skip_to_deadline(nanoseconds limit);
