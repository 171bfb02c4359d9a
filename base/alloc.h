/* Allocation. Everything here is zeroed, may return NULL, and is released with free(). */
#pragma once

#include <stdlib.h>

#include "base/compiler.h"

static inline void *zalloc(size_t size)
{
	return calloc(1, size);
}

#define new_object(type) ((type *)zalloc(sizeof(type)))
#define new_array(type, count) ((type *)calloc(count, sizeof(type)))

/* A size that does not fit becomes SIZE_MAX, which no allocation gets. */
static inline size_t size_of_parts(size_t head, size_t count, size_t each)
{
	size_t size;

	return mul_overflows(count, each, &size) || add_overflows(head, size, &size) ? SIZE_MAX
										     : size;
}

/* Of a struct with `count` elements in the array that ends it. */
#define size_with(object, array, count) \
	size_of_parts(sizeof(*(object)), count, sizeof((object)->array[0]))
