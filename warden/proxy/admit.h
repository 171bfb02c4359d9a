/* Acting on the policy's decisions about an open connection: telling the user, asking, and
 * recording. */
#pragma once

#include "warden/policy/policy.h"

/* Blocks while the user is asked. True if the request may go ahead; else says why not. */
bool request_admit(struct policy_decision decision, const struct policy_egress *egress,
		   struct text *why_not);

/* For a refusal that no rule could lift, such as a mismatched server name. */
printf_like(2) void egress_refuse(const struct policy_egress *egress, const char *format, ...);

/* Appends NAME:PORT, or for a request METHOD NAME:PORT/PATH. The query is left out. */
void egress_describe(const struct policy_egress *egress, struct text *text);
