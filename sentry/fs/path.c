/* From a place in the tree back to its name. */
#include "sentry/fs/path.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "sentry/fs/mount.h"

/*
 * Moves `at`, which is borrowed, off any mount's root and onto the dentry that gives it its name.
 * Returns false if there is none, as at `root` or the top of the tree.
 */
static bool find_name(struct path *at, const struct path *root)
{
	while (!path_equal(at, root)) {
		if (at->dentry != at->mount->root)
			return at->dentry->parent;
		if (!at->mount->point.mount)
			return false;
		*at = at->mount->point;
	}
	return false;
}

bool path_is_within(const struct path *path, const struct path *root)
{
	struct path at = *path;

	while (find_name(&at, root))
		at.dentry = at.dentry->parent;
	return path_equal(&at, root);
}

static ssize_t format_unnamed(const struct dentry *dentry, char *buffer, size_t size)
{
	const struct attributes *attr = &dentry->inode->attr;
	int length;

	if (dentry->name[0])
		length = snprintf(buffer, size, "%s", dentry->name);
	else
		length = snprintf(buffer, size, "%s:[%" PRIu64 "]",
				  S_ISSOCK(attr->mode) ? "socket" : "pipe", attr->number);
	return (size_t)length < size ? length : -ENAMETOOLONG;
}

/* Text that is built from its end. */
struct backward_text {
	char *buffer;
	size_t start;
	bool overflowed;
};

static void prepend(struct backward_text *text, const char *bytes, size_t length)
{
	if (length > text->start) {
		text->overflowed = true;
		return;
	}
	text->start -= length;
	memcpy(text->buffer + text->start, bytes, length);
}

ssize_t path_format(const struct path *path, const struct path *root, char *buffer, size_t size)
{
	struct backward_text text = { buffer, size };
	const char *suffix = dentry_is_removed(path->dentry) ? " (deleted)" : "";
	struct path at = *path;
	size_t end;

	if (path->mount == mount_of_unnamed())
		return format_unnamed(path->dentry, buffer, size);

	prepend(&text, suffix, strlen(suffix) + 1);
	end = text.start;
	while (!text.overflowed && find_name(&at, root ?: mount_root())) {
		prepend(&text, at.dentry->name, at.dentry->name_length);
		prepend(&text, "/", 1);
		at.dentry = at.dentry->parent;
	}
	if (text.start == end)
		prepend(&text, "/", 1);
	if (text.overflowed)
		return -ENAMETOOLONG;
	memmove(buffer, buffer + text.start, size - text.start);
	return size - text.start - 1;
}

int path_permission(struct task *task, const struct path *path, int access)
{
	struct inode *inode = path_inode(path);
	mode_t mode = inode->attr.mode;

	if ((access & W_OK) && (path->mount->flags & MOUNT_READ_ONLY) &&
	    (S_ISREG(mode) || S_ISDIR(mode) || S_ISLNK(mode)))
		return -EROFS;
	if ((access & X_OK) && (path->mount->flags & MOUNT_NO_EXEC) && S_ISREG(mode))
		return -EACCES;
	return inode_permission(task, inode, access);
}
