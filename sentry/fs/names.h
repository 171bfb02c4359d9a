/* What making, removing and renaming have in common. For the VFS alone. */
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
