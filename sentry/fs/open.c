#include "sentry/fs/device.h"
#include "sentry/fs/lease.h"
#include "sentry/fs/mount.h"
#include "sentry/fs/names.h"
#include "sentry/fs/notify.h"
#include "sentry/fs/pipe/pipe.h"
#include "sentry/fs/vfs.h"
#include "sentry/task/task.h"

#define O_TMPFILE_BIT (O_TMPFILE & ~O_DIRECTORY)
#define FLAGS_OF_OPENING (O_CREAT | O_EXCL | O_NOCTTY | O_TRUNC | O_CLOEXEC)
/* How often a name may vanish between failing to be made and being found. */
#define CREATE_RACES_MAX 100

static int access_of(int flags)
{
	int access = (flags & O_ACCMODE) == O_WRONLY ? 0 : R_OK;

	return (flags & O_ACCMODE) != O_RDONLY || (flags & O_TRUNC) ? access | W_OK : access;
}

static int check_open(struct task *task, const struct path *path, int flags)
{
	struct inode *inode = path_inode(path);
	mode_t mode = inode->attr.mode;
	int access = access_of(flags);
	int error;

	if (S_ISLNK(mode))
		return -ELOOP;
	if (S_ISDIR(mode) && (access & W_OK))
		return -EISDIR;
	if ((S_ISCHR(mode) || S_ISBLK(mode)) && (path->mount->flags & MOUNT_NO_DEVICES))
		return -EACCES;
	error = path_permission(task, path, access);
	if (error)
		return error;
	if ((flags & O_NOATIME) && !inode_is_owned(task->cred, inode))
		return -EPERM;
	return (flags & O_DIRECT) && !S_ISREG(mode) && !S_ISDIR(mode) ? -EINVAL : 0;
}

static int count_user(struct file *file)
{
	struct inode *inode = file->inode;

	if (!inode_is_regular(inode))
		return 0;
	if (inode->writers < 0 && (file->writable || (file->flags & O_TRUNC)))
		return -ETXTBSY;
	if (file->writable)
		inode->writers++;
	else
		inode->readers++;
	file->counted = true;
	return 0;
}

static int open_device(struct task *task, struct file *file)
{
	const struct char_device *device = char_device_find(file->inode->attr.rdev);

	/* This is how a container's device cgroup refuses the rest. */
	if (!device || !S_ISCHR(file->inode->attr.mode))
		return file->inode->attr.rdev ? -EPERM : -ENXIO;
	file->ops = device->ops;
	return device->open ? device->open(task, file) : 0;
}

static int open_by_type(struct task *task, struct file *file)
{
	struct inode *inode = file->inode;
	mode_t mode = inode->attr.mode;

	if (S_ISREG(mode) || S_ISDIR(mode) || inode->opens_itself) {
		int error;

		file->ops = inode->file_ops;
		error = inode->ops->open ? inode->ops->open(task, file) : 0;
		return error ?: file->ops ? 0 : -ENXIO;
	}
	if (S_ISFIFO(mode))
		return fifo_open(task, file);
	return S_ISCHR(mode) || S_ISBLK(mode) ? open_device(task, file) : -ENXIO;
}

static int truncate_opened(struct task *task, struct file *file)
{
	const struct inode_ops *ops = file->inode->ops;
	struct attribute_change change = {
		.mask = CHANGE_SIZE,
		.file = file->writable ? file : NULL,
	};
	int error = vfs_drop_privileges(task, &file->path);

	/* The file system has cleared the flag if it truncated as it opened. */
	if (!error && (file->flags & O_TRUNC) && ops->change)
		error = ops->change(task, file->path.dentry, &change);
	if (!error)
		notify_dentry(file->path.dentry, IN_MODIFY);
	return error;
}

int vfs_open_unchecked(struct task *task, struct file *file, const struct path *path)
{
	bool truncate = (file->flags & O_TRUNC) && inode_is_regular(path_inode(path));
	int error;

	file_set_path(file, path);
	error = count_user(file);
	if (!error)
		error = lease_break(task, file->inode, access_of(file->flags) & W_OK,
				    file->flags & O_NONBLOCK);
	if (!error && !file->opened)
		error = open_by_type(task, file);
	if (error)
		return error;
	file->opened = true;
	notify_file(file, IN_OPEN);
	if (truncate)
		error = truncate_opened(task, file);
	file->flags &= ~FLAGS_OF_OPENING;
	return error;
}

static int open_existing(struct task *task, struct file *file, const struct path *path)
{
	static const struct file_ops no_ops;

	if (!(file->flags & O_PATH))
		return check_open(task, path, file->flags) ?: vfs_open_unchecked(task, file, path);
	file_set_path(file, path);
	file->ops = &no_ops;
	file->flags &= ~FLAGS_OF_OPENING;
	return 0;
}

static int open_new(struct task *task, struct file *file, const struct path *path)
{
	file->flags &= ~O_TRUNC;
	file->created = true;
	return vfs_open_unchecked(task, file, path);
}

