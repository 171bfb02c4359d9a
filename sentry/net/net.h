/*
 * The sandbox's network. What it has depends on what the gofer offers:
 *
 *	GOFER_NET_IP		the gofer's network namespace, through host sockets
 *	GOFER_NET_LISTEN	only TCP listeners in that namespace
 *	GOFER_NET_EGRESS	name lookups and TCP connections, as far as a policy allows
 *
 * With none of them it is a loopback interface inside the sentry.
 */
#pragma once

#include "gofer/socket_protocol.h"

/* May block, until it has once succeeded. Returns 0 or -ENOMEM. */
int net_learn_offers(void);
/* May block likewise. Whether the gofer offers any of these. */
bool net_offers(unsigned features);

#define NET_SEES_NAMESPACE (GOFER_NET_IP | GOFER_NET_LISTEN)

/* May block. A number in the namespace's /proc, or `otherwise` if the sandbox does not see it. */
long net_setting(const char *path, long otherwise);

/*
 * Takes over a listening host socket. Those who connect to it reach the guest that listens on
 * `port` at the time, as if over loopback. Returns 0 or -errno.
 */
int net_publish(int fd, uint16_t port);
