/* Connecting to a server. */
#pragma once

#include "warden/proxy/resolver.h"

/*
 * Blocks until one of the addresses answers, all have failed, or `guest` is closed. Returns the
 * connected, non-blocking socket, or -errno.
 */
int dial(const struct address_list *addresses, uint16_t port, int guest);
