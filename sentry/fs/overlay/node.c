/*
 * The overlay trusts none of its own dentries: each step of a walk asks both layers again, whose
 * caches answer without a request and already follow the host's changes. What makes that give the
 * same inode each time is a table of nodes by their top layer: by inode in the upper layer, where
 * hard links are one file, and by name in the lower, where each is copied up by itself.
 */
#include "sentry/fs/overlay/node.h"

#include <linux/magic.h>

#include "base/alloc.h"
#include "sentry/fs/mount.h"
#include "sentry/fs/overlay/overlay.h"

/* Inode numbers on a device other than the lower root's differ from this bit up. */
#define DEVICE_SHIFT 40

static const struct inode_ops overlay_inode_ops;

static const void *key_of(const struct dentry *upper, const struct dentry *lower)
{
	return upper ? (const void *)upper->inode : lower;
}

uint64_t overlay_number(const struct overlay *overlay, dev_t device, uint64_t number)
{
	return number ^ (device ^ overlay->lower->root->inode->attr.device) << DEVICE_SHIFT;
}

void overlay_node_update(struct overlay_node *node)
{
	struct attributes *attr = &node->inode.attr;
	uint64_t number = attr->number;

	*attr = overlay_top(node)->inode->attr;
	attr->number = number;
	attr->device = node->inode.fs->device;
	node->inode.has_capabilities = overlay_top(node)->inode->has_capabilities;
	/* A count of 1 tells find(1) that it says nothing about subdirectories. */
	if (node->upper && node->lower && attr->links)
		attr->links = 1;
	if (node->removed)
		attr->links = 0;
}

void overlay_node_set_layers(struct overlay_node *node, struct dentry *upper, struct dentry *lower)
{
	struct hash_table *nodes = &overlay_of(&node->inode)->nodes;
	scoped_dentry struct dentry *old_upper = node->upper;
	scoped_dentry struct dentry *old_lower = node->lower;
	const void *old_key = key_of(old_upper, old_lower), *key = key_of(upper, lower);

	node->upper = upper ? dentry_get(upper) : NULL;
	node->lower = lower ? dentry_get(lower) : NULL;
	if (old_key && key != old_key)
		hash_remove(nodes, &node->link);
	if (key && key != old_key)
		hash_insert(nodes, &node->link, hash_number((uintptr_t)key));
	if (key)
		overlay_node_update(node);
}

static struct overlay_node *find_node(struct overlay *overlay, const void *key)
{
	hash_for_each_match(struct overlay_node, node, &overlay->nodes, link,
			    hash_number((uintptr_t)key)) {
		if (key_of(node->upper, node->lower) == key && !node->removed)
			return node;
	}
	return NULL;
}

static struct overlay_node *new_node(struct overlay *overlay, const struct attributes *origin)
{
	struct overlay_node *node = new_object(struct overlay_node);

	if (!node)
		return NULL;
	inode_init(&node->inode, &overlay->fs, &overlay_inode_ops, origin->mode);
	node->inode.attr.number = overlay_number(overlay, origin->device, origin->number);
	if (S_ISDIR(origin->mode))
		node->inode.file_ops = &overlay_directory_ops;
	return node;
}

struct inode *overlay_node_get(struct overlay *overlay, struct dentry *upper, struct dentry *lower)
{
	struct overlay_node *node = find_node(overlay, key_of(upper, lower));

	if (node)
		inode_get(&node->inode);
	else
		node = new_node(overlay, &(lower ?: upper)->inode->attr);
	if (!node)
		return err_ptr(-ENOMEM);
	overlay_node_set_layers(node, upper, lower);
	return &node->inode;
}

static void overlay_release(struct inode *inode)
{
	overlay_node_set_layers(overlay_node_of(inode), NULL, NULL);
	free(overlay_node_of(inode));
}

