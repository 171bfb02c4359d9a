/* Reading and changing what stat() reports. */
#include "sentry/fs/lease.h"
#include "sentry/fs/mount.h"
#include "sentry/fs/notify.h"
#include "sentry/fs/vfs.h"
#include "sentry/task/task.h"

/* Tells the C library that f_flags is filled in. */
#define STATFS_FLAGS_VALID 0x20

int vfs_refresh(struct task *task, const struct path *path)
{
	const struct inode_ops *ops = path_inode(path)->ops;

	return ops->refresh ? ops->refresh(task, path->dentry) : 0;
}

int vfs_stat(struct task *task, const struct path *path, struct stat *stat)
{
	const struct attributes *attr = &path_inode(path)->attr;
	int error = vfs_refresh(task, path);

	*stat = (struct stat){
		.st_dev = attr->device,
		.st_ino = attr->number,
		.st_nlink = attr->links,
		.st_mode = attr->mode,
		.st_uid = attr->uid,
		.st_gid = attr->gid,
		.st_rdev = attr->rdev,
		.st_size = attr->size,
		.st_blksize = attr->block_size,
		.st_blocks = attr->blocks,
		.st_atim = attr->atime,
		.st_mtim = attr->mtime,
		.st_ctim = attr->ctime,
	};
	return error;
}

ssize_t vfs_readlink(struct task *task, const struct path *path, char *buffer, size_t size)
{
	struct inode *inode = path_inode(path);

	if (!S_ISLNK(inode->attr.mode) || !inode->ops->readlink)
		return -EINVAL;
	return inode->ops->readlink(task, path->dentry, buffer, size);
}

int vfs_statfs(struct task *task, const struct path *path, struct statfs *result)
{
	struct filesystem *fs = path_inode(path)->fs;
	int error;

	*result = (struct statfs){
		.f_type = fs->type->magic,
		.f_bsize = PAGE_SIZE,
		.f_namelen = NAME_MAX,
		.f_fsid = { { (int)fs->device } },
	};
	error = fs->ops->statfs ? fs->ops->statfs(task, path->dentry, result) : 0;
	if (!result->f_frsize)
		result->f_frsize = result->f_bsize;
	result->f_flags = path->mount->flags | STATFS_FLAGS_VALID;
	return error;
}

static uint32_t events_of(unsigned mask)
{
	unsigned times = mask & (CHANGE_ATIME | CHANGE_MTIME);
	uint32_t events = 0;

	if ((mask & (CHANGE_MODE | CHANGE_UID | CHANGE_GID)) ||
	    times == (CHANGE_ATIME | CHANGE_MTIME))
		events |= IN_ATTRIB;
	if ((mask & CHANGE_SIZE) || times == CHANGE_MTIME)
		events |= IN_MODIFY;
	if (times == CHANGE_ATIME)
		events |= IN_ACCESS;
	return events;
}

static int apply(struct task *task, const struct path *path, const struct attribute_change *change)
{
	const struct inode_ops *ops = path_inode(path)->ops;
	int error;

	if (!ops->change)
		return path_inode(path) == inode_of_anonymous() ? -EOPNOTSUPP : -EPERM;
	error = ops->change(task, path->dentry, change);
	if (!error)
		notify_dentry(path->dentry, events_of(change->mask));
	return error;
}

static bool may_keep_set_gid(const struct cred *cred, gid_t gid)
{
	return cred_in_group(cred, gid) || cred_capable(cred, CAP_FSETID);
}

/* The set-id bits that a write or a change of owner takes away. */
static mode_t fragile_bits(const struct cred *cred, const struct attributes *attr)
{
	mode_t bits = attr->mode & S_ISUID;

	if ((attr->mode & S_ISGID) &&
	    ((attr->mode & S_IXGRP) || !may_keep_set_gid(cred, attr->gid)))
		bits |= S_ISGID;
	return bits;
}

/* The host does the same for its own files, whoever gave them their capabilities. */
static void drop_capabilities(struct task *task, const struct path *path)
{
	struct inode *inode = path_inode(path);

	if (likely(!inode->has_capabilities))
		return;
	inode->has_capabilities = false;
	inode->ops->set_xattr(task, path->dentry, XATTR_CAPABILITIES, NULL, 0, 0);
}

/* In that order, since the change may copy a host's file, capabilities and all, into memory. */
static int apply_and_demote(struct task *task, const struct path *path,
			    const struct attribute_change *change)
{
	int error = apply(task, path, change);

	if (!error)
		drop_capabilities(task, path);
	return error;
}

mode_t vfs_bits_lost_by_write(const struct task *task, const struct attributes *attr)
{
	mode_t bits = fragile_bits(task->cred, attr);

	return likely(!bits) || task_capable(task, CAP_FSETID) ? 0 : bits;
}

