/*
 * Joining the parts of a message. Many programs send a header and then its body, and on the host
 * each part costs a trip through the network stack and a wake-up of the peer. Once a connection has
 * shown that habit, the earlier parts are sent with MSG_MORE. A wrong guess is pushed out as soon
 * as any guest turns to the network again, and otherwise by a timer.
 */
#pragma once

#include <sys/types.h>

#include "base/clock.h"

struct socket;

/* A message is what is sent between two receives. Bit n of a mask stands for its nth part. */
struct host_cork {
	unsigned parts;	   /* of this message, so far */
	uint32_t followed; /* which of them another came soon after */
	uint32_t habit;	   /* the same for earlier messages */
	unsigned repeats;  /* how many of those in a row */
	nanoseconds sent_at;
};

struct cork_guess {
	int flags;    /* MSG_MORE or 0, to add to the send's */
	bool holding; /* an earlier part is waiting for this one */
};

/* These bracket a send on any host socket. `flags` are the guest's. */
struct cork_guess host_cork_begin(struct socket *socket, int flags);
void host_cork_end(struct socket *socket, struct cork_guess guess, ssize_t sent);

/* Before a receive, a change of options, or the end of the host's part in a socket. */
void host_cork_finish(struct socket *socket);
