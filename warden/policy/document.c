/* Reading a policy file. A project's may be hostile, so its size, depth and lists are bounded. */
#include <search.h>
#include <string.h>
#include <yaml.h>

#include "base/log.h"
#include "warden/policy/builder.h"
#include "warden/policy/glob.h"

#define DEPTH_MAX 8
#define WORDS_MAX 64
/* Only a file full of keys without values, which no policy is, can have more. */
#define VALUES_MAX (POLICY_FILE_MAX / 2)
#define METHOD_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz-"

struct reader {
	struct builder *builder;
	const char *path, *content;
	const char *origin; /* the last that was made, which is of `line` */
	size_t line;
	yaml_document_t document;
	struct open_node {
		int index, key; /* the key, if any, waits for its value */
	} open[DEPTH_MAX + 1];
	int depth;
};

/* Makes the mark the origin of what follows, complaints included. */
static void move_to(struct reader *reader, yaml_mark_t mark)
{
	if (!reader->origin || reader->line != mark.line)
		reader->origin =
			builder_printf(reader->builder, "%s:%zu", reader->path, mark.line + 1);
	reader->line = mark.line;
	reader->builder->origin = reader->origin ?: reader->path;
}

static yaml_node_t *visit(struct reader *reader, int index)
{
	yaml_node_t *node = yaml_document_get_node(&reader->document, index);

	move_to(reader, node->start_mark);
	return node;
}

static bool is_blank(const yaml_node_t *node)
{
	return node->type == YAML_SCALAR_NODE && !node->data.scalar.length &&
	       node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
}

/* NULL and a problem for anything but text. */
static const char *text_of(struct reader *reader, const yaml_node_t *node, const char *what)
{
	const char *text = (const char *)node->data.scalar.value;

	if (node->type == YAML_SCALAR_NODE && strlen(text) == node->data.scalar.length)
		return text;
	builder_complain(reader->builder, "%s must be plain text; put it in quotes", what);
	return NULL;
}

/* A single item stands for a list of one. Gives the items' indexes. */
static size_t items_of(const yaml_node_t *node, const int *own_index, const int **items)
{
	bool is_list = node->type == YAML_SEQUENCE_NODE;

	*items = is_list ? node->data.sequence.items.start : own_index;
	return is_list ? (size_t)(node->data.sequence.items.top - *items) : !is_blank(node);
}

/* Gives the pair's key, or NULL and a problem if it is not one of `choices` or is there twice. */
static const char *read_key(struct reader *reader, const yaml_node_t *mapping,
			    const yaml_node_pair_t *pair, const struct policy_words *choices)
{
	const char *key = text_of(reader, visit(reader, pair->key), "a key");
	size_t choice = 0;

	if (!key)
		return NULL;
	while (choice < choices->count && strcmp(choices->items[choice], key) != 0)
		choice++;
	if (choice == choices->count) {
		builder_fail_choice(reader->builder, "key", key, choices);
		return NULL;
	}
	while (pair-- > mapping->data.mapping.pairs.start) {
		const yaml_node_t *earlier = yaml_document_get_node(&reader->document, pair->key);

		if (!strcmp((const char *)earlier->data.scalar.value, key)) {
			builder_complain(reader->builder, "%s is given twice; merge the two", key);
			return NULL;
		}
	}
	return key;
}

#define for_each_pair(pair, node)                                             \
	for (const yaml_node_pair_t *pair = (node)->data.mapping.pairs.start; \
	     pair < (node)->data.mapping.pairs.top; pair++)

/* The warden reads these too, and cannot look into a container's root. */
static const char *locate_program(struct builder *builder, const char *name)
{
	const char *path = builder_absolute_path(builder, name);

	return builder->policy->for_container ? path : builder_resolve(builder, path);
}

/* In the form that decisions compare, or NULL and a problem. */
static const char *check_word(struct builder *builder, const char *key, const char *word)
{
	size_t depth = 0;

	for (const char *slash = word; (slash = strchr(slash, '/')); slash++)
		depth++;
	if (!word[0] || depth >= GLOB_DEPTH_MAX)
		builder_complain(builder, "each of %s must have from 1 to %d components", key,
				 GLOB_DEPTH_MAX);
	else if (!strcmp(key, "methods") && word[strspn(word, METHOD_LETTERS)])
		builder_complain(builder,
				 "\"%.80s\" is not a method; write a list such as [GET, HEAD]",
				 word);
	else if (!strcmp(key, "paths") && (word[0] != '/' || strchr(word, '%')))
		builder_complain(builder, "\"%.80s\" must start with /, and have no %%-escape",
				 word);
	else if (strcmp(key, "programs") != 0)
		return builder_printf(builder, "%s", word);
	else if (depth)
		return locate_program(builder, word);
	else
		return builder_printf(builder, "/**/%s", word);
	return NULL;
}

