/* What making, removing and renaming have in common. For the VFS and the overlay. */
#pragma once

#include "sentry/fs/walk.h"

/*
 * May block. Makes the walk's last component, which is a name. `request` has the mode that the
 * guest asked for, and no owner yet. `result` may be NULL.
 */
int name_create(struct walk *walk, struct inode_request *request, struct path *result);
/* May block. The same for a file in `directory` that has no name. */
int name_create_temporary(struct task *task, const struct path *directory,
			  struct inode_request *request, struct path *result);

/* May block. Calls `create`. A file that it opens in the same step is given the inode too. */
struct inode *name_create_inode(struct task *task, struct dentry *directory, const char *name,
				const struct inode_request *request);
/* Enters a link that the file system has agreed to. Returns 0 or -ENOMEM. */
int name_record_link(struct dentry *directory, const char *name, struct inode *inode);

bool name_directory_is_gone(const struct path *directory);
/* Whether the task may add a name to `directory`, or take `victim` out of it. */
int name_check_add(struct task *task, const struct path *directory);
int name_check_remove(struct task *task, const struct path *directory, const struct dentry *victim,
		      bool as_directory);

/* Whether the VFS does the work of link, remove and rename in this directory. */
static inline bool names_are_in_memory(const struct inode *directory)
{
	return directory->fs->type->in_memory && directory->ops->create;
}

/* Link counts and times in memory, as a name for `inode` comes to a directory or leaves it. */
void name_account_entry(struct inode *directory, struct inode *inode, int change);
/* The inode has lost a name for good: counts that where the VFS must, and tells its watchers. */
void name_account_loss(struct inode *directory, struct inode *inode);
