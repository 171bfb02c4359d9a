/* The two seccomp filters on a stub. Each function writes a program and returns its length. */
#pragma once

#include <stddef.h>

#include "jail/seccomp_abi.h"

/*
 * Traps whatever the guest calls, bar what the notify platform lists, and bounds the stub's own
 * calls as if every grant were given.
 */
size_t filter_write_bounds(struct sock_filter *program);

/* Turns each of the stub's own calls, bar the three that need no grant, into a notification. */
size_t filter_write_grants(struct sock_filter *program);
