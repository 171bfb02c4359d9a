/*
 * Memory that lasts as long as the command does: what is read from a configuration, and the paths
 * made from it. These record a failure and give NULL if there is none left.
 */
#pragma once

#include "base/compiler.h"

/* Zeroed. */
void *arena_allocate(size_t count, size_t size);
#define arena_array(type, count) ((type *)arena_allocate(count, sizeof(type)))

printf_like(1) char *arena_printf(const char *format, ...);

/* Frees all of it, for a process that reads one configuration after another. */
void arena_release(void);

/* Strings that others own. Once any has been added, `items` ends with NULL. */
struct strings {
	const char **items;
	size_t count, capacity;
};

/* Returns 0 or -1. NULL stands for a failure that has been recorded. */
int strings_add(struct strings *list, const char *item);
