/* Making and removing names. */
#include "sentry/fs/names.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "sentry/fs/context.h"
#include "sentry/fs/mount.h"
#include "sentry/fs/notify.h"
#include "sentry/fs/vfs.h"
#include "sentry/task/task.h"

#define LINK_COUNT_MAX INT32_MAX
#define TEMPORARY_NAME_SIZE 24

bool name_directory_is_gone(const struct path *directory)
{
	return path_inode(directory)->attr.links == 0 && dentry_is_removed(directory->dentry);
}

int name_check_add(struct task *task, const struct path *directory)
{
	if (name_directory_is_gone(directory))
		return -ENOENT;
	return path_permission(task, directory, W_OK | X_OK);
}

int name_check_remove(struct task *task, const struct path *directory, const struct dentry *victim,
		      bool as_directory)
{
	const struct inode *parent = path_inode(directory);
	int error = path_permission(task, directory, W_OK | X_OK);

	if (error)
		return error;
	if ((parent->attr.mode & S_ISVTX) && !inode_is_owned(task->cred, victim->inode) &&
	    task->cred->fsuid != parent->attr.uid)
		return -EPERM;
	if (inode_is_directory(victim->inode) != as_directory)
		return as_directory ? -ENOTDIR : -EISDIR;
	return 0;
}

void name_account_entry(struct inode *directory, struct inode *inode, int change)
{
	if (!names_are_in_memory(directory))
		return;
	if (inode_is_directory(inode))
		directory->attr.links += change;
	inode_touch(directory);
	inode->attr.ctime = directory->attr.ctime;
}

void name_account_loss(struct inode *directory, struct inode *inode)
{
	name_account_entry(directory, inode, -1);
	if (inode_is_directory(inode)) {
		inode->attr.links = 0;
		return;
	}
	if (names_are_in_memory(directory))
		inode->attr.links--;
	notify_inode(inode, IN_ATTRIB);
}

/* Making */

/*
 * Whether the walk's last name may be added, given the caller's own `objection`. A name that is not
 * cached is not looked up if all is well: the file system will refuse one that exists, and that
 * saves a request for each new file.
 */
static int check_new_name(struct walk *walk, int objection)
{
	struct dentry *cached = walk_cached_child(walk);

	if (walk->too_long)
		return ptr_err(walk_child(walk));
	if (cached && cached->inode)
		return -EEXIST;
	if (objection && !cached) {
		scoped_dentry struct dentry *found = walk_child(walk);

		if (!is_err(found))
			return -EEXIST;
		if (ptr_err(found) == -ENOMEM || path_inode(&walk->at)->fs->type->misses_are_final)
			return ptr_err(found);
	}
	return objection;
}

static void complete_request(struct task *task, const struct inode *directory,
			     struct inode_request *request)
{
	bool inherits = directory->attr.mode & S_ISGID;

	request->uid = task->cred->fsuid;
	request->gid = inherits ? directory->attr.gid : task->cred->fsgid;
	if (inherits && S_ISDIR(request->mode))
		request->mode |= S_ISGID;
	else if ((request->mode & S_IXGRP) && !cred_in_group(task->cred, request->gid) &&
		 !task_capable(task, CAP_FSETID))
		request->mode &= ~S_ISGID;
	if (!S_ISLNK(request->mode))
		request->mode &= ~task->fs->umask;
}

struct inode *name_create_inode(struct task *task, struct dentry *directory, const char *name,
				const struct inode_request *request)
{
	struct inode *inode = directory->inode->ops->create(task, directory, name, request);
	struct file *file = request->file;

	if (!is_err(inode) && file && file->ops) {
		file->inode = inode_get(inode);
		file->opened = true;
	}
	return inode;
}

static int check_request(struct task *task, const struct inode *directory,
			 const struct inode_request *request)
{
	/* Anyone may make character device 0:0, which overlay file systems use as a whiteout. */
	bool device = S_ISBLK(request->mode) || (S_ISCHR(request->mode) && request->rdev);

	if (device && !task_capable(task, CAP_MKNOD))
		return -EPERM;
	if (!directory->ops->create)
		return S_ISREG(request->mode) ? -EACCES : -EPERM;
	return 0;
}

