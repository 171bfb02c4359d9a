/* The parts of `host_inode_ops`, by the file that has them. */
#pragma once

#include "sentry/fs/host/inode.h"

/* lookup.c */
struct dentry *host_lookup(struct task *task, struct dentry *directory, const char *name,
			   const char *rest);

/* namespace.c */
struct inode *host_create(struct task *task, struct dentry *directory, const char *name,
			  const struct inode_request *request);
int host_link(struct task *task, struct dentry *source, struct dentry *directory, const char *name);
int host_remove(struct task *task, struct dentry *victim);
int host_rename(struct task *task, struct dentry *source, struct dentry *directory,
		const char *name, struct dentry *target, unsigned flags);

/* metadata.c */
bool host_tells_of_status(struct dentry *dentry);
int host_refresh(struct task *task, struct dentry *dentry);
int host_change(struct task *task, struct dentry *dentry, const struct attribute_change *change);
/* With the inode's `mode_lock` held. */
int host_change_locked(struct dentry *dentry, const struct attribute_change *change);
ssize_t host_readlink(struct task *task, struct dentry *link, char *buffer, size_t size);
ssize_t host_get_xattr(struct task *task, struct dentry *dentry, const char *key, void *value,
		       size_t size);
int host_set_xattr(struct task *task, struct dentry *dentry, const char *key, const void *value,
		   size_t size, int flags);
ssize_t host_list_xattrs(struct task *task, struct dentry *dentry, char *keys, size_t size);
