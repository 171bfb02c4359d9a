/* Looking names up outside, with c-ares. */
#pragma once

#include <netinet/in.h>

#include "base/compiler.h"

#define ADDRESS_LIST_MAX 8

/* The most promising first. IPv4 is mapped into IPv6. */
struct address_list {
	size_t count;
	struct in6_addr items[ADDRESS_LIST_MAX];
};

/*
 * Call once, before the guest starts. `file`, unless it is empty, is read now in place of
 * /etc/resolv.conf, since it is one that the guest may be able to change. Returns 0 or -1.
 */
int resolver_init(const char *file);

/*
 * Blocks; safe on any thread. Looks up exactly this name, with no search list. Returns 0, -ENOENT
 * if it has no address, or -EAGAIN if no server would say.
 */
int resolver_look_up(const char *name, struct address_list *addresses);
