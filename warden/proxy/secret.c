#include "warden/proxy/secret.h"

#include <openssl/evp.h>
#include <string.h>

#include "base/alloc.h"
#include "base/log.h"
#include "warden/event.h"
#include "warden/placeholder.h"
#include "warden/proxy/admit.h"

#define BASIC_SCHEME "Basic "
/* Only basic credentials add patterns without bound; a connection that has this many is cut. */
#define PATTERNS_SIZE_MAX (1 << 20)

#define for_each_pattern(pattern, mask)                                             \
	for (const char *pattern = (mask)->patterns.bytes;                          \
	     pattern && pattern < (mask)->patterns.bytes + (mask)->patterns.length; \
	     pattern += strlen(pattern) + 1)

static char *values; /* NAME=VALUE entries, each with its NUL, and one more after the last */

void mask_add(struct mask *mask, const char *pattern)
{
	for_each_pattern(known, mask)
	{
		if (!strcmp(known, pattern))
			return;
	}
	if (mask->patterns.length > PATTERNS_SIZE_MAX)
		mask->patterns.failed = true;
	else if (pattern[0])
		text_append(&mask->patterns, pattern, strlen(pattern) + 1);
}

/* The length of the longest end of the bytes that is a start of the pattern, short of all of it. */
static size_t unfinished_match(const char *bytes, size_t size, const char *pattern)
{
	size_t length = min(size, strlen(pattern) - 1);

	while (length && memcmp(bytes + size - length, pattern, length) != 0)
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
	for_each_pattern(pattern, mask)
	{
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

int secrets_load(int fd)
{
	scoped_close int file = fd;
	off_t size = lseek(file, 0, SEEK_END);

	values = size < 0 ? NULL : zalloc(size + 1);
	if (values && pread(file, values, size, 0) == size)
		return 0;
	log_error("the warden cannot read its secrets: %m");
	return -1;
}

/* NULL for a variable that was not a secret when the sandbox began. */
static const char *value_of(const char *variable)
{
	size_t length = strlen(variable);

	for (const char *entry = values; entry && *entry; entry += strlen(entry) + 1)
		if (!strncmp(entry, variable, length) && entry[length] == '=')
			return entry + length + 1;
	return NULL;
}

void secrets_add_to_mask(const struct policy *policy, struct mask *mask)
{
	policy_for_each(rule, policy, RULE_SECRET) mask_add(mask, value_of(rule->variable) ?: "");
}

static void record_use(struct secret_request *request, const struct policy_rule *rule)
{
	scoped_text struct text where = { 0 };

	egress_describe(request->egress, &where);
	request->failed |= !event_report(&(struct event){ EVENT_SECRET, false, rule->variable,
							  request->egress->program, rule->origin,
							  where.bytes });
}

/* False if `text` does not hold the placeholder. */
static bool substitute(struct text *text, const char *variable, const char *value)
{
	scoped_text struct text placeholder = { 0 }, result = { 0 };
	const char *rest = text->bytes, *found;

	text_printf(&placeholder, PLACEHOLDER_FORMAT, variable);
	if (!rest || placeholder.failed || !strstr(rest, placeholder.bytes))
		return false;
	for (; (found = strstr(rest, placeholder.bytes)); rest = found + placeholder.length)
		text_printf(&result, "%.*s%s", (int)(found - rest), rest, value);
	text->length = 0;
	text_printf(&result, "%s", rest);
	text_append(text, result.bytes, result.length);
	text->failed |= result.failed;
	return true;
}

/* True if it changed anything. */
static bool fill(struct secret_request *request, struct text *text)
{
	bool changed = false;

	policy_for_each(rule, request->policy, RULE_SECRET)
	{
		const char *value = value_of(rule->variable);

		if (!value || !policy_secret_applies(rule, request->egress, request->tls) ||
		    !substitute(text, rule->variable, value))
			continue;
		record_use(request, rule);
		changed = true;
	}
	request->failed |= text->failed;
	return changed && !text->failed;
}

/* Basic credentials are in base64, where neither a placeholder nor a value shows as itself. */
static bool fill_basic(struct secret_request *request, const char *encoded, struct text *output)
{
	scoped_text struct text credentials = { 0 };
	scoped_free char *decoded = zalloc(strlen(encoded) + 1);

	if (!decoded ||
	    EVP_DecodeBlock((uint8_t *)decoded, (const uint8_t *)encoded, strlen(encoded)) < 0)
		return false;
	text_printf(&credentials, "%s", decoded);
	if (!fill(request, &credentials))
		return false;

	scoped_free char *filled = malloc(EVP_ENCODE_LENGTH(credentials.length));

	if (!filled)
		return false;
	EVP_EncodeBlock((uint8_t *)filled, (uint8_t *)credentials.bytes, credentials.length);
	mask_add(request->mask, filled);
	text_printf(output, BASIC_SCHEME "%s", filled);
	return true;
}

void secrets_fill_header(struct secret_request *request, const char *name, const char *value,
			 struct text *output)
{
	scoped_text struct text filled = { 0 };

	if (!strcasecmp(name, "Authorization") &&
	    !strncasecmp(value, BASIC_SCHEME, strlen(BASIC_SCHEME)) &&
	    fill_basic(request, value + strlen(BASIC_SCHEME), output))
		return;
	text_printf(&filled, "%s", value);
	fill(request, &filled);
	text_printf(output, "%s", filled.bytes ?: "");
}
