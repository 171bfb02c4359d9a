/* Reading HTTP/1.1 messages with llhttp: each head whole, and each body as it comes. */
#pragma once

#include <llhttp.h>

#include "base/text.h"

#define HTTP_HEAD_MAX (64 << 10)

struct http_reader;

/* The first returns what llhttp's on_headers_complete does: 0, HTTP_NO_BODY, or -1 to give up. */
struct http_handlers {
	int (*head)(struct http_reader *reader);
	void (*body)(struct http_reader *reader, const char *bytes, size_t size);
	void (*end)(struct http_reader *reader);
};

#define HTTP_NO_BODY 1

struct http_reader {
	llhttp_t parser;
	const struct http_handlers *handlers;
	void *context;
	struct text first_line; /* a request's target, or a response's reason */
	struct text fields;	/* names and values by turns, each with its NUL; no trailers */
	bool in_body;
};

struct http_field {
	const char *name, *value;
};

void http_reader_init(struct http_reader *reader, llhttp_type_t type,
		      const struct http_handlers *handlers, void *context);
void http_reader_release(struct http_reader *reader);

/* Stops at the end of each message. Gives the bytes used, or -1 and llhttp_get_error_reason(). */
ssize_t http_reader_feed(struct http_reader *reader, const char *bytes, size_t size);

static inline bool http_reader_is_chunked(const struct http_reader *reader)
{
	return reader->parser.flags & F_CHUNKED;
}

/* Moves `field`, which starts zeroed, to the next. False after the last. */
bool http_next_field(const struct http_reader *reader, struct http_field *field);
#define http_for_each_field(field, reader) \
	for (struct http_field field = { 0 }; http_next_field(reader, &field);)

/* The value of the one field with this name: NULL if there is none, and "," if there are more. */
const char *http_only_field(const struct http_reader *reader, const char *name);
