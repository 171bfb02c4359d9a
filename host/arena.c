#include "host/arena.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "host/failure.h"

struct block {
	struct block *next;
	max_align_t bytes[];
};

/* Keeps every block reachable, so that a leak checker reports only what is really lost. */
static struct block *blocks;

void *arena_allocate(size_t count, size_t size)
{
	struct block *block = NULL;
	size_t total;

	if (!mul_overflows(count, size, &total) && !add_overflows(total, sizeof(*block), &total))
		block = zalloc(total);
	if (!block) {
		failure_record("out of memory");
		return NULL;
	}
	block->next = blocks;
	blocks = block;
	return block->bytes;
}

void arena_release(void)
{
	while (blocks) {
		struct block *block = blocks;

		blocks = block->next;
		free(block);
	}
}

char *arena_printf(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
	va_end(arguments);

	char *text = arena_allocate(size, 1);

	if (!text)
		return NULL;
	va_start(arguments, format);
	vsnprintf(text, size, format, arguments);
	va_end(arguments);
	return text;
}

int strings_add(struct strings *list, const char *item)
{
	if (!item)
		return -1;
	if (list->count + 1 >= list->capacity) {
		size_t capacity = 2 * list->count + 8;
		const char **items = arena_array(const char *, capacity);

		if (!items)
			return -1;
		if (list->count)
			memcpy(items, list->items, list->count * sizeof(*items));
		list->items = items;
		list->capacity = capacity;
	}
	list->items[list->count++] = item;
	return 0;
}
