#include "warden/proxy/http_reader.h"

#include <string.h>

static struct http_reader *reader_of(llhttp_t *parser)
{
	return container_of(parser, struct http_reader, parser);
}

static int collect(struct http_reader *reader, struct text *text, const char *bytes, size_t size)
{
	if (reader->in_body)
		return 0;
	text_append(text, bytes, size);
	if (!text->failed && reader->first_line.length + reader->fields.length <= HTTP_HEAD_MAX)
		return 0;
	llhttp_set_error_reason(&reader->parser, "its head is over 64 KiB");
	return HPE_USER;
}

static int on_begin(llhttp_t *parser)
{
	struct http_reader *reader = reader_of(parser);

	reader->first_line.length = reader->fields.length = 0;
	reader->in_body = false;
	return collect(reader, &reader->first_line, "", 0);
}

static int on_first_line(llhttp_t *parser, const char *bytes, size_t size)
{
	return collect(reader_of(parser), &reader_of(parser)->first_line, bytes, size);
}

static int on_field_part(llhttp_t *parser, const char *bytes, size_t size)
{
	/* What is passed on is built from these parts, so none may break a line or a string. */
	if (memchr(bytes, '\0', size) || memchr(bytes, '\r', size) || memchr(bytes, '\n', size)) {
		llhttp_set_error_reason(parser, "a header holds a control character");
		return HPE_USER;
	}
	return collect(reader_of(parser), &reader_of(parser)->fields, bytes, size);
}

static int on_field_part_end(llhttp_t *parser)
{
	return collect(reader_of(parser), &reader_of(parser)->fields, "", 1);
}

static int on_head(llhttp_t *parser)
{
	reader_of(parser)->in_body = true;
	return reader_of(parser)->handlers->head(reader_of(parser));
}

static int on_body(llhttp_t *parser, const char *bytes, size_t size)
{
	reader_of(parser)->handlers->body(reader_of(parser), bytes, size);
	return 0;
}

static int on_end(llhttp_t *parser)
{
	reader_of(parser)->handlers->end(reader_of(parser));
	return HPE_PAUSED;
}

static const llhttp_settings_t settings = {
	.on_message_begin = on_begin,
	.on_url = on_first_line,
	.on_status = on_first_line,
	.on_header_field = on_field_part,
	.on_header_field_complete = on_field_part_end,
	.on_header_value = on_field_part,
	.on_header_value_complete = on_field_part_end,
	.on_headers_complete = on_head,
	.on_body = on_body,
	.on_message_complete = on_end,
};

void http_reader_init(struct http_reader *reader, llhttp_type_t type,
		      const struct http_handlers *handlers, void *context)
{
	*reader = (struct http_reader){ .handlers = handlers, .context = context };
	llhttp_init(&reader->parser, type, &settings);
}

void http_reader_release(struct http_reader *reader)
{
	text_release(&reader->first_line);
	text_release(&reader->fields);
}

ssize_t http_reader_feed(struct http_reader *reader, const char *bytes, size_t size)
{
	llhttp_t *parser = &reader->parser;
	llhttp_errno_t result = llhttp_execute(parser, bytes, size);

	/* A request for an upgrade that the server has declined is followed by ordinary ones. */
	if (result == HPE_PAUSED_UPGRADE && llhttp_get_error_pos(parser) == bytes) {
		llhttp_resume_after_upgrade(parser);
		result = llhttp_execute(parser, bytes, size);
	}
	if (result == HPE_OK)
		return size;
	if (result != HPE_PAUSED)
		return -1;
	llhttp_resume(parser);
	return llhttp_get_error_pos(parser) - bytes;
}

bool http_next_field(const struct http_reader *reader, struct http_field *field)
{
	const char *next =
		field->name ? field->value + strlen(field->value) + 1 : reader->fields.bytes;
	const char *end = reader->fields.bytes + reader->fields.length;

	if (!next || next >= end || next + strlen(next) + 1 >= end)
		return false;
	*field = (struct http_field){ next, next + strlen(next) + 1 };
	return true;
}

const char *http_only_field(const struct http_reader *reader, const char *name)
{
	const char *value = NULL;

	http_for_each_field(field, reader) {
		if (!strcasecmp(field.name, name))
			value = value ? "," : field.value;
	}
	return value;
}
