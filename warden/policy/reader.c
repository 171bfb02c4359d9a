#include "warden/policy/reader.h"

/* Only a file full of keys without values, which no policy is, can have more. */
#define VALUES_MAX (POLICY_FILE_MAX / 2)

void reader_move_to(struct reader *reader, yaml_mark_t mark)
{
	if (!reader->origin || reader->line != mark.line)
		reader->origin =
			builder_printf(reader->builder, "%s:%zu", reader->path, mark.line + 1);
	reader->line = mark.line;
	reader->builder->origin = reader->origin ?: reader->path;
}

/* libyaml places these by their offset alone. */
static int fail_encoding(struct reader *reader, const yaml_parser_t *parser)
{
	yaml_mark_t mark = { 0 };

	for (size_t i = 0; i < parser->problem_offset; i++)
		mark.line += reader->content[i] == '\n';
	reader_move_to(reader, mark);
	return builder_fail(reader->builder, "this is not text (%s); save the file as UTF-8",
			    parser->problem);
}

static int fail_syntax(struct reader *reader, const yaml_parser_t *parser)
{
	if (parser->error == YAML_READER_ERROR)
		return fail_encoding(reader, parser);
	reader_move_to(reader, parser->problem_mark);
	if (parser->problem && parser->eof && parser->unread <= 1 &&
	    parser->problem_mark.index == parser->mark.index)
		return builder_fail(
			reader->builder,
			"the file is cut short (%s); finish it, or close its quotes and brackets",
			parser->problem);
	return builder_fail(reader->builder,
			    "this is not YAML (%s); check the indentation, and put "
			    "quotes around a value that starts with * or [",
			    parser->problem ?: "out of memory");
}

static bool attach_node(yaml_document_t *document, struct open_node *parent, int index)
{
	if (yaml_document_get_node(document, parent->index)->type == YAML_SEQUENCE_NODE)
		return yaml_document_append_sequence_item(document, parent->index, index);

	int key = parent->key;

	parent->key = key ? 0 : index;
	return !key || yaml_document_append_mapping_pair(document, parent->index, key, index);
}

static int add_node(struct reader *reader, const yaml_event_t *event)
{
	yaml_document_t *document = &reader->document;
	int index;

	if (event->type == YAML_SCALAR_EVENT)
		index = yaml_document_add_scalar(document, NULL, event->data.scalar.value,
						 (int)event->data.scalar.length,
						 event->data.scalar.style);
	else if (event->type == YAML_SEQUENCE_START_EVENT)
		index = yaml_document_add_sequence(document, NULL, YAML_ANY_SEQUENCE_STYLE);
	else
		index = yaml_document_add_mapping(document, NULL, YAML_ANY_MAPPING_STYLE);
	if (!index ||
	    (reader->depth && !attach_node(document, &reader->open[reader->depth - 1], index)))
		return builder_fail(reader->builder, "out of memory");
	yaml_document_get_node(document, index)->start_mark = event->start_mark;
	if (event->type != YAML_SCALAR_EVENT)
		reader->open[reader->depth++] = (struct open_node){ index };
	if (reader->depth <= READER_DEPTH_MAX && index <= VALUES_MAX)
		return 0;
	reader_move_to(reader, event->start_mark);
	if (index > VALUES_MAX)
		return builder_fail(reader->builder, "a policy may have %d values; remove some",
				    VALUES_MAX);
	return builder_fail(reader->builder, "a policy is at most %d levels deep",
			    READER_DEPTH_MAX);
}

static int take_event(struct reader *reader, const yaml_event_t *event)
{
	switch (event->type) {
	case YAML_SCALAR_EVENT:
	case YAML_SEQUENCE_START_EVENT:
	case YAML_MAPPING_START_EVENT:
		return add_node(reader, event);
	case YAML_SEQUENCE_END_EVENT:
	case YAML_MAPPING_END_EVENT:
		reader->depth--;
		return 0;
	case YAML_ALIAS_EVENT:
		/* An alias would let a small file stand for a vast one. */
		reader_move_to(reader, event->start_mark);
		return builder_fail(reader->builder,
				    "put quotes around a value that starts with *");
	case YAML_DOCUMENT_START_EVENT:
		if (!yaml_document_get_root_node(&reader->document))
			return 0;
		reader_move_to(reader, event->start_mark);
		return builder_fail(reader->builder, "a policy is one document; remove the others");
	default:
		return 0;
	}
}

/*
 * yaml_parser_load() would compare each anchor with all before it, and keep each node's tag with a
 * copy of its prefix: seconds and gigabytes, for two things that mean nothing in a policy.
 */
static int load_document(struct reader *reader, yaml_parser_t *parser)
{
	for (;;) {
		__attribute__((cleanup(yaml_event_delete))) yaml_event_t event = { 0 };

		if (!yaml_parser_parse(parser, &event))
			return fail_syntax(reader, parser);
		if (event.type == YAML_STREAM_END_EVENT)
			return 0;
		if (take_event(reader, &event))
			return -1;
	}
}

int reader_load(struct reader *reader, size_t length)
{
	__attribute__((cleanup(yaml_parser_delete))) yaml_parser_t parser = { 0 };

	if (!yaml_parser_initialize(&parser) ||
	    !yaml_document_initialize(&reader->document, NULL, NULL, NULL, true, true))
		return builder_fail(reader->builder, "out of memory");
	yaml_parser_set_input_string(&parser, (const unsigned char *)reader->content, length);
	return load_document(reader, &parser);
}
