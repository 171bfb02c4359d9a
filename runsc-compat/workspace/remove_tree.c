/*
 * A guest chooses the depth of what it leaves, so this holds no descriptor or frame for each level:
 * it moves every directory that is not empty up to the top, and goes round until nothing is left.
 */
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "host/failure.h"
#include "runsc-compat/workspace/record.h"

DEFINE_CLEANUP(DIR, closedir)
#define scoped_listing scoped(closedir)

static DIR *open_listing(int parent, const char *name)
{
	int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	return fd < 0 ? NULL : fdopendir(fd);
}

static const char *next_name(DIR *listing)
{
	for (const struct dirent *entry; (entry = readdir(listing));)
		if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
			return entry->d_name;
	return NULL;
}

/* Gives 0 if it is gone, 1 for a directory that holds more and is now open to us, or -1. */
static int try_to_remove(int parent, const char *name)
{
	if (!unlinkat(parent, name, 0) ||
	    (errno == EISDIR && !unlinkat(parent, name, AT_REMOVEDIR)))
		return 0;
	if (errno != ENOTEMPTY)
		return errno == ENOENT ? 0 : -1;
	if (!faccessat(parent, name, R_OK | W_OK | X_OK, 0))
		return 1;
	return fchmodat(parent, name, S_IRWXU, AT_SYMLINK_NOFOLLOW) ?: 1;
}

static int move_to_top(int parent, const char *name, int top)
{
	static unsigned long moved;
	char new_name[32];

	do
		snprintf(new_name, sizeof(new_name), "removing-%lu", moved++);
	while (!faccessat(top, new_name, F_OK, AT_SYMLINK_NOFOLLOW));
	return renameat(parent, name, top, new_name);
}

static int empty_into_top(int top, const char *directory)
{
	scoped_listing DIR *listing = open_listing(top, directory);

	for (const char *name; listing && (name = next_name(listing));) {
		int left = try_to_remove(dirfd(listing), name);

		if (left < 0 || (left && move_to_top(dirfd(listing), name, top)))
			return -1;
	}
	return listing ? 0 : -1;
}

static int remove_one_level(const char *path)
{
	scoped_listing DIR *top = open_listing(AT_FDCWD, path);

	for (const char *name; top && (name = next_name(top));) {
		int left = try_to_remove(dirfd(top), name);

		if (left < 0 || (left && (empty_into_top(dirfd(top), name) ||
					  try_to_remove(dirfd(top), name) < 0)))
			return -1;
	}
	return top ? 0 : -1;
}

int remove_tree(const char *path)
{
	int left;

	while ((left = try_to_remove(AT_FDCWD, path)) > 0)
		if (remove_one_level(path))
			break;
	return left ? fail_errno("cannot remove %s", path) : 0;
}