static int create_locked(struct walk *walk, struct inode_request *request, struct path *result)
{
	struct dentry *directory = walk->at.dentry;
	scoped_inode struct inode *inode = NULL;
	scoped_dentry struct dentry *dentry = NULL;
	int objection = walk->trailing_slash && !S_ISDIR(request->mode)
				? -ENOENT
				: name_check_add(walk->task, &walk->at) ?: check_request(walk->task, directory->inode, request);
	int error = check_new_name(walk, objection);

	if (error)
		return error;
	complete_request(walk->task, directory->inode, request);
	inode = name_create_inode(walk->task, directory, walk->name, request);
	if (is_err(inode)) {
		if (ptr_err(inode) == -EEXIST)
			dentry_invalidate(directory, walk->name);
		return ptr_err(inode);
	}
	dentry = dentry_bind(directory, walk->name, inode);
	if (is_err(dentry))
		return ptr_err(dentry);
	name_account_entry(directory->inode, inode, +1);
	notify_name(directory->inode, walk->name, IN_CREATE | notify_type_bit(inode), 0);
	if (result)
		*result = (struct path){ walk->at.mount, take(dentry) };
	return 0;
}

int name_create(struct walk *walk, struct inode_request *request, struct path *result)
{
	struct mutex *lock = &path_inode(&walk->at)->lock;
	int error = mutex_lock(walk->task, lock);

	if (error)
		return error;
	error = create_locked(walk, request, result);
	mutex_unlock(lock);
	return error;
}

int name_create_temporary(struct task *task, const struct path *directory,
			  struct inode_request *request, struct path *result)
{
	scoped_inode struct inode *inode = NULL;
	char name[TEMPORARY_NAME_SIZE];
	struct dentry *dentry;
	int error = path_permission(task, directory, W_OK | X_OK);

	if (error)
		return error;
	if (!path_inode(directory)->ops->create)
		return -EOPNOTSUPP;
	complete_request(task, path_inode(directory), request);
	inode = name_create_inode(task, directory->dentry, NULL, request);
	if (is_err(inode))
		return ptr_err(inode);
	inode->attr.links = 0;
	snprintf(name, sizeof(name), "#%" PRIu64, inode->attr.number);
	dentry = dentry_new_removed(directory->dentry, name, inode);
	if (!dentry)
		return -ENOMEM;
	*result = (struct path){ directory->mount, dentry };
	return 0;
}

static int walk_to_new_name(struct walk *walk, struct task *task, int dirfd, const char *name)
{
	if (is_err(name))
		return ptr_err(name);
	return walk_to_parent(walk, task, dirfd, name)
		       ?: (walk->kind == COMPONENT_NAME ? 0 : -EEXIST);
}

static int create_at(struct task *task, int dirfd, const char *name, struct inode_request *request,
		     struct path *result)
{
	scoped_walk struct walk walk = { 0 };

	return walk_to_new_name(&walk, task, dirfd, name) ?: name_create(&walk, request, result);
}

int vfs_mknod(struct task *task, int dirfd, const char *name, mode_t mode, dev_t rdev,
	      struct path *result)
{
	struct inode_request request = { .mode = mode & (S_IFMT | MODE_PERMISSIONS) };

	switch (mode & S_IFMT) {
	case 0:
		request.mode |= S_IFREG;
		break;
	case S_IFCHR:
	case S_IFBLK:
		request.rdev = rdev;
		break;
	case S_IFREG:
	case S_IFIFO:
	case S_IFSOCK:
		break;
	case S_IFDIR:
		return -EPERM;
	default:
		return -EINVAL;
	}
	return create_at(task, dirfd, name, &request, result);
}

int vfs_mkdir(struct task *task, int dirfd, const char *name, mode_t mode)
{
	struct inode_request request = { .mode = S_IFDIR | (mode & (ACCESSPERMS | S_ISVTX)) };

	return create_at(task, dirfd, name, &request, NULL);
}

int vfs_symlink(struct task *task, const char *target, int dirfd, const char *name)
{
	struct inode_request request = { .mode = S_IFLNK | ACCESSPERMS, .target = target };

	return target[0] ? create_at(task, dirfd, name, &request, NULL) : -ENOENT;
}

/* Linking */

/* Linux's protected_hardlinks: another user may pin only a plain file that it could rewrite. */
static bool may_link_to(struct task *task, struct inode *inode)
{
	mode_t mode = inode->attr.mode;

	if (inode_is_owned(task->cred, inode))
		return true;
	return S_ISREG(mode) && !(mode & S_ISUID) && !((mode & S_ISGID) && (mode & S_IXGRP)) &&
	       inode_permission(task, inode, R_OK | W_OK) == 0;
}

