#include "sentry/fs/overlay/layer.h"

#include <stdio.h>
#include <string.h>

#include "sentry/fs/mount.h"
#include "sentry/fs/names.h"
#include "sentry/fs/vfs.h"

#define BATCH_SIZE 4096

static struct path place_of(struct dentry *dentry)
{
	return (struct path){ mount_of_unnamed(), dentry };
}

struct dentry *layer_lookup(struct task *task, struct dentry *directory, const char *name,
			    const char *rest)
{
	struct walk walk = { .task = task, .at = place_of(directory), .rest = rest };
	struct dentry *child;

	if (!directory)
		return NULL;
	memcpy(walk.name, name, strnlen(name, NAME_MAX));
	child = walk_child(&walk);
	return child == err_ptr(-ENOENT) ? NULL : child;
}

int layer_open_blank(struct task *task, struct dentry *dentry, struct file *file)
{
	struct path place = place_of(dentry);

	return vfs_open_unchecked(task, file, &place);
}

struct file *layer_open(struct task *task, struct dentry *dentry, int flags)
{
	scoped_file struct file *file = file_allocate_blank(flags);
	int error = is_err(file) ? ptr_err(file) : layer_open_blank(task, dentry, file);

	return error ? err_ptr(error) : take(file);
}

int layer_refresh(struct task *task, struct dentry *dentry)
{
	scoped_dentry struct dentry *held = dentry_get(dentry);
	struct path place = place_of(held);

	return vfs_refresh(task, &place);
}

static struct dentry *name_new_inode(struct dentry *directory, const char *name,
				     struct inode *inode)
{
	if (!name) {
		inode->attr.links = 0;
		return dentry_new_removed(directory, "", inode) ?: err_ptr(-ENOMEM);
	}
	name_account_entry(directory->inode, inode, +1);
	return dentry_bind(directory, name, inode);
}

struct dentry *layer_create(struct task *task, struct dentry *directory, const char *name,
			    const struct inode_request *request)
{
	scoped_inode struct inode *inode = name_create_inode(task, directory, name, request);
	scoped_dentry struct dentry *dentry =
		is_err(inode) ? (void *)inode : name_new_inode(directory, name, inode);
	int error = 0;

	if (!is_err(dentry) && request->file)
		error = layer_open_blank(task, dentry, request->file);
	return error ? err_ptr(error) : take(dentry);
}

int layer_link(struct task *task, struct dentry *source, struct dentry *directory, const char *name)
{
	const struct inode_ops *ops = directory->inode->ops;
	int error = ops->link ? ops->link(task, source, directory, name) : 0;

	return error ?: name_record_link(directory, name, source->inode);
}

int layer_remove(struct task *task, struct dentry *victim)
{
	struct inode *directory = victim->parent->inode;
	int error = directory->ops->remove ? directory->ops->remove(task, victim) : 0;

	if (error)
		return error;
	name_account_loss(directory, victim->inode);
	dentry_remove(victim);
	return 0;
}

static void account_move(struct inode *from, struct inode *to, struct inode *inode)
{
	name_account_entry(from, inode, -1);
	name_account_entry(to, inode, +1);
}

int layer_rename(struct task *task, struct dentry *source, struct dentry *directory,
		 const char *name, struct dentry *target, bool exchange)
{
	struct inode *from = source->parent->inode, *to = directory->inode;
	unsigned flags = exchange ? RENAME_EXCHANGE : 0;
	int error = dentry_prepare_move();

	if (!error && to->ops->rename)
		error = to->ops->rename(task, source, directory, name, target, flags);
	if (error)
		return error;
	account_move(from, to, source->inode);
	if (exchange) {
		account_move(to, from, target->inode);
		dentry_exchange(source, target);
		return 0;
	}
	if (target)
		name_account_loss(to, target->inode);
	dentry_move(source, directory, name);
	return 0;
}

int layer_set_xattr(struct task *task, struct dentry *dentry, const char *name, const void *value,
		    size_t size, int flags)
{
	struct inode *inode = dentry->inode;
	int error = inode->ops->set_xattr(task, dentry, name, value, size, flags);

	/* Noted here because a layer in memory outlasts the overlay's own inode. */
	if ((!error || (!value && error == -ENODATA)) && strcmp(name, XATTR_CAPABILITIES) == 0)
		inode->has_capabilities = value;
	return error;
}

off_t layer_begin_listing(struct task *task, struct file *directory)
{
	char no_room;
	struct listing listing = { .position = LISTING_FIRST, .buffer = &no_room };

	return directory->ops->list(task, directory, &listing) ?: listing.position;
}

int layer_list(struct task *task, struct file *directory, off_t position, layer_visitor *visit,
	       void *context)
{
	/* A record is read as a whole dirent64, which is longer than most are. */
	union {
		char bytes[BATCH_SIZE + sizeof(struct dirent64)];
		struct dirent64 first;
	} batch __attribute__((uninitialized));
	struct listing listing = { .position = position,
				   .buffer = batch.bytes,
				   .size = BATCH_SIZE };
	int result;

	do {
		listing.used = 0;
		listing.full = false;
		result = directory->ops->list(task, directory, &listing);
		for (size_t at = 0; !result && at < listing.used;) {
			const struct dirent64 *record = (void *)(batch.bytes + at);

			result = visit(context,
				       &(struct layer_entry){ record->d_name, record->d_ino,
							      record->d_type, record->d_off });
			at += record->d_reclen;
		}
	} while (!result && listing.full);
	return result;
}
