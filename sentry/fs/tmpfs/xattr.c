/* Extended attributes in tmpfs. The VFS has checked who may use which. */
#include <linux/xattr.h>
#include <string.h>

#include "base/alloc.h"
#include "sentry/fs/tmpfs/node.h"
#include "sentry/task/task.h"

struct xattr {
	struct list link;
	size_t name_size, value_size;
	char bytes[]; /* the name, its NUL, and the value */
};

static bool has_prefix(const char *name, const char *prefix)
{
	return strncmp(name, prefix, strlen(prefix)) == 0;
}

static bool is_supported(const char *name)
{
	return has_prefix(name, XATTR_USER_PREFIX) || has_prefix(name, XATTR_SECURITY_PREFIX) ||
	       has_prefix(name, XATTR_TRUSTED_PREFIX);
}

static long cost(const struct xattr *xattr)
{
	return xattr ? sizeof(*xattr) + xattr->name_size + xattr->value_size : 0;
}

static struct xattr *find(struct tmpfs_node *node, const char *name)
{
	list_for_each(struct xattr, xattr, &node->xattrs, link)
		if (strcmp(xattr->bytes, name) == 0)
			return xattr;
	return NULL;
}

ssize_t tmpfs_get_xattr(struct task *task, struct dentry *dentry, const char *name, void *value,
			size_t size)
{
	const struct xattr *xattr = find(tmpfs_node_of(dentry->inode), name);

	if (!xattr)
		return is_supported(name) ? -ENODATA : -EOPNOTSUPP;
	if (size && size < xattr->value_size)
		return -ERANGE;
	if (size)
		memcpy(value, xattr->bytes + xattr->name_size, xattr->value_size);
	return xattr->value_size;
}

static struct xattr *xattr_new(const char *name, const void *value, size_t size)
{
	size_t name_size = strlen(name) + 1;
	struct xattr *xattr = malloc(size_with(xattr, bytes, size_of_parts(name_size, size, 1)));

	if (!xattr)
		return NULL;
	xattr->name_size = name_size;
	xattr->value_size = size;
	memcpy(mempcpy(xattr->bytes, name, name_size), value, size);
	return xattr;
}

int tmpfs_set_xattr(struct task *task, struct dentry *dentry, const char *name, const void *value,
		    size_t size, int flags)
{
	struct tmpfs_node *node = tmpfs_node_of(dentry->inode);
	struct xattr *old = find(node, name);

	if (!is_supported(name))
		return -EOPNOTSUPP;
	if (old && flags & XATTR_CREATE)
		return -EEXIST;
	if (!old && (!value || flags & XATTR_REPLACE))
		return -ENODATA;

	scoped_free struct xattr *xattr = value ? xattr_new(name, value, size) : NULL;
	int error = value && !xattr ? -ENOMEM : tmpfs_charge(node, cost(xattr) - cost(old));

	if (error)
		return error;
	if (old)
		list_remove(&old->link);
	free(old);
	if (xattr)
		list_append(&node->xattrs, &take(xattr)->link);
	node->inode.attr.ctime = inode_now();
	return 0;
}

ssize_t tmpfs_list_xattrs(struct task *task, struct dentry *dentry, char *names, size_t size)
{
	size_t used = 0;

	list_for_each(struct xattr, xattr, &tmpfs_node_of(dentry->inode)->xattrs, link) {
		if (has_prefix(xattr->bytes, XATTR_TRUSTED_PREFIX) &&
		    !task_capable(task, CAP_SYS_ADMIN))
			continue;
		if (size && xattr->name_size > size - used)
			return -ERANGE;
		if (size)
			memcpy(names + used, xattr->bytes, xattr->name_size);
		used += xattr->name_size;
	}
	return used;
}

void tmpfs_release_xattrs(struct tmpfs_node *node)
{
	list_for_each_safe(struct xattr, xattr, &node->xattrs, link)
		free(xattr);
}