int overlay_is_whiteout(struct task *task, struct dentry *upper)
{
	char target[sizeof(OVERLAY_WHITEOUT) + 1] = "";
	ssize_t length;

	if (!upper || !S_ISLNK(upper->inode->attr.mode) ||
	    upper->inode->attr.size != strlen(OVERLAY_WHITEOUT))
		return 0;
	length = upper->inode->ops->readlink(task, upper, target, sizeof(target) - 1);
	return length < 0 ? length : strcmp(target, OVERLAY_WHITEOUT) == 0;
}

/* The lower layer's file of this name, if `upper`, which may be NULL, lets it show. */
static struct dentry *find_lower(struct task *task, struct overlay_node *parent, const char *name,
				 const char *rest, struct dentry *upper)
{
	scoped_dentry struct dentry *lower = NULL;
	scoped_dentry struct dentry *opaque = NULL;

	if (upper && !inode_is_directory(upper->inode))
		return NULL;
	lower = layer_lookup(task, parent->lower, name, rest);
	if (!upper || is_err_or_null(lower))
		return take(lower);
	if (!inode_is_directory(lower->inode))
		return NULL;
	opaque = layer_lookup(task, upper, OVERLAY_OPAQUE, "");
	if (is_err(opaque))
		return take(opaque);
	return opaque ? NULL : take(lower);
}

/* A reference, NULL or an error pointer. */
static struct inode *find_inode(struct task *task, struct overlay_node *parent, const char *name,
				const char *rest)
{
	scoped_dentry struct dentry *upper = layer_lookup(task, parent->upper, name, rest);
	scoped_dentry struct dentry *lower = NULL;
	int whiteout = is_err(upper) ? ptr_err(upper) : overlay_is_whiteout(task, upper);

	if (whiteout)
		return whiteout < 0 ? err_ptr(whiteout) : NULL;
	lower = find_lower(task, parent, name, rest, upper);
	if (is_err(lower))
		return err_ptr(ptr_err(lower));
	return upper || lower ? overlay_node_get(overlay_of(&parent->inode), upper, lower) : NULL;
}

int overlay_find(struct task *task, struct dentry *directory, const char *name, const char *rest,
		 struct dentry **found)
{
	struct overlay_node *parent = overlay_node_of(directory->inode);
	bool absent = parent->removed || overlay_name_is_reserved(name);
	scoped_inode struct inode *inode = absent ? NULL : find_inode(task, parent, name, rest);

	*found = is_err(inode) ? (void *)inode : dentry_add(directory, name, inode, dentry_epoch());
	return is_err(*found) ? ptr_err(*found) : 0;
}

static struct dentry *overlay_lookup(struct task *task, struct dentry *directory, const char *name,
				     const char *rest)
{
	struct dentry *found = NULL;
	int error = overlay_locked(task, directory->inode,
				   overlay_find(task, directory, name, rest, &found));

	return error ? err_ptr(error) : found;
}

/* A reference, since a lookup or a copy-up may change the node while its caller blocks. */
static struct dentry *hold_top(const struct dentry *dentry)
{
	return dentry_get(overlay_top(overlay_node_of(dentry->inode)));
}

static ssize_t overlay_readlink(struct task *task, struct dentry *link, char *buffer, size_t size)
{
	scoped_dentry struct dentry *real = hold_top(link);

	return real->inode->ops->readlink(task, real, buffer, size);
}

static int overlay_refresh(struct task *task, struct dentry *dentry)
{
	struct overlay_node *node = overlay_node_of(dentry->inode);
	int error = layer_refresh(task, overlay_top(node));

	overlay_node_update(node);
	return error;
}

static int overlay_change(struct task *task, struct dentry *dentry,
			  const struct attribute_change *change)
{
	off_t kept = change->mask & CHANGE_SIZE ? change->size : FILE_SIZE_MAX;
	struct attribute_change passed = *change;
	int error = overlay_make_writable(task, dentry, kept);

	if (error)
		return error;

	scoped_dentry struct dentry *real = hold_top(dentry);

	passed.file = change->file ? overlay_file_real(change->file) : NULL;
	error = layer_change(task, real, &passed);
	overlay_node_update(overlay_node_of(dentry->inode));
	return error;
}

