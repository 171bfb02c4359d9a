/* The life of an open file. */
#include "sentry/fs/file.h"

#include <stdio.h>

#include "base/alloc.h"
#include "sentry/fs/lease.h"
#include "sentry/fs/locks.h"
#include "sentry/fs/mount.h"
#include "sentry/fs/notify.h"
#include "sentry/fs/owner.h"

#define ANONYMOUS_LABEL_SIZE 64

static size_t open_files;

size_t file_count(void)
{
	return open_files;
}

struct file *file_allocate_blank(int flags)
{
	int mode = flags & O_ACCMODE;
	struct file *file;

	if (open_files >= FILE_COUNT_MAX)
		return err_ptr(-ENFILE);
	file = new_object(struct file);
	if (!file)
		return err_ptr(-ENOMEM);
	open_files++;
	ref_init(&file->ref);
	file->flags = flags;
	file->readable = !(flags & O_PATH) && (mode == O_RDONLY || mode == O_RDWR);
	file->writable = !(flags & O_PATH) && (mode == O_WRONLY || mode == O_RDWR);
	waitq_init(&file->closing);
	mutex_init(&file->position_lock);
	return file;
}

void file_set_path(struct file *file, const struct path *path)
{
	file->path = path_get(path);
	if (!file->inode)
		file->inode = inode_get(path_inode(path));
}

struct file *file_new_at(const struct path *path, const struct file_ops *ops, void *private,
			 int flags)
{
	struct file *file = file_allocate_blank(flags & ~O_CLOEXEC);

	if (is_err(file))
		return file;
	file_set_path(file, path);
	file->ops = ops;
	file->private = private;
	file->opened = true;
	return file;
}

struct file *file_new_unnamed(struct inode *inode, const char *label, const struct file_ops *ops,
			      void *private, int flags)
{
	scoped_dentry struct dentry *dentry = dentry_new_root(inode, label ?: "");

	if (!dentry)
		return err_ptr(-ENOMEM);
	return file_new_at(&(struct path){ mount_of_unnamed(), dentry }, ops, private, flags);
}

struct file *file_new_anonymous(const char *name, const struct file_ops *ops, void *private,
				int flags)
{
	char label[ANONYMOUS_LABEL_SIZE];

	snprintf(label, sizeof(label), "anon_inode:%s", name);
	return file_new_unnamed(inode_of_anonymous(), label, ops, private, flags);
}

static void file_close(struct file *file)
{
	if (file->path.dentry)
		notify_file(file, file->writable ? IN_CLOSE_WRITE : IN_CLOSE_NOWRITE);
	waitq_wake(&file->closing);
	locks_drop_owner(file->inode, file);
	lease_drop(file);
	file_owner_release(file);
	if (file->ops->release)
		file->ops->release(file);
}

static void file_free(struct file *file)
{
	if (file->opened)
		file_close(file);
	if (file->counted && file->writable)
		file->inode->writers--;
	else if (file->counted)
		file->inode->readers--;
	path_put(&file->path);
	inode_put(file->inode);
	open_files--;
	free(file);
}

void file_put(struct file *file)
{
	static DEFINE_LIST(dying);
	static bool freeing;

	if (!file || !ref_put(&file->ref))
		return;
	list_append(&dying, &file->dying);
	if (freeing)
		return;
	freeing = true;
	while ((file = list_first(&dying, struct file, dying))) {
		list_remove(&file->dying);
		file_free(file);
	}
	freeing = false;
}
