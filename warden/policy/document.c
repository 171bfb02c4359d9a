/* What the keys of a policy file mean. A project's may be hostile, so its lists are bounded. */
#include <search.h>
#include <string.h>

#include "base/log.h"
#include "warden/policy/builder.h"
#include "warden/policy/glob.h"
#include "warden/policy/reader.h"

#define WORDS_MAX 64
#define METHOD_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz-"

static yaml_node_t *visit(struct reader *reader, int index)
{
	yaml_node_t *node = yaml_document_get_node(&reader->document, index);

	reader_move_to(reader, node->start_mark);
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
	reader_move_to(reader, node->start_mark);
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
	reader_move_to(reader, (yaml_mark_t){ 0 });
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

int builder_parse_document(struct builder *builder, const char *path, const char *content,
			   size_t length)
{
	struct reader reader = { builder, path, content };
	int result = reader_load(&reader, length) ?: read_root(&reader);

	yaml_document_delete(&reader.document);
	builder->origin = NULL;
	return result;
}
