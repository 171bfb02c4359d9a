/* The sandbox's network, as start-up sees it. */
#pragma once

enum net_mode {
	/* A loopback interface inside the sentry. Nothing reaches the host or is reached from it.
	 */
	NET_LOOPBACK_ONLY,
	/* The gofer's network namespace, through host sockets that the gofer makes. */
	NET_GOFER_NAMESPACE,
};

/* Call once, before the first process and before /proc is read. Makes no gofer request. */
void net_init(enum net_mode mode);
enum net_mode net_mode(void);
