/* Putting secrets into requests, and keeping them out of replies. */
#pragma once

#include "warden/policy/policy.h"

/* Overwrites the secrets in a stream of bytes with as many asterisks. A zeroed one has none. */
struct mask {
	struct text patterns;	   /* each with its NUL */
	struct text held;	   /* input that may be the start of one */
	struct text held_as_shown; /* the same, with any part that ends another already hidden */
};

void mask_add(struct mask *mask, const char *pattern);
/* Appends to `output` all that cannot be part of a secret still arriving. */
void mask_feed(struct mask *mask, const void *bytes, size_t size, struct text *output);
/* No more follows: appends the rest. */
void mask_flush(struct mask *mask, struct text *output);
void mask_release(struct mask *mask);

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

/* Teaches the mask the value of every secret in the policy. */
void secrets_add_to_mask(const struct policy *policy, struct mask *mask);

/* Appends a header's value, with each secret that may go to this server in its placeholder's stead.
 */
void secrets_fill_header(struct secret_request *request, const char *name, const char *value,
			 struct text *output);
