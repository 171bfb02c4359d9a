/* A negative errno in place of a pointer, so that one return value carries either. */
#pragma once

#include <errno.h>

#include "base/compiler.h"

#define MAX_ERRNO 4095

static inline void *err_ptr(long error)
{
	return (void *)error;
}

static inline int ptr_err(const void *pointer)
{
#ifdef __clang_analyzer__
	/* It cannot work out that an error pointer is never 0. */
	if ((int)(long)pointer >= 0)
		__builtin_unreachable();
#endif
	return (int)(long)pointer;
}

static inline bool is_err(const void *pointer)
{
	return unlikely((unsigned long)pointer >= (unsigned long)-MAX_ERRNO);
}

static inline bool is_err_or_null(const void *pointer)
{
	return !pointer || is_err(pointer);
}

/* Turns the C library's -1 and errno into a negative errno. */
static inline long host_result(long result)
{
	return result < 0 ? -errno : result;
}
