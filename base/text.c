#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum {
	FIRST_CAPACITY = 256
};

static bool make_room(struct text *text, size_t extra)
{
	if (text->failed || extra >= TEXT_MAX - text->length) {
		text->failed = true;
		return false;
	}
	if (text->length + extra < text->capacity)
		return true;

	size_t capacity = max_t(size_t, 2 * (text->length + extra), FIRST_CAPACITY);
	char *bytes = realloc(text->bytes, capacity);

	if (!bytes) {
		text->failed = true;
		return false;
	}
	text->bytes = bytes;
	text->capacity = capacity;
	return true;
}

void text_append(struct text *text, const void *bytes, size_t length)
{
	if (!make_room(text, length))
		return;
	if (length)
		memcpy(text->bytes + text->length, bytes, length);
	text->length += length;
	text->bytes[text->length] = '\0';
}

void text_printf(struct text *text, const char *format, ...)
{
	for (size_t needed = 0; make_room(text, needed);) {
		size_t room = text->capacity - text->length;
		va_list arguments;

		va_start(arguments, format);
		needed = vsnprintf(text->bytes + text->length, room, format, arguments);
		va_end(arguments);
		if (needed < room) {
			text->length += needed;
			return;
		}
		text->bytes[text->length] = '\0';
	}
}

void text_release(struct text *text)
{
	free(text->bytes);
	*text = (struct text){ 0 };
}

void text_append_visibly(struct text *text, const char *untrusted)
{
	for (const unsigned char *at = (const unsigned char *)untrusted; *at; at++)
		text_printf(text, *at >= ' ' && *at <= '~' && *at != '\\' ? "%c" : "\\x%02x", *at);
}
