/*
 * Working on a file system underneath an overlay. Nothing here checks permissions: the VFS has done
 * that on the overlay's own inodes. All may block, and give -errno on failure.
 */
#pragma once

#include "sentry/fs/file.h"

/* A reference, NULL if there is no such name or no `directory`, or an error pointer. */
struct dentry *layer_lookup(struct task *task, struct dentry *directory, const char *name,
			    const char *rest);
/* A reference or an error pointer. */
struct file *layer_open(struct task *task, struct dentry *dentry, int flags);
/* The same for a file from file_allocate_blank(). */
int layer_open_blank(struct task *task, struct dentry *dentry, struct file *file);
int layer_refresh(struct task *task, struct dentry *dentry);

/* As the inode operation, but gives a dentry. request->file, if there is one, is left open. */
struct dentry *layer_create(struct task *task, struct dentry *directory, const char *name,
			    const struct inode_request *request);
int layer_link(struct task *task, struct dentry *source, struct dentry *directory,
	       const char *name);
int layer_remove(struct task *task, struct dentry *victim);
/* `target` is what has the name now, or NULL. */
int layer_rename(struct task *task, struct dentry *source, struct dentry *directory,
		 const char *name, struct dentry *target, bool exchange);

static inline int layer_change(struct task *task, struct dentry *dentry,
			       const struct attribute_change *change)
{
	return dentry->inode->ops->change(task, dentry, change);
}

/* As the inode operation. */
int layer_set_xattr(struct task *task, struct dentry *dentry, const char *name, const void *value,
		    size_t size, int flags);

struct layer_entry {
	const char *name;
	uint64_t number;
	unsigned type; /* DT_* */
	off_t next;
};

/* Returns 0 to go on. It may block. */
typedef int layer_visitor(void *context, const struct layer_entry *entry);

/* Gives the position from which to list the names that an open directory has now, and no later. */
off_t layer_begin_listing(struct task *task, struct file *directory);
/* Visits an open directory's entries from `position` on. Returns 0 or what stopped the visitor. */
int layer_list(struct task *task, struct file *directory, off_t position, layer_visitor *visit,
	       void *context);
