/*
 * The way out under a policy. The sentry only asks: the warden decides, and carries the bytes of a
 * connection that it allows. See warden/protocol.h.
 */
#pragma once

#include "base/poller.h"
#include "sentry/net/inet.h"
#include "warden/protocol.h"

#define DNS_PORT 53

/* A request that the warden has yet to answer. A zeroed one is idle. */
struct egress_wait {
	struct poll_watch watch;
	bool pending;
	/* Takes over the socket on which the verdict came, or is given -errno. Must not block. */
	void (*answered)(struct egress_wait *wait, int fd);
};

/* May block. Returns 0 if `answered` will be called, or -errno. */
int egress_connect(struct task *task, struct egress_wait *wait, const struct endpoint *to);
int egress_resolve(struct task *task, struct egress_wait *wait, const char *name,
		   bool wants_address);
/* No call of `answered` follows. Harmless on an idle one. */
void egress_cancel(struct egress_wait *wait);

/* May block. Plays the name server at `server` to a UDP socket. Ignores what is not a query. */
void dns_serve(struct task *task, struct socket *asker, const struct endpoint *server,
	       const void *query, size_t size);
