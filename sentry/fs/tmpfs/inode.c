/* The inodes of tmpfs. Its directories are the VFS's dentries. */
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "sentry/fs/tmpfs/node.h"

#define EMPTY_DIRECTORY_SIZE 40

int tmpfs_charge(struct tmpfs_node *node, long bytes)
{
	struct quota *metadata = &tmpfs_of(node)->metadata;

	if (bytes > 0 && (uint64_t)bytes > quota_left(metadata))
		return -ENOSPC;
	metadata->used += bytes;
	node->metadata += bytes;
	return 0;
}

static struct inode *tmpfs_create(struct task *task, struct dentry *directory, const char *name,
				  const struct inode_request *request)
{
	return tmpfs_inode_new(directory->inode->fs, request);
}

static int tmpfs_link(struct task *task, struct dentry *source, struct dentry *directory,
		      const char *name)
{
	struct inode *inode = source->inode;

	return inode->attr.links ? tmpfs_charge(tmpfs_node_of(inode), TMPFS_INODE_COST) : 0;
}

static int tmpfs_remove(struct task *task, struct dentry *victim)
{
	struct inode *inode = victim->inode;

	if (!inode_is_directory(inode) && inode->attr.links > 1)
		tmpfs_charge(tmpfs_node_of(inode), -TMPFS_INODE_COST);
	return 0;
}

static int tmpfs_rename(struct task *task, struct dentry *source, struct dentry *directory,
			const char *name, struct dentry *target, unsigned flags)
{
	return target && !(flags & RENAME_EXCHANGE) ? tmpfs_remove(task, target) : 0;
}

static ssize_t tmpfs_readlink(struct task *task, struct dentry *link, char *buffer, size_t size)
{
	size = min_t(size_t, size, link->inode->attr.size);
	memcpy(buffer, tmpfs_node_of(link->inode)->bytes, size);
	return size;
}

static int tmpfs_refresh(struct task *task, struct dentry *dentry)
{
	tmpfs_recount(tmpfs_node_of(dentry->inode));
	return 0;
}

static int tmpfs_change(struct task *task, struct dentry *dentry,
			const struct attribute_change *change)
{
	struct inode *inode = dentry->inode;
	int error = 0;

	if (change->mask & CHANGE_MODE && inode->seals & F_SEAL_EXEC &&
	    (change->mode ^ inode->attr.mode) & (S_IXUSR | S_IXGRP | S_IXOTH))
		return -EPERM;
	if (change->mask & CHANGE_SIZE)
		error = tmpfs_resize(task, tmpfs_node_of(inode), change->size);
	if (!error)
		inode_apply_change(inode, change);
	return error;
}

static void tmpfs_release(struct inode *inode)
{
	struct tmpfs_node *node = tmpfs_node_of(inode);

	tmpfs_release_content(node);
	tmpfs_release_xattrs(node);
	tmpfs_of(node)->metadata.used -= node->metadata;
	free(node);
}

#define COMMON_OPERATIONS                                                                   \
	.change = tmpfs_change, .get_xattr = tmpfs_get_xattr, .set_xattr = tmpfs_set_xattr, \
	.list_xattrs = tmpfs_list_xattrs, .release = tmpfs_release

static const struct inode_ops directory_ops = {
	COMMON_OPERATIONS,	.create = tmpfs_create, .link = tmpfs_link,
	.remove = tmpfs_remove, .rename = tmpfs_rename,
};
static const struct inode_ops regular_ops = { COMMON_OPERATIONS, .refresh = tmpfs_refresh };
static const struct inode_ops link_ops = { COMMON_OPERATIONS, .readlink = tmpfs_readlink };
static const struct inode_ops special_ops = { COMMON_OPERATIONS };

static int specialise(struct tmpfs_node *node, const struct inode_request *request)
{
	struct inode *inode = &node->inode;

	switch (request->mode & S_IFMT) {
	case S_IFDIR:
		inode->ops = &directory_ops;
		inode->file_ops = &memory_directory_ops;
		inode->attr.size = EMPTY_DIRECTORY_SIZE;
		return 0;
	case S_IFREG:
		inode->ops = &regular_ops;
		inode->file_ops = &tmpfs_file_ops;
		return 0;
	case S_IFLNK:
		inode->ops = &link_ops;
		inode->attr.size = strlen(request->target);
		node->bytes = strdup(request->target);
		return node->bytes ? 0 : -ENOMEM;
	default:
		inode->attr.rdev = request->rdev;
		return 0;
	}
}

struct inode *tmpfs_inode_new(struct filesystem *fs, const struct inode_request *request)
{
	struct tmpfs_node *node = new_object(struct tmpfs_node);

	if (!node)
		return err_ptr(-ENOMEM);

	scoped_inode struct inode *inode = &node->inode;

	inode_init(inode, fs, &special_ops, request->mode);
	inode->attr.uid = request->uid;
	inode->attr.gid = request->gid;
	inode->seals = F_SEAL_SEAL;
	mutex_init(&node->writing);
	list_init(&node->xattrs);

	int error = tmpfs_charge(node, TMPFS_INODE_COST) ?: specialise(node, request);

	return error ? err_ptr(error) : take(inode);
}
