/* Extended attributes: who may use which names. The file system stores them. */
#include <string.h>

#include "sentry/fs/mount.h"
#include "sentry/fs/notify.h"
#include "sentry/fs/vfs.h"
#include "sentry/task/task.h"

static bool has_prefix(const char *name, const char *prefix)
{
	return strncmp(name, prefix, strlen(prefix)) == 0;
}

static int check_user_attribute(struct task *task, struct inode *inode, int access)
{
	mode_t mode = inode->attr.mode;

	/* The permission bits of other files guard something else than their content. */
	if (!S_ISREG(mode) && !S_ISDIR(mode))
		return access == W_OK ? -EPERM : -ENODATA;
	if (access == W_OK && S_ISDIR(mode) && (mode & S_ISVTX) &&
	    !inode_is_owned(task->cred, inode))
		return -EPERM;
	return inode_permission(task, inode, access);
}

static int check_namespace(struct task *task, struct inode *inode, const char *name, int access)
{
	if (has_prefix(name, "user."))
		return check_user_attribute(task, inode, access);
	if (has_prefix(name, "trusted.")) {
		if (task_capable(task, CAP_SYS_ADMIN))
			return 0;
		return access == W_OK ? -EPERM : -ENODATA;
	}
	if (has_prefix(name, "security.")) {
		int needed = strcmp(name, XATTR_CAPABILITIES) == 0 ? CAP_SETFCAP : CAP_SYS_ADMIN;

		return access == R_OK || task_capable(task, needed) ? 0 : -EPERM;
	}
	/* These are access control lists, which permission checks here would not honour. */
	if (has_prefix(name, "system."))
		return -EOPNOTSUPP;
	return inode_permission(task, inode, access) ?: -EOPNOTSUPP;
}

static int check_name(struct task *task, struct inode *inode, const char *name, int access)
{
	return check_namespace(task, inode, name, access) ?: (strchr(name, '.')[1] ? 0 : -EINVAL);
}

static bool is_capability_record(const void *value, size_t size)
{
	uint32_t revision;

	if (size != XATTR_CAPS_SZ_2 && size != XATTR_CAPS_SZ_3)
		return false;
	memcpy(&revision, value, sizeof(revision));
	return (revision & ~VFS_CAP_FLAGS_EFFECTIVE) ==
	       (size == XATTR_CAPS_SZ_2 ? VFS_CAP_REVISION_2 : VFS_CAP_REVISION_3);
}

ssize_t vfs_get_xattr(struct task *task, const struct path *path, const char *name, void *value,
		      size_t size)
{
	struct inode *inode = path_inode(path);
	int error = check_name(task, inode, name, R_OK);

	if (error)
		return error;
	if (!inode->ops->get_xattr)
		return -EOPNOTSUPP;
	return inode->ops->get_xattr(task, path->dentry, name, value, size);
}

int vfs_set_xattr(struct task *task, const struct path *path, const char *name, const void *value,
		  size_t size, int flags)
{
	struct inode *inode = path_inode(path);
	bool capabilities = value && strcmp(name, XATTR_CAPABILITIES) == 0;
	int error = mount_check_writable(path->mount) ?: check_name(task, inode, name, W_OK);

	if (error)
		return error;
	if (capabilities && size > 0 && !is_capability_record(value, size))
		return -EINVAL;
	if (!inode->ops->set_xattr)
		return -EOPNOTSUPP;
	error = inode->ops->set_xattr(task, path->dentry, name, value, size, flags);
	if (error)
		return error;
	inode->has_capabilities |= capabilities;
	notify_dentry(path->dentry, IN_ATTRIB);
	return 0;
}

ssize_t vfs_list_xattrs(struct task *task, const struct path *path, char *names, size_t size)
{
	const struct inode_ops *ops = path_inode(path)->ops;

	return ops->list_xattrs ? ops->list_xattrs(task, path->dentry, names, size) : 0;
}
