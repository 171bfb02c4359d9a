/* Keeping secrets out of what a server sends back. */
#pragma once

#include "base/text.h"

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
