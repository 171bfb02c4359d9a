/*
 * Cleanup by scope. A module with a counted type gives it a qualifier:
 *
 *	DEFINE_CLEANUP(struct file, file_put)
 *	#define scoped_file scoped(file_put)
 */
#pragma once

#include <stdlib.h>
#include <unistd.h>

#include "base/errptr.h"

#define scoped(release) __attribute__((cleanup(release##_at_exit)))

/* The variable may hold NULL or an error pointer, for which nothing is done. */
#define DEFINE_CLEANUP(type, release)                       \
	static inline void release##_at_exit(type **object) \
	{                                                   \
		if (!is_err_or_null(*object))               \
			release(*object);                   \
	}

/* Moves ownership out of a scoped pointer. */
#define take(pointer)                           \
	({                                      \
		__auto_type taken_ = (pointer); \
		(pointer) = NULL;               \
		taken_;                         \
	})

static inline void free_at_exit(void *variable)
{
	void *memory = *(void **)variable;

	if (!is_err(memory))
		free(memory);
}
#define scoped_free scoped(free)

static inline void close_at_exit(const int *fd)
{
	if (*fd >= 0)
		close(*fd);
}
#define scoped_close scoped(close)

static inline int take_fd(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}
