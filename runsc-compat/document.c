#include "runsc-compat/document.h"

#include <stdarg.h>
#include <string.h>

#include "base/cleanup.h"
#include "host/failure.h"
#include "host/files.h"

int document_load(const char *path, struct node *root)
{
	json_t **kept = arena_array(json_t *, 1);

	if (!kept || !(*kept = json_file_parse(path)))
		return -1;
	if (!json_is_object(*kept))
		return fail("%s: must hold an object, not an array", path);
	*root = (struct node){ .value = *kept, .file = path };
	return 0;
}

int document_print(json_t *value, bool indent)
{
	json_auto_t *owned = value;

	if (!owned)
		return fail_no_memory();
	if (json_dumpf(owned, stdout, indent ? JSON_INDENT(2) : JSON_COMPACT) ||
	    putchar('\n') == EOF || fflush(stdout))
		return fail_errno("cannot write to standard output");
	return 0;
}

int document_save(json_t *value, const char *path, mode_t mode)
{
	json_auto_t *owned = value;
	scoped_free char *text = owned ? json_dumps(owned, JSON_INDENT(2)) : NULL;
	const char *line = text ? arena_printf("%s\n", text) : NULL;

	if (!line)
		return fail("cannot encode %s: a path is not UTF-8, or memory ran out", path);
	return small_file_replace(path, line, mode) ? fail_errno("cannot write %s", path) : 0;
}

void node_complain(struct node node, const char *format, ...)
{
	char complaint[512];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(complaint, sizeof(complaint), format, arguments);
	va_end(arguments);
	failure_record("%s: %s %s", node.file, node.place, complaint);
}

static const char *type_name(json_type type)
{
	static const char *const names[] = {
		[JSON_OBJECT] = "an object",	[JSON_ARRAY] = "an array",
		[JSON_STRING] = "a string",	[JSON_INTEGER] = "a whole number",
		[JSON_REAL] = "a number",	[JSON_TRUE] = "true or false",
		[JSON_FALSE] = "true or false", [JSON_NULL] = "null",
	};

	return names[type];
}

static bool node_is(struct node node, json_type type)
{
	if (node.value && json_typeof(node.value) != type)
		node_complain(node, "must be %s, not %s", type_name(type),
			      type_name(json_typeof(node.value)));
	return node.value && json_typeof(node.value) == type;
}

printf_like(3) static struct node
	node_child(struct node parent, json_t *value, const char *format, ...)
{
	size_t used = strlen(parent.place);
	va_list arguments;

	parent.value = json_is_null(value) ? NULL : value;
	va_start(arguments, format);
	vsnprintf(parent.place + used, sizeof(parent.place) - used, format, arguments);
	va_end(arguments);
	return parent;
}

struct node node_get(struct node object, const char *key)
{
	json_t *value = node_is(object, JSON_OBJECT) ? json_object_get(object.value, key) : NULL;

	return node_child(object, value, "%s%s", object.place[0] ? "." : "", key);
}

struct node node_at(struct node array, size_t index)
{
	return node_child(array, json_array_get(array.value, index), "[%zu]", index);
}

size_t node_length(struct node array)
{
	return node_is(array, JSON_ARRAY) ? json_array_size(array.value) : 0;
}

struct strings node_keys(struct node object)
{
	struct strings keys = { 0 };

	if (!node_is(object, JSON_OBJECT))
		return keys;
	for (void *at = json_object_iter(object.value); at;
	     at = json_object_iter_next(object.value, at))
		strings_add(&keys, json_object_iter_key(at));
	return keys;
}

bool node_bool(struct node node)
{
	return !json_is_false(node.value) && node_is(node, JSON_TRUE);
}

const char *node_string(struct node node, const char *fallback)
{
	return node_is(node, JSON_STRING) ? json_string_value(node.value) : fallback;
}

const char *node_required_string(struct node node)
{
	if (!node.value)
		node_complain(node, "is missing");
	return node_string(node, "");
}

struct strings node_strings(struct node array)
{
	struct strings list = { 0 };

	for (size_t i = 0; i < node_length(array); i++) {
		struct node item = node_at(array, i);

		strings_add(&list, node_required_string(item));
		/* Millions of nulls fit in a document. */
		if (!json_is_string(item.value))
			break;
	}
	return list;
}

/* See json_file_parse(). A number too large for a double to hold exactly means "no limit". */
static bool is_whole_real(struct node node)
{
	double number = json_real_value(node.value);

	return json_is_real(node.value) && number >= -0x1p63 && number <= 0x1p64 &&
	       (number >= 0x1p63 || number == (double)(int64_t)number);
}

int64_t node_signed(struct node node, int64_t fallback)
{
	if (is_whole_real(node)) {
		double number = json_real_value(node.value);

		return number >= 0x1p63 ? INT64_MAX : (int64_t)number;
	}
	return node_is(node, JSON_INTEGER) ? json_integer_value(node.value) : fallback;
}

uint64_t node_unsigned(struct node node, uint64_t fallback)
{
	double number = json_number_value(node.value);

	if (number < 0) {
		node_complain(node, "must not be negative");
		return fallback;
	}
	if (is_whole_real(node))
		return number >= 0x1p64 ? UINT64_MAX : (uint64_t)number;
	return node_is(node, JSON_INTEGER) ? (uint64_t)json_integer_value(node.value) : fallback;
}

uint32_t node_u32(struct node node, uint32_t fallback)
{
	uint64_t number = node_unsigned(node, fallback);

	if (number <= UINT32_MAX)
		return number;
	node_complain(node, "must be at most %u", UINT32_MAX);
	return fallback;
}

const struct named_value *named_value_find(const struct named_value *table, const char *name)
{
	for (; table->name; table++)
		if (!strcmp(table->name, name))
			return table;
	return NULL;
}

unsigned long node_choice(struct node node, const struct named_value *table)
{
	const char *name = node_required_string(node);
	const struct named_value *entry = named_value_find(table, name);

	if (entry)
		return entry->value;
	node_complain(node, "\"%.64s\" is not supported; use a value such as \"%s\"", name,
		      table->name);
	return 0;
}

json_t *named_value_list(const struct named_value *table)
{
	json_t *names = json_array();

	for (; table->name; table++)
		json_array_append_new(names, json_string(table->name));
	return names;
}
