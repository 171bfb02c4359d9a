/*
 * Making, removing and moving names. A name's whiteout is made after its upper file has gone, and
 * taken away before a new one comes, so a call that is cut short may bring a lower file back into
 * view but never loses anything else.
 */
#include <stdio.h>

#include "sentry/fs/overlay/node.h"

/* A name in a directory that has an upper layer, and what the layers have there. */
struct slot {
	struct task *task;
	struct overlay_node *parent;
	const char *name;
	struct dentry *upper; /* NULL for a whiteout too */
	struct dentry *lower; /* hidden or not */
	struct dentry *whiteout;
};

static void slot_release(struct slot *slot)
{
	dentry_put(slot->upper);
	dentry_put(slot->lower);
	dentry_put(slot->whiteout);
}

#define scoped_slot __attribute__((cleanup(slot_release)))

static int look_in(struct slot *slot, struct dentry *layer, struct dentry **result)
{
	struct dentry *found = layer_lookup(slot->task, layer, slot->name, "");

	if (is_err(found))
		return ptr_err(found);
	*result = found;
	return 0;
}

static int slot_find(struct slot *slot, struct task *task, struct dentry *directory,
		     const char *name)
{
	int result;

	*slot = (struct slot){ task, overlay_node_of(directory->inode), name };
	if (overlay_name_is_reserved(name))
		return -EPERM;
	result = look_in(slot, slot->parent->upper, &slot->upper) ?:
			 look_in(slot, slot->parent->lower, &slot->lower) ?:
			 overlay_is_whiteout(task, slot->upper);
	if (result > 0)
		slot->whiteout = take(slot->upper);
	return min(result, 0);
}

static bool shows_lower(const struct slot *slot)
{
	return slot->lower && !slot->upper && !slot->whiteout;
}

/* Makes one of the overlay's own marks, which are links because a link takes one request. */
static int make_mark(struct task *task, struct dentry *directory, const char *name)
{
	const struct attributes *attr = &directory->inode->attr;
	struct inode_request request = { S_IFLNK | ACCESSPERMS, attr->uid, attr->gid,
					 .target = OVERLAY_WHITEOUT };
	scoped_dentry struct dentry *mark = layer_create(task, directory, name, &request);

	return is_err(mark) ? ptr_err(mark) : 0;
}

/* The upper layer has nothing at the name. */
static int hide_lower(const struct slot *slot)
{
	return slot->lower ? make_mark(slot->task, slot->parent->upper, slot->name) : 0;
}

static int take_whiteout_away(const struct slot *slot)
{
	return slot->whiteout ? layer_remove(slot->task, slot->whiteout) : 0;
}

/* Passes on the result of the step that the whiteout made way for. */
static int put_whiteout_back_on_failure(const struct slot *slot, int error)
{
	if (error && slot->whiteout)
		hide_lower(slot);
	return error;
}

/* Keeps an upper directory that is to have the slot's name from merging with a lower one. */
static int keep_apart(const struct slot *slot, struct dentry *upper)
{
	scoped_dentry struct dentry *mark = NULL;
	struct attributes before;
	int error;

	if (!inode_is_directory(upper->inode) || !slot->lower ||
	    !inode_is_directory(slot->lower->inode))
		return 0;
	mark = layer_lookup(slot->task, upper, OVERLAY_OPAQUE, "");
	if (mark)
		return is_err(mark) ? ptr_err(mark) : 0;
	before = overlay_begin_housekeeping(slot->task, upper);
	error = make_mark(slot->task, upper, OVERLAY_OPAQUE);
	overlay_end_housekeeping(slot->task, upper, &before);
	return error;
}

static int claim_slot(struct slot *slot, struct task *task, struct dentry *directory,
		      const char *name)
{
	int error = slot_find(slot, task, directory, name);

	if (error)
		return error;
	/* The directory may have gone while this call waited for the overlay's lock. */
	if (slot->parent->removed)
		return -ENOENT;
	if (slot->upper || shows_lower(slot))
		return -EEXIST;
	return overlay_copy_up(task, directory, FILE_SIZE_MAX) ?: take_whiteout_away(slot);
}