static ssize_t overlay_get_xattr(struct task *task, struct dentry *dentry, const char *name,
				 void *value, size_t size)
{
	scoped_dentry struct dentry *real = hold_top(dentry);

	return real->inode->ops->get_xattr(task, real, name, value, size);
}

static ssize_t overlay_list_xattrs(struct task *task, struct dentry *dentry, char *names,
				   size_t size)
{
	scoped_dentry struct dentry *real = hold_top(dentry);

	return real->inode->ops->list_xattrs(task, real, names, size);
}

static int overlay_set_xattr(struct task *task, struct dentry *dentry, const char *name,
			     const void *value, size_t size, int flags)
{
	int error = overlay_make_writable(task, dentry, FILE_SIZE_MAX);

	if (error)
		return error;

	scoped_dentry struct dentry *real = hold_top(dentry);

	return layer_set_xattr(task, real, name, value, size, flags);
}

static const struct inode_ops overlay_inode_ops = {
	.lookup = overlay_lookup,
	.create = overlay_create_name,
	.link = overlay_link,
	.remove = overlay_remove,
	.rename = overlay_rename,
	.readlink = overlay_readlink,
	.open = overlay_open,
	.refresh = overlay_refresh,
	.change = overlay_change,
	.get_xattr = overlay_get_xattr,
	.set_xattr = overlay_set_xattr,
	.list_xattrs = overlay_list_xattrs,
	.release = overlay_release,
};

static void overlay_catch_up(struct task *task, struct filesystem *fs)
{
	struct overlay *overlay = container_of(fs, struct overlay, fs);

	/* The upper layer changes only through this sentry. */
	overlay->lower->ops->catch_up(task, overlay->lower);
}

static bool overlay_is_current(struct task *task, struct dentry *dentry)
{
	return false;
}

static int overlay_statfs(struct task *task, struct dentry *dentry, struct statfs *result)
{
	struct filesystem *upper = overlay_of(dentry->inode)->upper;
	int error = upper->ops->statfs(task, upper->root, result);

	result->f_type = OVERLAYFS_SUPER_MAGIC;
	return error;
}

static int overlay_sync(struct task *task, struct filesystem *fs)
{
	struct filesystem *upper = container_of(fs, struct overlay, fs)->upper;

	return upper->ops->sync ? upper->ops->sync(task, upper) : 0;
}

struct filesystem *overlay_create(struct filesystem *lower, struct filesystem *upper,
				  struct filesystem *origins)
{
	static const struct filesystem_type type = { "overlay", OVERLAYFS_SUPER_MAGIC };
	static const struct filesystem_ops ops = {
		.catch_up = overlay_catch_up,
		.is_current = overlay_is_current,
		.statfs = overlay_statfs,
		.sync = overlay_sync,
	};
	scoped_free struct overlay *overlay = new_object(struct overlay);
	scoped_file struct file *journal = NULL;
	scoped_inode struct inode *root = NULL;

	if (!overlay)
		return err_ptr(-ENOMEM);
	if (!inode_is_directory(lower->root->inode) || !inode_is_directory(upper->root->inode))
		return err_ptr(-ENOTDIR);
	journal = origins ? layer_open(vfs_boot_task(), origins->root, O_WRONLY) : NULL;
	if (is_err(journal))
		return err_ptr(ptr_err(journal));

	filesystem_init(&overlay->fs, &type, &ops);
	mutex_init(&overlay->lock);
	overlay->lower = lower;
	overlay->upper = upper;
	root = overlay_node_get(overlay, upper->root, lower->root);
	if (is_err(root) || filesystem_set_root(&overlay->fs, root) < 0)
		return err_ptr(-ENOMEM);
	overlay->origins = take(journal);
	return &take(overlay)->fs;
}