static int read_words(struct reader *reader, const int *index, const char *key,
		      struct policy_words *words)
{
	struct builder *builder = reader->builder;
	const int *items;
	size_t count = items_of(visit(reader, *index), index, &items);

	if (!count || count > WORDS_MAX)
		return builder_fail(builder,
				    "%s must have from 1 to %d items; leave it out to mean any",
				    key, WORDS_MAX);
	for (size_t i = 0; i < count; i++) {
		const char *word = text_of(reader, visit(reader, items[i]), key);

		if (!word || builder_add_word(builder, words, check_word(builder, key, word)))
			return -1;
	}
	return 0;
}

static int read_host_rule(struct reader *reader, const yaml_node_t *node,
			  const struct setting *setting)
{
	const char *keys[] = { "host", "programs", "methods", "paths" }, *host = NULL;
	struct policy_rule rule = { 0 };

	for_each_pair(pair, node) {
		const char *key = read_key(reader, node, pair,
					   &(struct policy_words){ keys, ARRAY_SIZE(keys) });

		if (!key)
			return -1;
		if (!strcmp(key, "host")) {
			host = text_of(reader, visit(reader, pair->value), key);
			continue;
		}

		struct policy_words *words = !strcmp(key, "programs")  ? &rule.programs
					     : !strcmp(key, "methods") ? &rule.methods
								       : &rule.paths;

		if (read_words(reader, &pair->value, key, words))
			return -1;
	}
	move_to(reader, node->start_mark);
	if (!host)
		return builder_fail(reader->builder, "this rule has no host; add \"host: NAME\"");
	return builder_add_host(reader->builder, setting, host, rule);
}

static int compare_texts(const void *a, const void *b)
{
	return strcmp(a, b);
}

static void leave_text(void *text)
{
}

static void forget_texts(void **texts)
{
	tdestroy(*texts, leave_text);
}

static bool is_repeated(const char *text, void **texts)
{
	const char **first = text ? tsearch(text, texts, compare_texts) : NULL;

	return first && *first != text;
}

static int read_setting(struct reader *reader, const int *index, const struct setting *setting)
{
	const int *items = index;
	size_t count = setting->is_list ? items_of(visit(reader, *index), index, &items) : 1;
	__attribute__((cleanup(forget_texts))) void *programs = NULL;

	for (size_t i = 0; i < count; i++) {
		const yaml_node_t *node = visit(reader, items[i]);

		if (node->type == YAML_MAPPING_NODE && setting->kind == RULE_HOST) {
			if (read_host_rule(reader, node, setting))
				return -1;
			continue;
		}

		const char *text = text_of(reader, node, setting->key);

		/* It would be searched for again, and add no rule that counts towards the limit. */
		if (setting->apply == apply_program && is_repeated(text, &programs))
			continue;
		if (builder_set(reader->builder, setting, text))
			return -1;
	}
	return 0;
}

/* The keys that follow `prefix`, which is "" or a section's name and a dot. */
static int list_keys(struct builder *builder, const char *prefix, struct policy_words *keys)
{
	for (const struct setting *setting = policy_settings; setting->key; setting++) {
		if (strncmp(setting->key, prefix, strlen(prefix)) != 0)
			continue;

		const char *rest = setting->key + strlen(prefix);
		const char *key = builder_printf(builder, "%.*s", (int)strcspn(rest, "."), rest);

		if (key && keys->count && !strcmp(keys->items[keys->count - 1], key))
			continue;
		if (builder_add_word(builder, keys, key))
			return -1;
	}
	return 0;
}

static const struct setting *find_setting(const char *prefix, const char *key)
{
	for (const struct setting *setting = policy_settings; setting->key; setting++)
		if (!strncmp(setting->key, prefix, strlen(prefix)) &&
		    !strcmp(setting->key + strlen(prefix), key))
			return setting;
	return NULL;
}

