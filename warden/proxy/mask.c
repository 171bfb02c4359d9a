#include "warden/proxy/mask.h"

#include <string.h>

/* Only basic credentials add patterns without bound; a connection that has this many is cut. */
#define PATTERNS_SIZE_MAX (1 << 20)
#define TELLTALE_MAX 3UL

#define for_each_pattern(pattern, mask)                                             \
	for (const char *pattern = (mask)->patterns.bytes;                          \
	     pattern && pattern < (mask)->patterns.bytes + (mask)->patterns.length; \
	     pattern += strlen(pattern) + 1)

void mask_add(struct mask *mask, const char *pattern)
{
	for_each_pattern(known, mask) {
		if (!strcmp(known, pattern))
			return;
	}
	if (mask->patterns.length > PATTERNS_SIZE_MAX)
		mask->patterns.failed = true;
	else if (pattern[0])
		text_append(&mask->patterns, pattern, strlen(pattern) + 1);
}

/*
 * How many bytes at the end may be an unfinished pattern. A guest can see what is held back, and
 * could guess a secret letter by letter if all of it had a say, so only its first few do. No secret
 * holds a line break.
 */
static size_t unfinished_match(const char *bytes, size_t size, const char *pattern)
{
	size_t length = min(size, strlen(pattern) - 1);
	size_t telltale = min(strlen(pattern) / 8 + 1, TELLTALE_MAX);
	const char *end = bytes + size, *line_break = memrchr(end - length, '\n', length);

	if (line_break)
		length = end - line_break - 1;
	while (length && memcmp(end - length, pattern, min(length, telltale)) != 0)
		length--;
	return length;
}

/* Matches are sought in the original, so that hiding one secret cannot spoil another's match. */
static void hide(const char *original, char *copy, size_t size, const char *pattern)
{
	size_t length = strlen(pattern);

	for (const char *at = original; (at = memmem(at, original + size - at, pattern, length));
	     at++)
		memset(copy + (at - original), '*', length);
}

static void append_held(const struct mask *mask, struct text *output)
{
	output->failed |= mask->held_as_shown.failed;
	if (mask->held_as_shown.length)
		text_append(output, mask->held_as_shown.bytes, mask->held_as_shown.length);
}

void mask_feed(struct mask *mask, const void *bytes, size_t size, struct text *output)
{
	struct text *input = &mask->held;
	size_t start = output->length, kept = 0;

	if (!size)
		return;
	append_held(mask, output);
	text_append(input, bytes, size);
	text_append(output, bytes, size);
	if (input->failed || output->failed || mask->patterns.failed) {
		output->failed = true;
		return;
	}
	for_each_pattern(pattern, mask) {
		hide(input->bytes, output->bytes + start, input->length, pattern);
		kept = max(kept, unfinished_match(input->bytes, input->length, pattern));
	}
	output->length -= kept;
	mask->held_as_shown.length = 0;
	text_append(&mask->held_as_shown, output->bytes + output->length, kept);
	memmove(input->bytes, input->bytes + input->length - kept, kept);
	input->length = kept;
}

void mask_flush(struct mask *mask, struct text *output)
{
	append_held(mask, output);
	mask->held.length = mask->held_as_shown.length = 0;
}

void mask_release(struct mask *mask)
{
	text_release(&mask->patterns);
	text_release(&mask->held);
	text_release(&mask->held_as_shown);
}
