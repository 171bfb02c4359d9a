/* Bounds that hold both for the sentry and for the calls that it could let through in a stub. */
#pragma once

#include <sys/socket.h>

#include "jail/jail.h"
#include "jail/rules.h"

#define GOFER_FD_MASK (0xffffffffUL & ~(JAIL_GOFER_FD_COUNT - 1UL))
#define SEND_FLAGS \
	(MSG_DONTWAIT | MSG_NOSIGNAL | MSG_MORE | MSG_OOB | MSG_EOR | MSG_CONFIRM | MSG_DONTROUTE)

/* libseccomp has no "outside this range" for an int, so each higher bit is a rule of its own. */
#define CLOSE_IF(mask, value) \
	ALLOW(close, "any descriptor but the gofer's sockets", ARG_MASKED(0, mask, value))
#define CLOSE_BIT(bit) CLOSE_IF(BIT(bit), BIT(bit))
#define CLOSE_FOUR_BITS(bit) \
	CLOSE_BIT(bit), CLOSE_BIT(bit + 1), CLOSE_BIT(bit + 2), CLOSE_BIT(bit + 3)
_Static_assert(JAIL_GOFER_FD_FIRST == BIT(4) && JAIL_GOFER_FD_COUNT == BIT(4),
	       "the rules for close");

#define CLOSE_RULES                                                                              \
	CLOSE_IF(GOFER_FD_MASK, 0), CLOSE_FOUR_BITS(5), CLOSE_FOUR_BITS(9), CLOSE_FOUR_BITS(13), \
		CLOSE_FOUR_BITS(17)
#define SENDTO_RULE \
	ALLOW(sendto, "host sockets, with no address", ARG_WITHIN(3, SEND_FLAGS), ARG_IS(4, 0))
