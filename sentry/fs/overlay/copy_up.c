/*
 * A lower file is copied under a reserved name and then renamed, so that whenever the sandbox is
 * killed the upper layer has either the whole file or none.
 */
#include <linux/limits.h>

#include "base/alloc.h"
#include "sentry/fs/mount.h"
#include "sentry/fs/overlay/node.h"
#include "sentry/signal/signal.h"

#define CHUNK_SIZE (128L << 10)
#define OWNER_MAY_CHANGE (S_IWUSR | S_IXUSR)

static bool is_closed_to_owner(const struct attributes *attr)
{
	return (attr->mode & OWNER_MAY_CHANGE) != OWNER_MAY_CHANGE;
}

/* Failures here show in the work itself, or cost no more than a timestamp. */
struct attributes overlay_begin_housekeeping(struct task *task, struct dentry *upper)
{
	struct attributes before;

	layer_refresh(task, upper);
	before = upper->inode->attr;
	if (is_closed_to_owner(&before))
		layer_change(
			task, upper,
			&(struct attribute_change){ CHANGE_MODE, (before.mode & MODE_PERMISSIONS) |
									 OWNER_MAY_CHANGE });
	return before;
}

void overlay_end_housekeeping(struct task *task, struct dentry *upper,
			      const struct attributes *before)
{
	struct attribute_change change = {
		.mask = CHANGE_MTIME | (is_closed_to_owner(before) ? CHANGE_MODE : 0),
		.mode = before->mode & MODE_PERMISSIONS,
		.mtime = before->mtime,
	};

	layer_change(task, upper, &change);
}

/* Straight to the operation: the guest's RLIMIT_FSIZE is not about these bytes. */
static int write_all(struct task *task, struct file *file, void *bytes, size_t size, off_t offset)
{
	struct guest_iov iov;
	struct file_io io = { .iov = &iov, .offset = max(offset, 0L), .append = offset < 0 };

	guest_iov_init_sentry(&iov, bytes, size);
	while (iov.left > 0) {
		ssize_t written = file->ops->write(task, file, &io);

		if (written <= 0)
			return written ?: -EIO;
	}
	return 0;
}

int overlay_record_origin(struct task *task, struct overlay *overlay, struct dentry *lower)
{
	struct mount layer = { .root = overlay->lower->root };
	const struct attributes *attr = &lower->inode->attr;
	scoped_text struct text record = { 0 };
	PATH_BUFFER(name);
	ssize_t result = layer_refresh(task, lower);

	if (result || !overlay->origins)
		return result;
	result = path_format(&(struct path){ &layer, lower }, NULL, name, sizeof(name));
	if (result < 0)
		return result;
	text_printf(&record, OVERLAY_ORIGIN_FORMAT, attr->mode, attr->number, attr->size,
		    overlay_time(attr->mtime), overlay_time(attr->ctime), name + 1);
	if (record.failed)
		return -ENOMEM;
	return write_all(task, overlay->origins, record.bytes, record.length + 1, AT_POSITION);
}

static int copy_content(struct task *task, struct dentry *lower, struct file *out, off_t size)
{
	scoped_file struct file *in = layer_open(task, lower, O_RDONLY);
	scoped_free char *chunk = malloc(CHUNK_SIZE);

	if (is_err(in) || !chunk)
		return chunk ? ptr_err(in) : -ENOMEM;
	for (off_t offset = 0; offset < size;) {
		ssize_t count =
			file_read_buffer(task, in, chunk, min(size - offset, CHUNK_SIZE), offset);
		int error = count <= 0 ? count : write_all(task, out, chunk, count, offset);

		if (error || count == 0)
			return error;
		if (signal_fatal_pending(task))
			return -EINTR;
		offset += count;
	}
	return 0;
}

/* The upper layer keeps those that it can, as cp(1) does; but none is lost for want of memory. */
static int copy_xattrs(struct task *task, struct dentry *lower, struct dentry *copy)
{
	const struct inode_ops *from = lower->inode->ops;
	scoped_free char *names = NULL;
	scoped_free char *value = NULL;
	ssize_t size = from->list_xattrs(task, lower, NULL, 0);

	if (size > 0) {
		if (!(names = zalloc(size + 1)) || !(value = malloc(XATTR_SIZE_MAX)))
			return -ENOMEM;
		size = from->list_xattrs(task, lower, names, size);
	}
	for (ssize_t at = 0; at < size; at += strlen(names + at) + 1) {
		ssize_t result = from->get_xattr(task, lower, names + at, value, XATTR_SIZE_MAX);

		if (result >= 0)
			result = layer_set_xattr(task, copy, names + at, value, result, 0);
		if (result == -ENOMEM)
			return -ENOMEM;
	}
	return size == -ENOMEM ? -ENOMEM : 0;
}

static int copy_attributes(struct task *task, struct dentry *lower, struct dentry *copy, bool whole)
{
	const struct attributes *attr = &lower->inode->attr;
	struct attribute_change change = {
		.mask = (whole ? CHANGE_ATIME | CHANGE_MTIME : CHANGE_ATIME) |
			(S_ISLNK(attr->mode) ? 0 : CHANGE_MODE),
		.mode = attr->mode & MODE_PERMISSIONS,
		.atime = attr->atime,
		.mtime = attr->mtime,
	};

	if ((S_ISREG(attr->mode) || S_ISDIR(attr->mode)) && copy_xattrs(task, lower, copy))
		return -ENOMEM;
	return layer_change(task, copy, &change);
}

