/*
 * A page in which the host sets a word as it queues an inotify event. The sentry and its stubs can
 * read it, and so learn with no syscall that nothing has changed.
 *
 * To have the word cleared, the sentry sends a byte on the socket. The answer is a uint32_t: the
 * word's offset, or 0 to try again later. Every event after that sets it. Where the host cannot do
 * this, the socket is closed. Only the main thread may call these.
 */
#pragma once

#include <stdbool.h>

/* The sentry's descriptors, close-on-exec. */
struct gofer_tripwire {
	int page, socket;
};

/* Before the sentry is launched. Returns 0 or -errno. */
int gofer_tripwire_create(struct gofer_tripwire *ends);
/* After gofer_server_start() and before the jail. Returns the socket to wait on, or -1. */
int gofer_tripwire_start(void);
/* Answers one request. False once there will be no more. */
bool gofer_tripwire_serve(void);
