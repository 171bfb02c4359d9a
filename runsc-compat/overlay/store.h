/*
 * An overlay's directory, open beside its project:
 *
 *	version		OVERLAY_VERSION, in decimal
 *	upper/		the upper layer
 *	origins		the journal
 *
 * Paths are relative to both trees, and no link in either is ever followed.
 */
#pragma once

#include <sys/stat.h>

#include "base/hash.h"
#include "sentry/fs/overlay/format.h"

/* Enough of a file's status to tell whether it has changed. A mode of 0 means no file. */
struct stamp {
	mode_t mode;
	uint64_t number;
	int64_t size, modified, changed;
};

struct store {
	const char *directory, *project;
	int upper, lower, journal; /* all -1 if the guest has yet to run */
	struct hash_table origins;
};

/* Returns 0 or -1. Close it either way. */
int store_open(struct store *store, const char *directory, const char *project);
void store_close(struct store *store);
#define scoped_store __attribute__((cleanup(store_close)))

/* What the project had at `path` when the guest covered it. */
struct stamp store_origin(struct store *store, const char *path);
/* Returns 0 or -1. */
int store_set_origin(struct store *store, const char *path, struct stamp stamp);

/* These set errno and record no failure. */

/* `path` may be "" for the tree itself. Gives a descriptor or -1. */
int open_beneath(int tree, const char *path, int flags);
/* The same for the directory that holds `path`, with O_PATH. */
int open_parent_beneath(int tree, const char *path);
/* The same for a regular file, to read. */
int open_file_beneath(int tree, const char *path);
/* Stores a link's target in PATH_MAX bytes. Returns 0 or -1. */
int read_link_beneath(int tree, const char *path, char *target);
/* Returns 0, also if there is no such name, or -1. */
int stamp_of(int directory, const char *name, struct stamp *stamp);

/* A directory's times move with its entries, so only its kind is compared. */
bool stamp_equal(struct stamp a, struct stamp b);
