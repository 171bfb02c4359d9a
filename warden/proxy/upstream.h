/* The proxy that the user's HTTPS_PROXY names, through which connections then go. */
#pragma once

#include "base/compiler.h"

struct upstream {
	const char *host; /* a name, or an address without brackets */
	uint16_t port;
};

/* Reads HTTPS_PROXY and NO_PROXY, in either case. Logs its own failure and returns -1. */
int upstream_init(void);

/* The proxy to dial in place of this name or address, or NULL to go direct. */
const struct upstream *upstream_for(const char *name, uint16_t port);

/*
 * Blocks for up to 30 s. Has the proxy at the other end of a connected socket open a
 * tunnel to `host`, a name or an address. Returns 0 or -errno, having logged why.
 */
int upstream_tunnel(int socket, const char *host, uint16_t port);
