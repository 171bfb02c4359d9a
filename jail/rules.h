/*
 * The host syscalls that each of Picket's processes may make, and why. libseccomp compiles these
 * tables while Picket is built (jail/compile.c), so starting a sandbox only loads the result.
 */
#pragma once

#include <seccomp.h>

#include "base/compiler.h"

#define JAIL_CONDITIONS_MAX 4

/* A call is allowed if all the conditions of any one of its rules hold. */
struct jail_rule {
	const char *call; /* NULL ends a table */
	const char *why;
	struct scmp_arg_cmp conditions[JAIL_CONDITIONS_MAX];
	int error; /* if not 0, the call is not made but fails with this errno */
};

#define ALLOW(name, reason, ...)                                            \
	{                                                                   \
		.call = #name, .why = reason, .conditions = { __VA_ARGS__ } \
	}
#define REFUSE(name, errno_value, reason)                          \
	{                                                          \
		.call = #name, .why = reason, .error = errno_value \
	}

#define ARG_IS(index, value)                 \
	{                                    \
		index, SCMP_CMP_EQ, value, 0 \
	}
#define ARG_MASKED(index, mask, value)                 \
	{                                              \
		index, SCMP_CMP_MASKED_EQ, mask, value \
	}
/* For an int parameter, whose register's upper half the host ignores. */
#define INT_IS(index, value) ARG_MASKED(index, 0xffffffffUL, (uint32_t)(value))
#define ARG_WITHIN(index, bits) ARG_MASKED(index, ~(uint64_t)(bits), 0)

extern const struct jail_rule jail_sentry_rules[];
extern const struct jail_rule jail_sentry_seccomp_rules[], jail_sentry_ptrace_rules[];
extern const struct jail_rule jail_stub_rules[], jail_notify_rules[];
extern const struct jail_rule jail_gofer_rules[];
extern const struct jail_rule jail_warden_rules[];
/* What sanitizer builds add to the sentry's and the gofer's. Empty in a release build. */
extern const struct jail_rule jail_sanitizer_rules[];