static int create_locked(struct task *task, struct dentry *directory, const char *name,
			 const struct inode_request *request, struct inode **made)
{
	scoped_slot struct slot slot = { 0 };
	scoped_dentry struct dentry *upper = NULL;
	int error = name ? claim_slot(&slot, task, directory, name)
			 : overlay_copy_up(task, directory, FILE_SIZE_MAX);

	if (error)
		return error;
	upper = layer_create(task, overlay_node_of(directory->inode)->upper, name, request);
	if (is_err(upper))
		return put_whiteout_back_on_failure(&slot, ptr_err(upper));
	error = keep_apart(&slot, upper);
	if (error) {
		layer_remove(task, upper);
		return put_whiteout_back_on_failure(&slot, error);
	}
	*made = overlay_node_get(overlay_of(directory->inode), upper, NULL);
	return is_err(*made) ? ptr_err(*made) : 0;
}

struct inode *overlay_create_name(struct task *task, struct dentry *directory, const char *name,
				  const struct inode_request *request)
{
	scoped_file struct file *real =
		request->file ? file_allocate_blank(overlay_real_flags(request->file)) : NULL;
	struct inode_request passed = *request;
	struct inode *made = NULL;
	int error;

	if (is_err(real))
		return err_ptr(ptr_err(real));
	if (request->target && strcmp(request->target, OVERLAY_WHITEOUT) == 0)
		return err_ptr(-EPERM);
	passed.file = real;
	error = overlay_locked(task, directory->inode,
			       create_locked(task, directory, name, &passed, &made));
	if (error)
		return err_ptr(error);
	if (real)
		overlay_file_attach(request->file, take(real));
	return made;
}

static int link_locked(struct task *task, struct dentry *source, struct dentry *directory,
		       const char *name)
{
	struct overlay_node *node = overlay_node_of(source->inode);
	scoped_slot struct slot slot = { 0 };
	int error = overlay_copy_up(task, source, FILE_SIZE_MAX)
			    ?: claim_slot(&slot, task, directory, name);

	if (error)
		return error;
	error = layer_link(task, node->upper, slot.parent->upper, name);
	overlay_node_update(node);
	return put_whiteout_back_on_failure(&slot, error);
}

int overlay_link(struct task *task, struct dentry *source, struct dentry *directory,
		 const char *name)
{
	return overlay_locked(task, directory->inode, link_locked(task, source, directory, name));
}

static int refuse_any(void *context, const struct layer_entry *entry)
{
	return -ENOTEMPTY;
}

struct sweep {
	struct task *task;
	struct dentry *directory;
};

static int remove_mark(void *context, const struct layer_entry *entry)
{
	const struct sweep *sweep = context;
	scoped_dentry struct dentry *mark =
		layer_lookup(sweep->task, sweep->directory, entry->name, "");
	int whiteout = is_err(mark) ? ptr_err(mark) : overlay_is_whiteout(sweep->task, mark);

	if (whiteout < 0 || !mark)
		return whiteout;
	if (!whiteout && !overlay_name_is_reserved(entry->name))
		return -ENOTEMPTY;
	return layer_remove(sweep->task, mark);
}

/* A directory that looks empty may still hold the overlay's marks. */
static int sweep_marks(struct task *task, struct dentry *upper)
{
	scoped_file struct file *directory = layer_open(task, upper, O_RDONLY);
	struct sweep sweep = { task, upper };

	if (is_err(directory))
		return ptr_err(directory);
	overlay_begin_housekeeping(task, upper);
	return layer_list(task, directory, LISTING_FIRST, remove_mark, &sweep);
}

/* Readies a file that the guest sees at the slot for losing its name. */
static int prepare_victim(const struct slot *slot, struct dentry *victim)
{
	struct overlay_node *node = overlay_node_of(victim->inode);
	bool directory = inode_is_directory(victim->inode);
	int error = directory ? overlay_list(slot->task, node, refuse_any, NULL) : 0;

	if (error)
		return error;
	if (!slot->upper && !shows_lower(slot))
		return -ESTALE;
	error = overlay_copy_up(slot->task, victim->parent, FILE_SIZE_MAX);
	if (error)
		return error;
	if (!slot->upper)
		return overlay_record_origin(slot->task, overlay_of(victim->inode), slot->lower);
	return directory ? sweep_marks(slot->task, slot->upper) : 0;
}

static void note_removed(struct dentry *victim)
{
	struct overlay_node *node = overlay_node_of(victim->inode);

	node->removed = !node->upper || inode_is_directory(victim->inode);
	overlay_node_update(node);
}

/* By someone other than the caller, perhaps through another of its names. */
static bool is_in_use(const struct dentry *victim)
{
	return victim->users > 1 || victim->inode->readers || victim->inode->writers;
}

