/* A table of descriptors, shared by tasks that were cloned with CLONE_FILES. Nothing blocks. */
#pragma once

#include "sentry/fs/file.h"

/* The ceiling of RLIMIT_NOFILE: /proc/sys/fs/nr_open. */
#define FD_LIMIT_MAX (1U << 20)

struct fd_slot {
	struct file *file;
	bool reserved, close_on_exec;
};

struct fd_table {
	struct ref ref;
	struct fd_slot *slots;
	unsigned capacity;
	unsigned first_free; /* none below it is */
	uint64_t removals;   /* how often a descriptor has lost its file */
	int last_removed;
};

/* NULL without memory. */
struct fd_table *fd_table_new(void);
struct fd_table *fd_table_copy(const struct fd_table *table);
/* Accepts NULL. The last reference closes every descriptor. */
void fd_table_put(struct fd_table *table);

static inline struct fd_table *fd_table_get(struct fd_table *table)
{
	ref_get(&table->ref);
	return table;
}

/* Gives the task a table of its own if it shares one. Returns 0 or -ENOMEM. */
int fd_table_unshare(struct task *task);
void fd_table_close_on_exec(struct fd_table *table);

/* No descriptor from here up is in use, until answers_review_descriptors() is called. */
unsigned fd_table_ceiling(const struct fd_table *table);

/* Any open file, O_PATH too, or NULL. Not a reference. */
static inline struct file *fd_peek(const struct fd_table *table, int fd)
{
	return (unsigned)fd < table->capacity ? table->slots[fd].file : NULL;
}

/* A reference, or NULL (EBADF). Only the second accepts a descriptor opened with O_PATH. */
struct file *fd_get(const struct fd_table *table, int fd);
struct file *fd_get_any(const struct fd_table *table, int fd);

/* The lowest open descriptor that is `from` or more, or -1. */
int fd_next(const struct fd_table *table, int from);

/*
 * Gives `file` the task's lowest free descriptor and returns it, or -errno. It takes over the
 * caller's reference even if it fails, and passes on an error pointer, so that a handler can end
 * with `return fd_install(task, file_new_anonymous(...), flags & O_CLOEXEC)`.
 */
int fd_install(struct task *task, struct file *file, bool close_on_exec);

/* The same in two steps, for a caller that must know of EMFILE first. Filling takes over `file`. */
int fd_reserve(struct task *task, unsigned lowest);
void fd_fill(struct fd_table *table, int fd, struct file *file, bool close_on_exec);
void fd_unreserve(struct fd_table *table, int fd);

/* As dup2(), with a reference of its own and no check of RLIMIT_NOFILE. Returns `fd` or -errno. */
int fd_replace(struct fd_table *table, int fd, struct file *file, bool close_on_exec);

/* Returns 0 or -EBADF. */
int fd_close(struct fd_table *table, int fd);
