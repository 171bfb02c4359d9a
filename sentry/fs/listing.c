/* Reading directories. */
#include <string.h>

#include "sentry/fs/mount.h"
#include "sentry/fs/notify.h"

#define LISTING_SIZE_MAX (64UL << 10)

/*
 * What both of Linux's formats begin with. The name follows; the type goes before it in the new
 * format, and in the record's last byte in the old.
 */
struct __attribute__((packed)) record_header {
	uint64_t number;
	int64_t next;
	uint16_t size;
};

bool listing_add(struct listing *listing, const char *name, uint64_t number, unsigned type,
		 off_t next)
{
	size_t length = strlen(name);
	size_t size = align_up(sizeof(struct record_header) + length + 2, sizeof(uint64_t));
	struct record_header header = { number, next, size };
	char *record = listing->buffer + listing->used;

	if (listing->full || size > listing->size - listing->used) {
		listing->full = true;
		return false;
	}
	memset(record, 0, size);
	memcpy(record, &header, sizeof(header));
	memcpy(record + sizeof(header) + !listing->old_format, name, length + 1);
	record[listing->old_format ? size - 1 : sizeof(header)] = type;
	listing->used += size;
	listing->position = next;
	return true;
}

bool listing_add_dots(struct listing *listing, struct file *directory)
{
	struct dentry *self = directory->path.dentry;
	struct dentry *parent = self->parent ?: self;

	if (listing->position == 0)
		listing_add(listing, ".", self->inode->attr.number, DT_DIR, 1);
	if (listing->position == 1)
		listing_add(listing, "..", parent->inode->attr.number, DT_DIR, LISTING_FIRST);
	return listing->position >= LISTING_FIRST;
}

static ssize_t list_to_guest(struct task *task, struct file *file, struct listing *listing,
			     guest_addr to)
{
	int error;

	listing->position = file->position;
	error = file->ops->list(task, file, listing);
	if (listing->used == 0)
		return error ?: listing->full ? -EINVAL : 0;
	error = copy_to_guest(task, to, listing->buffer, listing->used);
	if (error)
		return error;
	file->position = listing->position;
	return listing->used;
}

ssize_t file_list(struct task *task, struct file *file, guest_addr to, size_t size, bool old_format)
{
	struct listing listing = { .size = min(size, LISTING_SIZE_MAX), .old_format = old_format };
	scoped_free char *buffer = NULL;
	ssize_t result;

	if (!file->ops->list)
		return -ENOTDIR;
	if (dentry_is_removed(file->path.dentry) && file->inode->attr.links == 0)
		return -ENOENT;
	listing.buffer = buffer = malloc(listing.size + 1);
	if (!buffer)
		return -ENOMEM;
	if (mutex_lock(task, &file->position_lock) < 0)
		return -EINTR;
	result = list_to_guest(task, file, &listing, to);
	mutex_unlock(&file->position_lock);
	file_accessed(file);
	notify_file(file, IN_ACCESS);
	return result;
}

/*
 * An in-memory directory is listed newest first, as on Linux, so that a program that makes names
 * as it goes comes to an end. A position past LISTING_FIRST means "the cookies below this".
 */
static struct dentry *older_sibling(struct dentry *dentry)
{
	return list_entry_or_null(&dentry->parent->children, dentry->sibling.prev,
				  offsetof(struct dentry, sibling));
}

static struct dentry *resume_point(struct file *file, off_t position)
{
	struct dentry *directory = file->path.dentry;
	struct dentry *child = list_last(&directory->children, struct dentry, sibling);
	struct dentry *hint = file->private;

	if (hint && hint->hashed && hint->parent == directory && hint->cookie == position)
		return older_sibling(hint);
	while (child && child->cookie >= position)
		child = older_sibling(child);
	return child;
}

/* The file holds the last entry given, so that a long listing need not search for its place. */
static void set_hint(struct file *file, struct dentry *hint)
{
	struct dentry *old = file->private;

	file->private = hint ? dentry_get(hint) : NULL;
	dentry_put(old);
}

static int memory_directory_list(struct task *task, struct file *file, struct listing *listing)
{
	struct dentry *child = list_last(&file->path.dentry->children, struct dentry, sibling);
	struct dentry *given = NULL;

	if (!listing_add_dots(listing, file))
		return 0;
	if (listing->position == LISTING_FIRST)
		listing->position = (child ? child->cookie : LISTING_FIRST) + 1;
	for (child = resume_point(file, listing->position); child; child = older_sibling(child)) {
		const struct attributes *attr = &child->inode->attr;

		if (!listing_add(listing, child->name, attr->number, IFTODT(attr->mode),
				 child->cookie))
			break;
		given = child;
	}
	set_hint(file, child ? given : NULL);
	return 0;
}

static void memory_directory_release(struct file *file)
{
	set_hint(file, NULL);
}

const struct file_ops memory_directory_ops = {
	.list = memory_directory_list,
	.release = memory_directory_release,
};
