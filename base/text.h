/* Text that grows as it is printed. A zeroed one is empty. */
#pragma once

#include "base/cleanup.h"

/* No text grows past this, whatever a guest has made of the thing that it describes. */
#define TEXT_MAX (64UL << 20)

struct text {
	char *bytes; /* terminated, or NULL while empty */
	size_t length, capacity;
	bool failed; /* something did not fit; check once, at the end */
};

void text_append(struct text *text, const void *bytes, size_t length);
printf_like(2) void text_printf(struct text *text, const char *format, ...);
/* Appends untrusted text with all but printable ASCII escaped, so that it looks like what it is. */
void text_append_visibly(struct text *text, const char *untrusted);
void text_release(struct text *text);

#define scoped_text __attribute__((cleanup(text_release)))
