/* Reading and checking each HTTP request on a connection. */
#pragma once

#include "warden/policy/policy.h"
#include "warden/proxy/stream.h"
#include "warden/proxy/target.h"

/* Blocks until the connection has ended. `egress` describes it for the policy. */
void inspect_connection(struct stream *guest, struct stream *server,
			const struct session_target *target, const struct policy_egress *egress);

/* Appends a response of the warden's own, after which the connection closes. */
void inspect_make_refusal(struct text *output, int status, const char *reason);
