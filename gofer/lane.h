/*
 * How requests travel. A lane carries one request and then its reply, in memory that the sentry and
 * the gofer share: that costs half of what a socket would. Each lane also has a socket, on which a
 * reply's descriptor is waiting by the time that the reply is posted. The first message on the
 * first socket is the memory of all the lanes, whose size says how many there are.
 *
 * The sentry can write all of this at any time. The gofer copies a request out before it looks at
 * it, and reads nothing back from a reply.
 */
#pragma once

#include "base/futex.h"
#include "gofer/protocol.h"

enum gofer_bell {
	GOFER_BELL_SILENT,
	GOFER_BELL_RUNG,
	GOFER_BELL_AWAITED, /* silent, and its listener needs a futex wake */
};

struct gofer_lane {
	uint32_t asked, answered; /* bells */
	uint32_t size;		  /* of the request, and then of the reply */
	bool wants_descriptor, has_descriptor;
	bool closed;	/* the gofer could not start this lane, nor any after it */
	int64_t result; /* or -errno */
	char bytes[GOFER_REQUEST_MAX];
} __attribute__((aligned(PAGE_SIZE)));

static inline void gofer_bell_ring(uint32_t *bell)
{
	if (__atomic_exchange_n(bell, GOFER_BELL_RUNG, __ATOMIC_RELEASE) == GOFER_BELL_AWAITED)
		host_futex_wake(bell, 0);
}

/* Returns false if it has not rung by the deadline. */
static inline bool gofer_bell_await(uint32_t *bell, nanoseconds deadline)
{
	while (__atomic_exchange_n(bell, GOFER_BELL_AWAITED, __ATOMIC_ACQUIRE) != GOFER_BELL_RUNG)
		if (host_futex_wait(bell, GOFER_BELL_AWAITED, 0, deadline) == -ETIMEDOUT)
			return false;
	/* The next ring is an answer to something that this side has yet to do. */
	WRITE_ONCE(*bell, GOFER_BELL_SILENT);
	return true;
}
