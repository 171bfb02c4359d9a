#include <stdio.h>
#include <string.h>

#include "sentry/fs/mount.h"
#include "sentry/fs/names.h"
#include "sentry/fs/notify.h"
#include "sentry/fs/vfs.h"
#include "sentry/task/task.h"

struct rename {
	struct task *task;
	struct walk *from, *to;
	struct dentry *source, *target; /* references; `target` may be NULL */
	unsigned flags;
};

static int find_entries(struct rename *rename)
{
	struct dentry *found = walk_child(rename->from);

	if (is_err(found))
		return ptr_err(found);
	rename->source = found;
	found = walk_child(rename->to);
	if (is_err(found)) {
		bool optional = !(rename->flags & RENAME_EXCHANGE) &&
				!name_directory_is_gone(&rename->to->at);

		return optional && ptr_err(found) == -ENOENT ? 0 : ptr_err(found);
	}
	rename->target = found;
	return rename->flags & RENAME_NOREPLACE ? -EEXIST : 0;
}

static int check_shape(const struct rename *rename)
{
	bool exchange = rename->flags & RENAME_EXCHANGE;
	const struct dentry *arriving =
		exchange && rename->target ? rename->target : rename->source;

	if (dentry_is_within(rename->to->at.dentry, rename->source))
		return -EINVAL;
	if (rename->target && dentry_is_within(rename->from->at.dentry, rename->target))
		return exchange ? -EINVAL : -ENOTEMPTY;
	if ((rename->from->trailing_slash && !inode_is_directory(rename->source->inode)) ||
	    (rename->to->trailing_slash && !inode_is_directory(arriving->inode)))
		return -ENOTDIR;
	return 0;
}

/* A directory that changes its parent has its ".." rewritten. */
static int check_reparenting(const struct rename *rename, struct inode *inode)
{
	if (rename->from->at.dentry == rename->to->at.dentry || !inode_is_directory(inode))
		return 0;
	return inode_permission(rename->task, inode, W_OK);
}

static int check_target(const struct rename *rename)
{
	const struct path *directory = &rename->to->at;
	struct dentry *target = rename->target;

	if (!target)
		return name_check_add(rename->task, directory);
	if (!(rename->flags & RENAME_EXCHANGE))
		return name_check_remove(rename->task, directory, target,
					 inode_is_directory(rename->source->inode));
	return name_check_remove(rename->task, directory, target, inode_is_directory(target->inode))
		       ?: check_reparenting(rename, target->inode);
}

static int check_rights(const struct rename *rename)
{
	struct inode *directory = path_inode(&rename->from->at);
	struct dentry *source = rename->source, *target = rename->target;
	bool in_memory = names_are_in_memory(directory);
	int error = name_check_remove(rename->task, &rename->from->at, source,
				      inode_is_directory(source->inode));

	if (!error)
		error = check_target(rename) ?: check_reparenting(rename, source->inode);
	if (error)
		return error;
	if (!directory->ops->rename && !in_memory)
		return -EPERM;
	if (source->mounts || (target && target->mounts))
		return -EBUSY;
	if (in_memory && target && !(rename->flags & RENAME_EXCHANGE) &&
	    !list_empty(&target->children))
		return -ENOTEMPTY;
	return 0;
}

static void report_move(const struct walk *from, const struct walk *to, struct inode *inode)
{
	uint32_t cookie = notify_new_cookie();
	uint32_t type = notify_type_bit(inode);

	name_account_entry(path_inode(&from->at), inode, -1);
	name_account_entry(path_inode(&to->at), inode, +1);
	notify_name(path_inode(&from->at), from->name, IN_MOVED_FROM | type, cookie);
	notify_name(path_inode(&to->at), to->name, IN_MOVED_TO | type, cookie);
}

static void record(const struct rename *rename)
{
	struct dentry *source = rename->source, *target = rename->target;
	bool exchange = target && (rename->flags & RENAME_EXCHANGE);

	if (exchange)
		dentry_exchange(source, target);
	else
		dentry_move(source, rename->to->at.dentry, rename->to->name);
	report_move(rename->from, rename->to, source->inode);
	if (target && !exchange)
		name_account_loss(path_inode(&rename->to->at), target->inode);
	notify_inode(source->inode, IN_MOVE_SELF);
	if (exchange) {
		report_move(rename->to, rename->from, target->inode);
		notify_inode(target->inode, IN_MOVE_SELF);
	}
}

static int rename_locked(struct rename *rename)
{
	const struct inode_ops *ops = path_inode(&rename->from->at)->ops;
	int error = find_entries(rename) ?: check_shape(rename);

	if (error || (rename->target && rename->target->inode == rename->source->inode))
		return error;
	error = check_rights(rename) ?: dentry_prepare_move();
	if (!error && ops->rename)
		error = ops->rename(rename->task, rename->source, rename->to->at.dentry,
				    rename->to->name, rename->target, rename->flags);
	if (!error)
		record(rename);
	return error;
}

/* Nothing else holds two directories' locks, so the order of their addresses rules out deadlock. */
static int lock_both(struct task *task, struct mutex *a, struct mutex *b)
{
	struct mutex *first = (uintptr_t)a < (uintptr_t)b ? a : b;
	int error = mutex_lock(task, first);

	if (error || a == b)
		return error;
	error = mutex_lock(task, first == a ? b : a);
	if (error)
		mutex_unlock(first);
	return error;
}

static int rename_between(struct walk *from, struct walk *to, unsigned flags)
{
	struct rename rename = { .task = from->task, .from = from, .to = to, .flags = flags };
	struct mutex *from_lock = &path_inode(&from->at)->lock;
	struct mutex *to_lock = &path_inode(&to->at)->lock;
	int error = lock_both(rename.task, from_lock, to_lock);

	if (error)
		return error;
	error = rename_locked(&rename);
	mutex_unlock(from_lock);
	if (to_lock != from_lock)
		mutex_unlock(to_lock);
	dentry_put(rename.source);
	dentry_put(rename.target);
	return error;
}

static int walk_to_name(struct walk *walk, struct task *task, int dirfd, const char *name)
{
	return is_err(name) ? ptr_err(name) : walk_to_parent(walk, task, dirfd, name);
}

int vfs_rename(struct task *task, int old_dirfd, const char *old_name, int new_dirfd,
	       const char *new_name, unsigned flags)
{
	scoped_walk struct walk from = { 0 };
	scoped_walk struct walk to = { 0 };
	int error;

	if ((flags & ~(RENAME_NOREPLACE | RENAME_EXCHANGE | RENAME_WHITEOUT)) ||
	    ((flags & RENAME_EXCHANGE) && flags != RENAME_EXCHANGE))
		return -EINVAL;
	error = walk_to_name(&from, task, old_dirfd, old_name)
			?: walk_to_name(&to, task, new_dirfd, new_name);
	if (error)
		return error;
	if (from.at.mount != to.at.mount)
		return -EXDEV;
	if (from.kind != COMPONENT_NAME)
		return -EBUSY;
	if (to.kind != COMPONENT_NAME)
		return flags & RENAME_NOREPLACE ? -EEXIST : -EBUSY;

	error = mount_check_writable(from.at.mount)
			?: rename_between(&from, &to, flags & ~RENAME_WHITEOUT);
	if (error || !(flags & RENAME_WHITEOUT))
		return error;
	from.trailing_slash = false;
	error = name_create(&from, &(struct inode_request){ .mode = S_IFCHR }, NULL);
	/* The name is still taken if both were links to one file, and then nothing was done. */
	return error == -EEXIST ? 0 : error;
}
