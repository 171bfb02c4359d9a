/* Where a guest's connection leads. */
#pragma once

#include "base/compiler.h"

struct session_target {
	const char
		*name; /* in lower case, as the guest looked it up; or the address, if it did not */
	bool is_address;
	uint16_t port;
	const char *program; /* or NULL */
};

#define LOCALHOST "localhost"

/* A guest finds that name by itself, so the warden sees only its address. */
bool session_target_is_localhost(const struct session_target *target);

/* True if `claimed`, of this length, is the target's name, in any case and perhaps with a dot. */
bool session_target_is_named(const struct session_target *target, const char *claimed,
			     size_t length);
