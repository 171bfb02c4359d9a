#include "warden/policy/builder.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"

#define SUGGESTED_LENGTH_MAX 32
#define SUGGESTED_DISTANCE_MAX 2

struct block {
	struct block *next;
	max_align_t bytes[];
};

void policy_free(struct policy *policy)
{
	if (!policy)
		return;
	for (struct block *block = policy->storage->blocks, *next; block; block = next) {
		next = block->next;
		free(block);
	}
	free(policy->storage);
	free(policy);
}

void builder_complain(struct builder *builder, const char *format, ...)
{
	scoped_free char *message = NULL;
	va_list arguments;

	if (builder->problem->length)
		return;
	va_start(arguments, format);
	if (vasprintf(&message, format, arguments) < 0)
		message = NULL;
	va_end(arguments);
	if (builder->origin)
		text_printf(builder->problem, "%s: ", builder->origin);
	text_printf(builder->problem, "%s", message ?: "out of memory");
}

/* Levenshtein's, in one row. */
static size_t edit_distance(const char *from, const char *to)
{
	size_t row[SUGGESTED_LENGTH_MAX + 1], length = strnlen(to, SUGGESTED_LENGTH_MAX);

	for (size_t i = 0; i <= length; i++)
		row[i] = i;
	for (; *from; from++) {
		size_t diagonal = row[0]++;

		for (size_t i = 1; i <= length; i++) {
			size_t replaced = diagonal + ((*from | ' ') != (to[i - 1] | ' '));

			diagonal = row[i];
			row[i] = min(replaced, min(row[i], row[i - 1]) + 1);
		}
	}
	return row[length];
}

int builder_fail_choice(struct builder *builder, const char *what, const char *word,
			const struct policy_words *choices)
{
	scoped_text struct text all = { 0 };
	size_t least = SUGGESTED_DISTANCE_MAX + 1;
	const char *nearest = NULL;

	for (size_t i = 0; i < choices->count; i++) {
		size_t distance = edit_distance(word, choices->items[i]);

		if (distance < least) {
			least = distance;
			nearest = choices->items[i];
		}
		text_printf(&all, "%s%s", i ? ", " : "", choices->items[i]);
	}
	if (nearest)
		return builder_fail(builder, "unknown %s \"%.80s\"; did you mean \"%s\"?", what,
				    word, nearest);
	return builder_fail(builder, "unknown %s \"%.80s\"; use one of: %s", what, word,
			    all.bytes ?: "");
}

void *builder_allocate(struct builder *builder, size_t size)
{
	struct policy_storage *storage = builder->policy->storage;
	struct block *block = zalloc(sizeof(*block) + size);

	if (!block) {
		builder_complain(builder, "out of memory");
		return NULL;
	}
	block->next = storage->blocks;
	storage->blocks = block;
	return block->bytes;
}

static char *keep_formatted(struct builder *builder, const char *format, va_list arguments)
{
	char *formatted;
	int length = vasprintf(&formatted, format, arguments);

	if (length < 0) {
		builder_complain(builder, "out of memory");
		return NULL;
	}

	char *string = builder_allocate(builder, length + 1);

	if (string)
		memcpy(string, formatted, length);
	free(formatted);
	return string;
}

char *builder_printf(struct builder *builder, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);

	char *string = keep_formatted(builder, format, arguments);

	va_end(arguments);
	return string;
}

int builder_warn(struct builder *builder, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);

	const char *warning = keep_formatted(builder, format, arguments);

	va_end(arguments);
	return builder_add_word(builder, &builder->policy->warnings, warning);
}

void *builder_grow(struct builder *builder, void *array, size_t count, size_t size)
{
	/* Its capacity is the next power of two. */
	if (count & (count - 1))
		return array;

	void *larger = builder_allocate(builder, max(2 * count, 1UL) * size);

	if (larger && count)
		memcpy(larger, array, count * size);
	return larger;
}

int builder_add_word(struct builder *builder, struct policy_words *words, const char *word)
{
	const char **items = builder_grow(builder, words->items, words->count, sizeof(*items));

	if (!items || !word)
		return -1;
	items[words->count++] = word;
	words->items = items;
	return 0;
}

int builder_add_rule(struct builder *builder, struct policy_rule rule)
{
	struct policy *policy = builder->policy;

	if (policy->rule_count == POLICY_RULES_MAX)
		return builder_fail(builder,
				    "a policy may have %d rules; use wildcards to make fewer",
				    POLICY_RULES_MAX);

	struct policy_rule *rules =
		builder_grow(builder, policy->rules, policy->rule_count, sizeof(rule));

	if (!rules || !rule.text)
		return -1;
	rule.origin = builder->origin;
	rules[policy->rule_count++] = rule;
	policy->rules = rules;
	return 0;
}

static int note_source(struct builder *builder, const char *path, const struct stat *status)
{
	struct policy_storage *storage = builder->policy->storage;
	struct policy_source *sources =
		builder_grow(builder, storage->sources, storage->source_count, sizeof(*sources));

	if (!sources)
		return -1;
	sources[storage->source_count++] = (struct policy_source){ path, *status };
	storage->sources = sources;
	return 0;
}

int builder_read(struct builder *builder, const char *path, char **content, size_t *length)
{
	struct stat status = { 0 };

	*content = NULL;
	if (!path)
		return -1;

	scoped_close int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

	if (fd < 0 && (errno == ENOENT || errno == ENOTDIR))
		return note_source(builder, path, &status);
	if (fd < 0 || fstat(fd, &status))
		return builder_fail(builder, "cannot read %s: %m", path);
	if (!S_ISREG(status.st_mode) || status.st_size > POLICY_FILE_MAX)
		return builder_fail(builder, "%s must be a regular file of at most %d KiB", path,
				    POLICY_FILE_MAX >> 10);
	*content = builder_allocate(builder, status.st_size + 1);
	if (!*content)
		return -1;
	*length = status.st_size;
	if (read(fd, *content, *length) != status.st_size)
		return builder_fail(builder, "cannot read all of %s; try again", path);
	return note_source(builder, path, &status);
}