static int remove_upper(struct slot *slot, struct dentry *victim)
{
	struct overlay_node *node = overlay_node_of(victim->inode);

	/* A host layer pins a removed file that has more than one holder, and the node is one. */
	if (slot->upper == node->upper && !is_in_use(victim)) {
		dentry_put(take(slot->upper));
		return layer_remove(slot->task, node->upper);
	}
	return layer_remove(slot->task, slot->upper);
}

/* A policy may refuse a directory's whiteout. What was deleted from it must stay deleted. */
static void restore_empty(const struct slot *slot, const struct attributes *attr)
{
	struct inode_request request = { attr->mode, attr->uid, attr->gid };
	scoped_dentry struct dentry *upper =
		layer_create(slot->task, slot->parent->upper, slot->name, &request);

	if (!is_err(upper))
		keep_apart(slot, upper);
}

static int remove_locked(struct task *task, struct dentry *victim)
{
	struct overlay_node *node = overlay_node_of(victim->inode);
	scoped_slot struct slot slot = { 0 };
	int error = slot_find(&slot, task, victim->parent, victim->name)
			    ?: prepare_victim(&slot, victim);

	if (!error && slot.upper)
		error = remove_upper(&slot, victim);
	if (error)
		return error;
	error = hide_lower(&slot);
	if (!error)
		note_removed(victim);
	else if (node->upper && inode_is_directory(victim->inode))
		restore_empty(&slot, &victim->inode->attr);
	return error;
}

int overlay_remove(struct task *task, struct dentry *victim)
{
	return overlay_locked(task, victim->inode, remove_locked(task, victim));
}

/* The lower layer cannot move, so all that is to move is copied up first. */
static int prepare_mover(struct slot *slot, struct task *task, struct dentry *mover)
{
	int error = overlay_copy_up_tree(task, mover)
			    ?: slot_find(slot, task, mover->parent, mover->name);

	return error ?: slot->upper ? 0 : -ESTALE;
}

static void note_moved(struct dentry *mover, const struct slot *from)
{
	overlay_node_set_layers(overlay_node_of(mover->inode), from->upper, NULL);
}

static int exchange_locked(struct task *task, struct dentry *first, struct dentry *second)
{
	scoped_slot struct slot a = { 0 };
	scoped_slot struct slot b = { 0 };
	int error = prepare_mover(&a, task, first) ?: prepare_mover(&b, task, second);

	if (!error)
		error = keep_apart(&b, a.upper) ?: keep_apart(&a, b.upper);
	if (!error)
		error = layer_rename(task, a.upper, b.parent->upper, b.name, b.upper, true);
	if (error)
		return error;
	note_moved(first, &a);
	note_moved(second, &b);
	return 0;
}

static int prepare_destination(struct slot *to, struct task *task, struct dentry *directory,
			       const char *name, struct dentry *target)
{
	if (!target)
		return claim_slot(to, task, directory, name);
	return slot_find(to, task, directory, name) ?: prepare_victim(to, target);
}

static int rename_locked(struct task *task, struct dentry *source, struct dentry *directory,
			 const char *name, struct dentry *target)
{
	scoped_slot struct slot from = { 0 };
	scoped_slot struct slot to = { 0 };
	int error = prepare_mover(&from, task, source)
			    ?: prepare_destination(&to, task, directory, name, target);

	if (error)
		return error;
	error = keep_apart(&to, from.upper)
			?: layer_rename(task, from.upper, to.parent->upper, name, to.upper, false);
	if (error)
		return put_whiteout_back_on_failure(&to, error);
	note_moved(source, &from);
	if (target)
		note_removed(target);
	return hide_lower(&from);
}

/* The VFS has looked, but another rename may have come first to the overlay's lock. */
static bool makes_loop(struct dentry *source, struct dentry *directory, struct dentry *exchanged)
{
	return dentry_is_within(directory, source) ||
	       (exchanged && dentry_is_within(source, exchanged));
}

int overlay_rename(struct task *task, struct dentry *source, struct dentry *directory,
		   const char *name, struct dentry *target, unsigned flags)
{
	bool exchange = flags & RENAME_EXCHANGE;

	return overlay_locked(task, directory->inode,
			      makes_loop(source, directory, exchange ? target : NULL) ? -EINVAL
			      : exchange ? exchange_locked(task, source, target)
					 : rename_locked(task, source, directory, name, target));
}