int vfs_drop_privileges(struct task *task, const struct path *path)
{
	const struct attributes *attr = &path_inode(path)->attr;
	mode_t bits = vfs_bits_lost_by_write(task, attr);
	struct attribute_change change;

	drop_capabilities(task, path);
	if (likely(!bits))
		return 0;
	change = (struct attribute_change){ .mask = CHANGE_MODE,
					    .mode = attr->mode & MODE_PERMISSIONS & ~bits };
	return apply(task, path, &change);
}

int vfs_chmod(struct task *task, const struct path *path, mode_t mode)
{
	struct inode *inode = path_inode(path);
	struct attribute_change change = { .mask = CHANGE_MODE, .mode = mode & MODE_PERMISSIONS };
	int error = mount_check_writable(path->mount);

	if (error)
		return error;
	if (S_ISLNK(inode->attr.mode))
		return -EOPNOTSUPP;
	if (!inode_is_owned(task->cred, inode))
		return -EPERM;
	if (!may_keep_set_gid(task->cred, inode->attr.gid))
		change.mode &= ~S_ISGID;
	return apply(task, path, &change);
}

static bool may_chown(const struct cred *cred, const struct attributes *attr, uid_t uid, gid_t gid)
{
	if ((uid == NO_ID && gid == NO_ID) || cred_capable(cred, CAP_CHOWN))
		return true;
	return cred->fsuid == attr->uid && (uid == NO_ID || uid == attr->uid) &&
	       (gid == NO_ID || gid == attr->gid || cred_in_group(cred, gid));
}

int vfs_chown(struct task *task, const struct path *path, uid_t uid, gid_t gid)
{
	struct inode *inode = path_inode(path);
	mode_t bits = inode_is_directory(inode) ? 0 : fragile_bits(task->cred, &inode->attr);
	struct attribute_change change = {
		.mask = (uid != NO_ID ? CHANGE_UID : 0) | (gid != NO_ID ? CHANGE_GID : 0) |
			(bits ? CHANGE_MODE : 0),
		.mode = inode->attr.mode & MODE_PERMISSIONS & ~bits,
		.uid = uid,
		.gid = gid,
	};
	int error = mount_check_writable(path->mount);

	if (error)
		return error;
	if (!may_chown(task->cred, &inode->attr, uid, gid) ||
	    (bits && !inode_is_owned(task->cred, inode)))
		return -EPERM;
	return inode_is_directory(inode) ? apply(task, path, &change)
					 : apply_and_demote(task, path, &change);
}

static bool is_settable_time(struct timespec time)
{
	return time.tv_nsec == UTIME_NOW || time.tv_nsec == UTIME_OMIT ||
	       (time.tv_nsec >= 0 && time.tv_nsec < NS_PER_SECOND);
}

int vfs_utimes(struct task *task, const struct path *path, const struct timespec *times)
{
	const struct timespec now = { .tv_nsec = UTIME_NOW };
	struct attribute_change change = { .atime = times ? times[0] : now,
					   .mtime = times ? times[1] : now };
	bool touching = change.atime.tv_nsec == UTIME_NOW && change.mtime.tv_nsec == UTIME_NOW;
	int error;

	if (!is_settable_time(change.atime) || !is_settable_time(change.mtime))
		return -EINVAL;
	error = mount_check_writable(path->mount);
	if (!error && !inode_is_owned(task->cred, path_inode(path)))
		error = touching ? inode_permission(task, path_inode(path), W_OK) : -EPERM;
	if (error)
		return error;
	if (change.atime.tv_nsec != UTIME_OMIT)
		change.mask |= CHANGE_ATIME;
	if (change.mtime.tv_nsec != UTIME_OMIT)
		change.mask |= CHANGE_MTIME;
	return apply(task, path, &change);
}

static int resize(struct task *task, const struct path *path, struct file *file, off_t size)
{
	struct attribute_change change = { .mask = CHANGE_SIZE, .size = size, .file = file };

	if ((rlim_t)size > task_rlimit(task, RLIMIT_FSIZE)) {
		int error = vfs_refresh(task, path);

		if (error)
			return error;
		if (size > path_inode(path)->attr.size)
			return file_limit_write(task, size, 0);
	}
	return vfs_drop_privileges(task, path) ?: apply_and_demote(task, path, &change);
}

int vfs_truncate(struct task *task, const struct path *path, off_t size)
{
	struct inode *inode = path_inode(path);
	int error;

	if (!inode_is_regular(inode))
		return inode_is_directory(inode) ? -EISDIR : -EINVAL;
	error = path_permission(task, path, W_OK);
	if (error)
		return error;
	if (inode->writers < 0)
		return -ETXTBSY;
	inode->writers++;
	error = lease_break(task, inode, true, false) ?: resize(task, path, NULL, size);
	inode->writers--;
	return error;
}

int vfs_ftruncate(struct task *task, struct file *file, off_t size)
{
	if (!inode_is_regular(file->inode) || !file->writable)
		return -EINVAL;
	return resize(task, &file->path, file, size);
}
