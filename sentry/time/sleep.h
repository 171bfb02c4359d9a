/* Sleeping on a guest's clock. */
#pragma once

#include "sentry/task/task.h"

/*
 * May block. As clock_nanosleep(): `request` points to the time, and `remainder`, unless it is 0,
 * to where an interrupted relative sleep reports what was left.
 */
long sleep_on_clock(struct task *task, clockid_t id, bool absolute, guest_addr request,
		    guest_addr remainder);
