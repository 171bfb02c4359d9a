/* The sentry's end of the lanes, whose sockets are at the JAIL_GOFER_FD numbers. */
#pragma once

#include <sys/uio.h>

#include "gofer/protocol.h"

#define GOFER_CALL_PARTS 3

struct gofer_call {
	enum gofer_op op;
	const void *body; /* exactly as long as the operation's handler expects */
	size_t body_size;
	struct iovec data[GOFER_CALL_PARTS]; /* sent one after another */
	void *reply;
	size_t reply_capacity;
	int *fd; /* if not NULL, gets the descriptor that came back, or -1 */

	size_t reply_size; /* set by the call */
};

#define GOFER_BODY(object) .body = (object), .body_size = sizeof(*(object))
#define GOFER_REPLY(object) .reply = (object), .reply_capacity = sizeof(*(object))

/* Waits for the gofer to start, as the first call does. Returns the lanes, or NULL. */
struct gofer_lane *gofer_connect(void);

/*
 * May block, and no signal ends it, so no operation may wait for a peer. Returns the handler's
 * result or -errno: -EIO if the gofer is gone, -ENFILE if the sentry has no descriptor free.
 */
long gofer_call(struct gofer_call *call);

/* Gives a handle back with a later request. Accepts GOFER_NO_HANDLE. */
void gofer_release(gofer_handle handle);
/* May block. Sends those that are still waiting. */
void gofer_flush_releases(void);
