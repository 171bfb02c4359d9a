/*
 * A merged directory is listed in two passes: the lower layer's names that are not whited out, then
 * the upper layer's that the lower lacks. A copy-up moves no name from one pass to the other, so
 * none is missed or given twice, and nothing needs to be held in memory.
 *
 * Both layers are fixed at the start, or a program that renames each file would meet it again in
 * the second pass.
 */
#include "base/alloc.h"
#include "sentry/fs/overlay/node.h"

/* Marks a position as one in the upper layer. */
#define UPPER_PASS ((off_t)1 << 62)
#define NO_ROOM 1

struct open_layers {
	struct file *lower, *upper; /* both NULL until the listing begins */
	off_t upper_start;
};

struct merge {
	struct task *task;
	struct overlay_node *directory;
	layer_visitor *visit;
	void *context;
	struct dentry *lower; /* the listing's: a directory that is renamed loses its own */
};

static void close_layers(struct open_layers *layers)
{
	file_put(take(layers->lower));
	file_put(take(layers->upper));
}

static int pass_on(const struct merge *merge, struct layer_entry entry, const struct dentry *beside)
{
	entry.number = overlay_number(overlay_of(&merge->directory->inode),
				      beside->inode->attr.device, entry.number);
	return merge->visit(merge->context, &entry);
}

static int visit_lower(void *context, const struct layer_entry *entry)
{
	const struct merge *merge = context;
	scoped_dentry struct dentry *upper = NULL;
	struct layer_entry shown = *entry;
	int whiteout;

	if (overlay_name_is_reserved(entry->name))
		return 0;
	upper = layer_lookup(merge->task, merge->directory->upper, entry->name, "");
	whiteout = is_err(upper) ? ptr_err(upper) : overlay_is_whiteout(merge->task, upper);
	if (whiteout)
		return min(whiteout, 0);
	if (!upper || (entry->type == DT_DIR && inode_is_directory(upper->inode)))
		return pass_on(merge, shown, merge->lower);
	shown.type = IFTODT(upper->inode->attr.mode);
	shown.number = upper->inode->attr.number;
	return pass_on(merge, shown, upper);
}

static int visit_upper(void *context, const struct layer_entry *entry)
{
	const struct merge *merge = context;
	scoped_dentry struct dentry *lower = NULL;
	scoped_dentry struct dentry *link = NULL;
	struct layer_entry shown = *entry;
	int whiteout;

	if (overlay_name_is_reserved(entry->name))
		return 0;
	lower = layer_lookup(merge->task, merge->lower, entry->name, "");
	if (lower)
		return is_err(lower) ? ptr_err(lower) : 0;
	if (entry->type == DT_LNK)
		link = layer_lookup(merge->task, merge->directory->upper, entry->name, "");
	whiteout = is_err(link) ? ptr_err(link) : overlay_is_whiteout(merge->task, link);
	if (whiteout)
		return min(whiteout, 0);
	shown.next |= UPPER_PASS;
	return pass_on(merge, shown, merge->directory->upper);
}

static int open_layer(struct task *task, struct dentry *layer, struct file **opened)
{
	struct file *file = layer ? layer_open(task, layer, O_RDONLY) : NULL;

	if (is_err(file))
		return ptr_err(file);
	*opened = file;
	return 0;
}

static int open_both(const struct merge *merge, struct open_layers *layers)
{
	off_t result = open_layer(merge->task, merge->directory->lower, &layers->lower)
			       ?: open_layer(merge->task, merge->directory->upper, &layers->upper);

	if (!result && layers->upper)
		result = layers->upper_start = layer_begin_listing(merge->task, layers->upper);
	if (result < 0)
		close_layers(layers);
	return min_t(off_t, result, 0);
}

static int list_layer(struct merge *merge, struct file *layer, off_t position, layer_visitor *visit)
{
	position = max_t(off_t, position, LISTING_FIRST);
	return layer ? layer_list(merge->task, layer, position, visit, merge) : 0;
}

static int list_merged(struct merge *merge, struct open_layers *layers, off_t position)
{
	int error = layers->lower || layers->upper ? 0 : open_both(merge, layers);

	if (error)
		return error;
	merge->lower = layers->lower ? layers->lower->path.dentry : NULL;
	if (position & UPPER_PASS)
		return list_layer(merge, layers->upper, position & ~UPPER_PASS, visit_upper);
	return list_layer(merge, layers->lower, position, visit_lower)
		       ?: list_layer(merge, layers->upper, layers->upper_start, visit_upper);
}

int overlay_list(struct task *task, struct overlay_node *directory, layer_visitor *visit,
		 void *context)
{
	struct merge merge = { task, directory, visit, context };
	struct open_layers layers = { 0 };
	int result = list_merged(&merge, &layers, 0);

	close_layers(&layers);
	return result;
}

static int add_to_listing(void *listing, const struct layer_entry *entry)
{
	return listing_add(listing, entry->name, entry->number, entry->type, entry->next) ? 0
											  : NO_ROOM;
}

static int directory_list(struct task *task, struct file *file, struct listing *listing)
{
	struct merge merge = { task, overlay_node_of(file->inode), add_to_listing, listing };
	int result;

	if (!file->private)
		file->private = new_object(struct open_layers);
	if (!file->private)
		return -ENOMEM;
	if (listing->position < LISTING_FIRST)
		close_layers(file->private);
	if (!listing_add_dots(listing, file))
		return 0;
	result = overlay_locked(task, file->inode,
				list_merged(&merge, file->private, listing->position));
	return min(result, 0);
}

static int directory_sync(struct task *task, struct file *file, bool data_only)
{
	struct dentry *upper = overlay_node_of(file->inode)->upper;
	scoped_file struct file *real = upper ? layer_open(task, upper, O_RDONLY) : NULL;

	if (is_err(real))
		return ptr_err(real);
	return real ? file_sync(task, real, data_only) : 0;
}

static void directory_release(struct file *file)
{
	if (file->private)
		close_layers(file->private);
	free(file->private);
}

const struct file_ops overlay_directory_ops = {
	.list = directory_list,
	.sync = directory_sync,
	.release = directory_release,
};