static int read_section(struct reader *reader, int index, const char *name)
{
	const yaml_node_t *node = visit(reader, index);
	const char *prefix = builder_printf(reader->builder, "%s.", name);
	struct policy_words keys = { 0 };

	if (!prefix || list_keys(reader->builder, prefix, &keys))
		return -1;
	ensure(keys.items);
	if (is_blank(node))
		return 0;
	if (node->type != YAML_MAPPING_NODE)
		return builder_fail(reader->builder, "%s must hold keys, such as \"%s:\"", name,
				    keys.items[0]);
	for_each_pair(pair, node) {
		const char *key = read_key(reader, node, pair, &keys);

		if (!key || read_setting(reader, &pair->value, find_setting(prefix, key)))
			return -1;
	}
	return 0;
}

static bool is_text(const yaml_node_t *node, const char *text)
{
	return node->type == YAML_SCALAR_NODE &&
	       !strcmp((const char *)node->data.scalar.value, text);
}

/* Comes first, since a later version's keys would only confuse. */
static int check_version(struct reader *reader, const yaml_node_t *root)
{
	if (root && root->type == YAML_MAPPING_NODE) {
		for_each_pair(pair, root) {
			if (!is_text(visit(reader, pair->key), "version"))
				continue;
			if (is_text(visit(reader, pair->value), "1"))
				return 0;
			return builder_fail(reader->builder,
					    "this Picket reads only version %d; "
					    "upgrade it, or write \"version: %d\"",
					    POLICY_VERSION, POLICY_VERSION);
		}
	}
	move_to(reader, (yaml_mark_t){ 0 });
	return builder_fail(reader->builder, "a policy starts with \"version: %d\"; add that line",
			    POLICY_VERSION);
}

static int read_root(struct reader *reader)
{
	const yaml_node_t *root = yaml_document_get_root_node(&reader->document);
	struct policy_words keys = { 0 };

	if (check_version(reader, root) || builder_add_word(reader->builder, &keys, "version") ||
	    list_keys(reader->builder, "", &keys))
		return -1;
	for_each_pair(pair, root) {
		const char *key = read_key(reader, root, pair, &keys);

		if (!key)
			return -1;
		if (!strcmp(key, "version"))
			continue;

		const struct setting *setting = find_setting("", key);

		if (setting ? read_setting(reader, &pair->value, setting)
			    : read_section(reader, pair->value, key))
			return -1;
	}
	return 0;
}

/* libyaml places these by their offset alone. */
static int fail_encoding(struct reader *reader, const yaml_parser_t *parser)
{
	yaml_mark_t mark = { 0 };

	for (size_t i = 0; i < parser->problem_offset; i++)
		mark.line += reader->content[i] == '\n';
	move_to(reader, mark);
	return builder_fail(reader->builder, "this is not text (%s); save the file as UTF-8",
			    parser->problem);
}

static int fail_syntax(struct reader *reader, const yaml_parser_t *parser)
{
	if (parser->error == YAML_READER_ERROR)
		return fail_encoding(reader, parser);
	move_to(reader, parser->problem_mark);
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
	if (reader->depth <= DEPTH_MAX && index <= VALUES_MAX)
		return 0;
	move_to(reader, event->start_mark);
	if (index > VALUES_MAX)
		return builder_fail(reader->builder, "a policy may have %d values; remove some",
				    VALUES_MAX);
	return builder_fail(reader->builder, "a policy is at most %d levels deep", DEPTH_MAX);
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
		move_to(reader, event->start_mark);
		return builder_fail(reader->builder,
				    "put quotes around a value that starts with *");
	case YAML_DOCUMENT_START_EVENT:
		if (!yaml_document_get_root_node(&reader->document))
			return 0;
		move_to(reader, event->start_mark);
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

int builder_parse_document(struct builder *builder, const char *path, const char *content,
			   size_t length)
{
	struct reader reader = { builder, path, content };
	__attribute__((cleanup(yaml_parser_delete))) yaml_parser_t parser = { 0 };

	if (!yaml_parser_initialize(&parser) ||
	    !yaml_document_initialize(&reader.document, NULL, NULL, NULL, true, true))
		return builder_fail(builder, "out of memory");
	yaml_parser_set_input_string(&parser, (const unsigned char *)content, length);

	int result = load_document(&reader, &parser) ?: read_root(&reader);

	yaml_document_delete(&reader.document);
	builder->origin = NULL;
	return result;
}
