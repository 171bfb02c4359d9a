/*
 * The host's view of the guests' locks on one inode: a single owner that holds the union of them,
 * so that guests and host processes exclude one another.
 */
#pragma once

#include "sentry/fs/file.h"

/* Bytes `start` to `end`, both included. */
struct lock_range {
	off_t start, end;
	short type; /* F_RDLCK, F_WRLCK or F_UNLCK */
};

struct lock_mirror {
	struct host_fd *fd; /* NULL if the locks are not mirrored */
	bool writable;
	bool whole_file; /* flock(), not records */
};

/*
 * Never waits. Returns -EAGAIN if a host process is in the way, and otherwise 0: a host file system
 * that has no locks leaves the guests to exclude only each other.
 */
int lock_mirror_set(const struct lock_mirror *mirror, struct lock_range range);
/* If a host process is in the way of `range`, replaces it with that lock and returns true. */
bool lock_mirror_find_conflict(const struct lock_mirror *mirror, struct lock_range *range);

struct flock lock_range_to_flock(struct lock_range range);
