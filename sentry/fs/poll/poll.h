/* Waiting for any of several descriptors: what poll() and select() have in common. */
#pragma once

#include "sentry/fs/file.h"

struct poll_entry {
	int fd;		 /* ignored if negative */
	unsigned wanted; /* the events that count; POLLNVAL always does */
	unsigned ready;
	/* Private. */
	struct file *file;
	struct waiter waiter;
};

/*
 * May block. Fills in each entry's `ready`. Returns how many have an event, 0 at the deadline, or
 * -ERESTARTNOHAND.
 */
int poll_await(struct task *task, struct poll_entry *entries, size_t count, nanoseconds deadline);

/* The events to listen for on a poll queue. A file may announce either name of a pair. */
static inline unsigned poll_interest(unsigned wanted)
{
	static const unsigned input = POLLIN | POLLRDNORM, output = POLLOUT | POLLWRNORM;

	return wanted | (wanted & input ? input : 0) | (wanted & output ? output : 0);
}

/* A negative timeout is none, and 0 gives the deadline 0, with no look at the clock. */
static inline nanoseconds deadline_from_milliseconds(int timeout)
{
	if (timeout <= 0)
		return timeout ? NO_DEADLINE : 0;
	return deadline_after(timeout * NS_PER_MS);
}