static int check_link(struct walk *walk, const struct path *source)
{
	struct inode *directory = path_inode(&walk->at);
	struct inode *inode = path_inode(source);
	int error = walk->trailing_slash || name_directory_is_gone(&walk->at)
			    ? -ENOENT
			    : mount_check_writable(walk->at.mount);

	if (error)
		return error;
	if (source->mount != walk->at.mount)
		return -EXDEV;
	error = may_link_to(walk->task, inode) ? name_check_add(walk->task, &walk->at) : -EPERM;
	if (error)
		return error;
	if (inode_is_directory(inode) || (!directory->ops->link && !names_are_in_memory(directory)))
		return -EPERM;
	if (inode->attr.links == 0 && !inode->linkable)
		return -ENOENT;
	return inode->attr.links >= LINK_COUNT_MAX ? -EMLINK : 0;
}

int name_record_link(struct dentry *directory, const char *name, struct inode *inode)
{
	scoped_dentry struct dentry *dentry = dentry_bind(directory, name, inode);

	if (is_err(dentry))
		return ptr_err(dentry);
	if (names_are_in_memory(directory->inode) || inode->attr.links == 0)
		inode->attr.links++;
	inode->linkable = false;
	name_account_entry(directory->inode, inode, +1);
	return 0;
}

static int link_locked(struct walk *walk, const struct path *source)
{
	struct dentry *directory = walk->at.dentry;
	const struct inode_ops *ops = directory->inode->ops;
	struct inode *inode = path_inode(source);
	int error = check_new_name(walk, check_link(walk, source));

	if (!error && ops->link)
		error = ops->link(walk->task, source->dentry, directory, walk->name);
	if (!error)
		error = name_record_link(directory, walk->name, inode);
	if (error)
		return error;
	notify_inode(inode, IN_ATTRIB);
	notify_name(directory->inode, walk->name, IN_CREATE, 0);
	return 0;
}

int vfs_link(struct task *task, const struct path *source, int dirfd, const char *name)
{
	scoped_walk struct walk walk = { 0 };
	int error = walk_to_new_name(&walk, task, dirfd, name)
			    ?: mutex_lock(task, &path_inode(&walk.at)->lock);

	if (error)
		return error;
	error = link_locked(&walk, source);
	mutex_unlock(&path_inode(&walk.at)->lock);
	return error;
}

/* Removing */

static int check_removal(struct walk *walk, struct dentry *victim, bool as_directory)
{
	struct inode *directory = path_inode(&walk->at);
	int error;

	if (walk->trailing_slash && !as_directory)
		return inode_is_directory(victim->inode) ? -EISDIR : -ENOTDIR;
	error = name_check_remove(walk->task, &walk->at, victim, as_directory);
	if (error)
		return error;
	if (!directory->ops->remove && !names_are_in_memory(directory))
		return -EPERM;
	if (victim->mounts)
		return -EBUSY;
	if (names_are_in_memory(directory) && !list_empty(&victim->children))
		return -ENOTEMPTY;
	return 0;
}

static int remove_locked(struct walk *walk, bool as_directory)
{
	struct inode *directory = path_inode(&walk->at);
	struct dentry *victim = walk_child(walk);
	uint32_t event = IN_DELETE | (as_directory ? IN_ISDIR : 0);
	int error;

	if (is_err(victim))
		return ptr_err(victim);
	error = check_removal(walk, victim, as_directory);
	if (!error && directory->ops->remove)
		error = directory->ops->remove(walk->task, victim);
	if (!error) {
		name_account_loss(directory, victim->inode);
		dentry_remove(victim);
	}
	/* This may raise IN_DELETE_SELF, which Linux reports first. */
	dentry_put(victim);
	if (!error)
		notify_name(directory, walk->name, event, 0);
	return error;
}

static int remove_name(struct walk *walk, bool as_directory)
{
	struct mutex *lock = &path_inode(&walk->at)->lock;
	int error = mount_check_writable(walk->at.mount) ?: mutex_lock(walk->task, lock);

	if (error)
		return error;
	error = remove_locked(walk, as_directory);
	mutex_unlock(lock);
	return error;
}

int vfs_unlink(struct task *task, int dirfd, const char *name)
{
	scoped_walk struct walk walk = { 0 };
	int error = walk_to_parent(&walk, task, dirfd, name);

	if (error)
		return error;
	return walk.kind == COMPONENT_NAME ? remove_name(&walk, false) : -EISDIR;
}

int vfs_rmdir(struct task *task, int dirfd, const char *name)
{
	scoped_walk struct walk walk = { 0 };
	int error = walk_to_parent(&walk, task, dirfd, name);

	if (error)
		return error;
	switch (walk.kind) {
	case COMPONENT_NAME:
		return remove_name(&walk, true);
	case COMPONENT_DOT:
		return -EINVAL;
	case COMPONENT_DOT_DOT:
		return -ENOTEMPTY;
	default:
		return -EBUSY;
	}
}
