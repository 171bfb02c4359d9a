/* Reading and checking each HTTP request on a connection. */
#pragma once

#include "warden/policy/policy.h"
#include "warden/proxy/session.h"
#include "warden/proxy/stream.h"

/* Blocks until the connection has ended. `egress` describes it for the policy. */
void inspect_connection(struct stream *guest, struct stream *server,
			const struct session_target *target, const struct policy_egress *egress);

/* Appends a response of the warden's own, after which the connection closes. */
void inspect_make_refusal(struct text *output, int status, const char *reason);

/* True if `claimed`, of this length, is the target's name, in any case and perhaps with a dot. */
bool session_target_is_named(const struct session_target *target, const char *claimed,
			     size_t length);
