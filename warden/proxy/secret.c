#include "warden/proxy/secret.h"

#include <openssl/evp.h>
#include <string.h>

#include "base/alloc.h"
#include "base/log.h"
#include "warden/event.h"
#include "warden/placeholder.h"
#include "warden/proxy/admit.h"

#define BASIC_SCHEME "Basic "

static char *values; /* NAME=VALUE entries, each with its NUL, and one more after the last */

int secrets_load(int fd)
{
	scoped_close int file = fd;
	off_t size = lseek(file, 0, SEEK_END);

	free(values);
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

/* NULL unless it may go to this server. */
static const char *value_for(const struct secret_request *request, const struct policy_rule *rule)
{
	return policy_secret_applies(rule, request->egress, request->tls) ? value_of(rule->variable)
									  : NULL;
}

void secrets_add_to_mask(const struct secret_request *request)
{
	policy_for_each(rule, request->policy, RULE_SECRET)
		mask_add(request->mask, value_for(request, rule) ?: "");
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

	policy_for_each(rule, request->policy, RULE_SECRET) {
		const char *value = value_for(request, rule);

		if (!value || !substitute(text, rule->variable, value))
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
