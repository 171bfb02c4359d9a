/* Places in the tree of mounts, and finding them by name. */
#pragma once

#include <fcntl.h>
#include <limits.h>

#include "sentry/fs/dentry.h"
#include "sentry/mm/usercopy.h"

struct mount;

/* Holds a reference to the dentry; mounts last for ever. A zeroed path is empty. */
struct path {
	struct mount *mount;
	struct dentry *dentry;
};

static inline struct path path_get(const struct path *path)
{
	dentry_get(path->dentry);
	return *path;
}

/* Leaves it empty. Harmless on an empty one. */
static inline void path_put(struct path *path)
{
	dentry_put(path->dentry);
	*path = (struct path){ 0 };
}

/* Declare as `scoped_path struct path path = { 0 };`. */
#define scoped_path __attribute__((cleanup(path_put)))

/* Makes `path` another reference to `to`, dropping what it held. */
static inline void path_set(struct path *path, const struct path *to)
{
	struct path copy = path_get(to);

	path_put(path);
	*path = copy;
}

static inline bool path_equal(const struct path *a, const struct path *b)
{
	return a->mount == b->mount && a->dentry == b->dentry;
}

static inline struct inode *path_inode(const struct path *path)
{
	return path->dentry->inode;
}

enum {
	/* The first five are openat2's RESOLVE_* flags. */
	WALK_NO_MOUNTS = 1 << 0,
	WALK_NO_MAGIC_LINKS = 1 << 1,
	WALK_NO_LINKS = 1 << 2,
	WALK_BENEATH = 1 << 3,
	WALK_IN_ROOT = 1 << 4,
	WALK_FOLLOW = 1 << 8,	 /* a link in the last component too */
	WALK_DIRECTORY = 1 << 9, /* the result must be one */
	WALK_EMPTY = 1 << 10,	 /* "" names `dirfd` itself */
};

/* The WALK_* flags that AT_SYMLINK_NOFOLLOW and AT_EMPTY_PATH ask for. */
static inline unsigned walk_flags_from_at(int flags)
{
	return (flags & AT_SYMLINK_NOFOLLOW ? 0 : WALK_FOLLOW) |
	       (flags & AT_EMPTY_PATH ? WALK_EMPTY : 0);
}

/* May block. Finds a file that exists, from `dirfd` or AT_FDCWD. Return 0 or -errno. */
int path_lookup(struct task *task, int dirfd, const char *name, unsigned flags,
		struct path *result);
int path_lookup_guest(struct task *task, int dirfd, guest_addr name, unsigned flags,
		      struct path *result);

/* A buffer for a path, which is too big to be zeroed on every call. */
#define PATH_BUFFER(name) char name[PATH_MAX] __attribute__((uninitialized))

/* Copies a path into PATH_MAX bytes. Returns 0 or -errno. */
int path_from_guest(struct task *task, char *to, guest_addr from);
/*
 * The same, but gives `to` or an error pointer. A call that makes or moves a name takes either, and
 * as in Linux reports the error only when its walk reaches that name.
 */
static inline const char *path_or_error(struct task *task, char *to, guest_addr from)
{
	return err_ptr(path_from_guest(task, to, from)) ?: to;
}

/*
 * Writes the name that /proc shows, as seen from `root` (NULL for the sandbox's): "/a/b",
 * "/a/b (deleted)", "pipe:[7]". Returns its length, less the terminator, or -ENAMETOOLONG.
 */
ssize_t path_format(const struct path *path, const struct path *root, char *buffer, size_t size);
/* Whether `path` is `root` or lies below it. */
bool path_is_within(const struct path *path, const struct path *root);

/* inode_permission(), and -EROFS for a write to a file on a read-only mount. */
int path_permission(struct task *task, const struct path *path, int access);
