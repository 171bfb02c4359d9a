/* Allocation. Everything here is zeroed, may return NULL, and is released with free(). */
#pragma once

#include <stdlib.h>

static inline void *zalloc(size_t size)
{
	return calloc(1, size);
}

#define new_object(type) ((type *)zalloc(sizeof(type)))
#define new_array(type, count) ((type *)calloc(count, sizeof(type)))
