/* Putting secrets into requests. */
#pragma once

#include "warden/policy/policy.h"
#include "warden/proxy/mask.h"

/* Reads and closes the file from secrets_prepare(). Logs its own failure and returns -1. */
int secrets_load(int fd);

/* A request on its way out. */
struct secret_request {
	const struct policy *policy;
	const struct policy_egress *egress;
	bool tls;
	struct mask *mask; /* learns each form in which a value is sent */
	bool failed;	   /* a use could not be recorded, so the request must not go */
};

/* Teaches the mask the value of every secret that may go to this server. */
void secrets_add_to_mask(const struct secret_request *request);

/* Appends a header's value, with each secret that may go to this server in its placeholder's stead.
 */
void secrets_fill_header(struct secret_request *request, const char *name, const char *value,
			 struct text *output);