/* Makes the walk's last name and gives its path in `created`, or else steps onto it. */
static int create_or_step(struct walk *walk, struct file *file, mode_t mode, struct path *created)
{
	for (int races = 0;; races++) {
		struct inode_request request = { .mode = S_IFREG | mode, .file = file };
		unsigned links = walk->links;
		int error = name_create(walk, &request, created);

		if (error != -EEXIST || (file->flags & O_EXCL))
			return error;
		error = walk_step(walk);
		if (error != -ENOENT || walk->links != links || races == CREATE_RACES_MAX)
			return error;
	}
}

static int open_or_create(struct walk *walk, struct file *file, mode_t mode)
{
	scoped_path struct path created = { 0 };
	int error;

	do {
		error = walk_to_last(walk);
		if (error)
			return error;
		if (walk->kind != COMPONENT_NAME)
			return file->flags & O_EXCL ? -EEXIST : -EISDIR;
		if (walk->trailing_slash)
			return -EISDIR;
		error = create_or_step(walk, file, mode, &created);
	} while (error == WALK_EXPANDED);

	if (error)
		return error;
	if (created.dentry)
		return open_new(walk->task, file, &created);
	if (inode_is_directory(path_inode(&walk->at)))
		return -EISDIR;
	return open_existing(walk->task, file, &walk->at);
}

static int open_temporary(struct task *task, struct file *file, const struct path *directory,
			  mode_t mode)
{
	struct inode_request request = { .mode = S_IFREG | mode, .file = file };
	scoped_path struct path created = { 0 };
	int error = name_create_temporary(task, directory, &request, &created);

	if (error)
		return error;
	path_inode(&created)->linkable = !(file->flags & O_EXCL);
	return open_new(task, file, &created);
}

static int open_by_name(struct task *task, struct file *file, int dirfd, const char *name,
			mode_t mode, unsigned walk_flags)
{
	scoped_path struct path path = { 0 };
	int error;

	if (file->flags & O_CREAT) {
		scoped_walk struct walk walk = { 0 };

		return walk_start(&walk, task, dirfd, name, walk_flags)
			       ?: open_or_create(&walk, file, mode);
	}
	error = path_lookup(task, dirfd, name, walk_flags, &path);
	if (error)
		return error;
	if (file->flags & O_TMPFILE_BIT)
		return open_temporary(task, file, &path, mode);
	return open_existing(task, file, &path);
}

int vfs_check_open_flags(int flags)
{
	if ((flags & O_CREAT) && (flags & O_DIRECTORY))
		return -EINVAL;
	if ((flags & O_TMPFILE_BIT) && (!(flags & O_DIRECTORY) || (flags & O_ACCMODE) == O_RDONLY))
		return -EINVAL;
	return (flags & O_PATH) && (flags & ~OPEN_PATH_FLAGS) ? -EINVAL : 0;
}

static struct file *blank_file(int flags)
{
	int error = vfs_check_open_flags(flags);

	if (error)
		return err_ptr(error);
	/* O_SYNC is two bits, and the upper implies the lower. */
	if (flags & O_SYNC & ~O_DSYNC)
		flags |= O_DSYNC;
	return file_allocate_blank(flags & O_PATH ? flags : flags | LINUX_O_LARGEFILE);
}

struct file *vfs_open(struct task *task, int dirfd, const char *name, int flags, mode_t mode,
		      unsigned walk_flags)
{
	scoped_file struct file *file = blank_file(flags);
	int error;

	if (is_err(file))
		return file;
	if (!(flags & O_NOFOLLOW))
		walk_flags |= WALK_FOLLOW;
	if (flags & O_DIRECTORY)
		walk_flags |= WALK_DIRECTORY;
	error = open_by_name(task, file, dirfd, name, mode & MODE_PERMISSIONS, walk_flags);
	return error ? err_ptr(error) : take(file);
}

struct file *vfs_open_path(struct task *task, const struct path *path, int flags)
{
	scoped_file struct file *file = blank_file(flags);
	int error = is_err(file) ? ptr_err(file) : open_existing(task, file, path);

	return error ? err_ptr(error) : take(file);
}

struct file *vfs_open_exec(struct task *task, int dirfd, const char *name, unsigned walk_flags)
{
	scoped_path struct path path = { 0 };
	scoped_file struct file *file = NULL;
	int error = path_lookup(task, dirfd, name, walk_flags, &path);

	if (error)
		return err_ptr(error);
	if (!inode_is_regular(path_inode(&path)))
		return err_ptr(S_ISLNK(path_inode(&path)->attr.mode) ? -ELOOP : -EACCES);
	error = path_permission(task, &path, X_OK);
	if (error)
		return err_ptr(error);
	if (path_inode(&path)->writers > 0)
		return err_ptr(-ETXTBSY);
	file = blank_file(O_RDONLY);
	if (is_err(file))
		return file;
	file->to_run = true;
	error = vfs_open_unchecked(task, file, &path);
	return error ? err_ptr(error) : take(file);
}