/* Makes an empty one of the same kind and owner. `opened` is for a regular file. */
static struct dentry *make_like(struct task *task, struct dentry *lower, struct dentry *directory,
				const char *name, struct file *opened)
{
	const struct attributes *attr = &lower->inode->attr;
	struct inode_request request = {
		(attr->mode & S_IFMT) | S_IRWXU, attr->uid, attr->gid, attr->rdev, .file = opened,
	};
	PATH_BUFFER(target);

	if (S_ISLNK(attr->mode)) {
		ssize_t length = lower->inode->ops->readlink(task, lower, target, PATH_MAX - 1);

		if (length < 0)
			return err_ptr(length);
		target[length] = '\0';
		request.target = target;
		request.mode |= ACCESSPERMS;
	}
	return layer_create(task, directory, name, &request);
}

static int fill_and_name(struct task *task, struct dentry *lower, struct dentry *copy,
			 struct file *out, const char *name, off_t size)
{
	int error = out && size > 0 ? copy_content(task, lower, out, size) : 0;

	if (!error)
		error = copy_attributes(task, lower, copy, size >= lower->inode->attr.size);
	if (error || strcmp(copy->name, name) == 0)
		return error;
	return layer_rename(task, copy, copy->parent, name, NULL, false);
}

static int remove_leftover(struct task *task, struct dentry *directory)
{
	scoped_dentry struct dentry *leftover =
		layer_lookup(task, directory, OVERLAY_UNFINISHED, "");

	if (is_err(leftover))
		return ptr_err(leftover);
	return leftover ? layer_remove(task, leftover) : 0;
}

static int copy_into(struct task *task, struct overlay_node *node, struct dentry *directory,
		     const char *name, off_t size)
{
	scoped_dentry struct dentry *lower = dentry_get(node->lower);
	bool regular = inode_is_regular(lower->inode);
	scoped_file struct file *out = regular ? file_allocate_blank(O_WRONLY) : NULL;
	scoped_dentry struct dentry *copy = NULL;
	int error = is_err(out) ? ptr_err(out) : regular ? remove_leftover(task, directory) : 0;

	if (error)
		return error;
	copy = make_like(task, lower, directory, regular ? OVERLAY_UNFINISHED : name, out);
	if (is_err(copy))
		return ptr_err(copy);
	error = fill_and_name(task, lower, copy, out, name, size);
	if (error) {
		layer_remove(task, copy);
		return error;
	}
	overlay_node_set_layers(node, copy, inode_is_directory(lower->inode) ? lower : NULL);
	node->inode.proven_prot = 0;
	return 0;
}

/* The parent has an upper layer. */
static int copy_up_one(struct task *task, struct dentry *dentry, off_t size)
{
	struct overlay_node *node = overlay_node_of(dentry->inode);
	struct dentry *directory = overlay_node_of(dentry->parent->inode)->upper;
	scoped_dentry struct dentry *occupant = layer_lookup(task, directory, dentry->name, "");
	struct attributes before;
	int error;

	if (is_err(occupant))
		return ptr_err(occupant);
	/* The host has replaced the lower file, and the name has since gone to another. */
	if (occupant || dentry_is_removed(node->lower))
		return -ESTALE;
	error = overlay_record_origin(task, overlay_of(dentry->inode), node->lower);
	if (error)
		return error;
	before = overlay_begin_housekeeping(task, directory);
	error = copy_into(task, node, directory, dentry->name, size);
	overlay_end_housekeeping(task, directory, &before);
	return error;
}

static bool has_upper(const struct dentry *dentry)
{
	return overlay_node_of(dentry->inode)->upper;
}

int overlay_copy_up(struct task *task, struct dentry *dentry, off_t size)
{
	while (!has_upper(dentry)) {
		struct dentry *highest = dentry;
		int error;

		while (!has_upper(highest->parent))
			highest = highest->parent;
		if (dentry_is_removed(highest))
			return -ENOENT;
		error = copy_up_one(task, highest, highest == dentry ? size : FILE_SIZE_MAX);
		if (error)
			return error;
	}
	return 0;
}

int overlay_make_writable(struct task *task, struct dentry *dentry, off_t size)
{
	if (has_upper(dentry))
		return 0;
	return overlay_locked(task, dentry->inode, overlay_copy_up(task, dentry, size));
}

/* A directory whose entries are yet to be copied. The guest chooses the depth: no recursion. */
struct pending {
	struct dentry *directory;
	struct list link;
};

struct tree_copy {
	struct task *task;
	struct dentry *directory;
	struct list pending;
};

static int copy_and_enqueue(struct tree_copy *copy, struct dentry *dentry)
{
	int error = overlay_copy_up(copy->task, dentry, FILE_SIZE_MAX);
	struct pending *pending;

	if (error || !overlay_node_of(dentry->inode)->lower)
		return error;
	pending = new_object(struct pending);
	if (!pending)
		return -ENOMEM;
	pending->directory = dentry_get(dentry);
	list_add(&copy->pending, &pending->link);
	return 0;
}

static int copy_entry(void *context, const struct layer_entry *entry)
{
	struct tree_copy *copy = context;
	scoped_dentry struct dentry *child = NULL;
	int error = overlay_find(copy->task, copy->directory, entry->name, "", &child);

	if (error || !child->inode)
		return error;
	return signal_fatal_pending(copy->task) ? -EINTR : copy_and_enqueue(copy, child);
}

int overlay_copy_up_tree(struct task *task, struct dentry *top)
{
	struct tree_copy copy = { .task = task, .pending = LIST_EMPTY_INIT(copy.pending) };
	int error = copy_and_enqueue(&copy, top);
	struct pending *next;

	while ((next = list_first(&copy.pending, struct pending, link))) {
		list_remove(&next->link);
		copy.directory = next->directory;
		if (!error)
			error = overlay_list(task, overlay_node_of(copy.directory->inode),
					     copy_entry, &copy);
		dentry_put(copy.directory);
		free(next);
	}
	return error;
}
