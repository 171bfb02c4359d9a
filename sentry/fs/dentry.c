/*
 * Lookups block without any lock, so an answer may arrive after a change that has made it untrue.
 * Every change stamps its directory with a new epoch; an answer carries the epoch at which it was
 * asked for, and is trusted only if the directory has no later stamp. A change that is still under
 * way needs no stamp, since it will overwrite its names when it ends.
 */
#include "sentry/fs/dentry.h"

#include <limits.h>
#include <string.h>

#include "base/alloc.h"
#include "sentry/fs/answers.h"
#include "sentry/fs/file.h"
#include "sentry/fs/notify.h"

#define UNUSED_MAX 131072
#define CACHE_LINE 64
#define INODE_EXTENT 512 /* with what its file system keeps after it */

static struct hash_table dentries;
static DEFINE_LIST(unused); /* least recently used first */
static size_t unused_count;
static char *spare_name; /* for a move that finds no memory */
static uint64_t current_epoch, all_changed_at;

static uint64_t name_hash(const struct dentry *directory, const char *name, size_t length)
{
	return hash_bytes(name, length, (uintptr_t)directory);
}

uint64_t dentry_hash(const struct dentry *directory, const char *name)
{
	return name_hash(directory, name, strlen(name));
}

static void make_stale(struct dentry *dentry)
{
	dentry->stale = true;
	answers_withdraw_name(dentry->link.hash);
}

static void mark_changed(struct dentry *directory)
{
	directory->inode->changed_at = ++current_epoch;
}

uint64_t dentry_epoch(void)
{
	return current_epoch;
}

static void free_name(struct dentry *dentry)
{
	if (dentry->name != dentry->inline_name)
		free(dentry->name);
}

/* Without memory it returns false, and the old name stays. */
int dentry_prepare_move(void)
{
	spare_name = spare_name ?: malloc(NAME_MAX + 1);
	return spare_name ? 0 : -ENOMEM;
}

static bool set_name(struct dentry *dentry, const char *name)
{
	size_t length = strlen(name);
	char *storage = length < DENTRY_INLINE_NAME ? dentry->inline_name : malloc(length + 1);

	if (!storage && dentry->hashed)
		storage = take(spare_name);
	if (!storage)
		return false;
	memmove(storage, name, length + 1);
	free_name(dentry);
	dentry->name = storage;
	dentry->name_length = length;
	return true;
}

static void set_inode(struct dentry *dentry, struct inode *inode)
{
	dentry->inode = inode_get(inode);
	if (!inode_is_directory(inode))
		return;
	if (inode->dentry) {
		inode->aliased = true;
		answers_withdraw_inode(inode);
	}
	inode->dentry = dentry;
}

static struct dentry *dentry_new(struct dentry *parent, const char *name, struct inode *inode)
{
	struct dentry *dentry = new_object(struct dentry);

	if (!dentry || !set_name(dentry, name)) {
		free(dentry);
		return NULL;
	}
	dentry->users = 1;
	list_init(&dentry->children);
	list_init(&dentry->sibling);
	list_init(&dentry->unused);
	if (parent)
		dentry->parent = dentry_get(parent);
	if (inode)
		set_inode(dentry, inode);
	return dentry;
}

struct dentry *dentry_new_root(struct inode *inode, const char *name)
{
	return dentry_new(NULL, name, inode);
}

struct dentry *dentry_new_removed(struct dentry *directory, const char *name, struct inode *inode)
{
	return dentry_new(directory, name, inode);
}

static void hash(struct dentry *dentry)
{
	static off_t next_cookie = LISTING_FIRST + 1;

	hash_insert(&dentries, &dentry->link,
		    name_hash(dentry->parent, dentry->name, dentry->name_length));
	list_append(&dentry->parent->children, &dentry->sibling);
	dentry->cookie = next_cookie++;
	dentry->hashed = true;
	answers_withdraw_name(dentry->link.hash);
}

static void unhash(struct dentry *dentry)
{
	if (!dentry->hashed)
		return;
	answers_withdraw_name(dentry->link.hash);
	hash_remove(&dentries, &dentry->link);
	dentry->parent->last_found = dentry->parent->expected = NULL;
	list_remove(&dentry->sibling);
	dentry->hashed = false;
}

struct dentry *dentry_get(struct dentry *dentry)
{
	if (dentry->users++ == 0) {
		list_remove(&dentry->unused);
		unused_count--;
	}
	return dentry;
}

static void dentry_free(struct dentry *dentry)
{
	struct inode *inode = dentry->inode;

	if (inode && inode->dentry == dentry)
		inode->dentry = NULL;
	if (inode && inode_is_watched(inode) && inode->attr.links == 0)
		notify_deleted(inode);
	inode_put(inode);
	free_name(dentry);
	free(dentry);
}

void dentry_put(struct dentry *dentry)
{
	while (dentry && --dentry->users == 0) {
		struct dentry *parent = dentry->parent;

		if (dentry->hashed) {
			list_append(&unused, &dentry->unused);
			unused_count++;
			return;
		}
		dentry_free(dentry);
		dentry = parent;
	}
}

static void evict(struct dentry *dentry)
{
	unhash(dentry_get(dentry));
	dentry_put(dentry);
}

size_t dentry_shrink(size_t count)
{
	size_t freed = 0;

	for (size_t tries = unused_count; tries > 0 && unused_count > 0 && freed < count; tries--) {
		struct dentry *oldest = list_first(&unused, struct dentry, unused);

		if (oldest->inode && inode_is_watched(oldest->inode)) {
			dentry_put(dentry_get(oldest));
		} else {
			evict(oldest);
			freed++;
		}
	}
	return freed;
}

static bool has_name(const struct dentry *dentry, const char *name, size_t length)
{
	return dentry->name_length == length && memcmp(dentry->name, name, length) == 0;
}

static struct dentry *younger_sibling(struct dentry *dentry)
{
	return list_entry_or_null(&dentry->parent->children, dentry->sibling.next,
				  offsetof(struct dentry, sibling));
}

static void prefetch(const void *object, size_t size)
{
	for (size_t offset = 0; object && offset < size; offset += CACHE_LINE)
		__builtin_prefetch((const char *)object + offset);
}

/*
 * In a large tree, nearly all of a lookup's time goes to cache misses. But programs tend to go
 * through a directory in the same order each time, which is that of `children`.
 */
static struct dentry *note_found(struct dentry *directory, struct dentry *found)
{
	struct dentry *last = directory->last_found;

	if (found == last)
		return found;
	directory->last_found = found;
	directory->expected =
		!last || found->sibling.prev == &last->sibling ? younger_sibling(found) : NULL;
	if (directory->expected) {
		prefetch(directory->expected->inode, INODE_EXTENT);
		prefetch(younger_sibling(directory->expected), sizeof(*found));
	}
	return found;
}

struct dentry *dentry_find(struct dentry *directory, const char *name)
{
	size_t length = strlen(name);

	if (directory->expected && has_name(directory->expected, name, length))
		return note_found(directory, directory->expected);
	hash_for_each_match(struct dentry, dentry, &dentries, link,
			    name_hash(directory, name, length))
		if (dentry->parent == directory && has_name(dentry, name, length))
			return note_found(directory, dentry);
	return NULL;
}

void dentry_detach(struct dentry *dentry)
{
	scoped_dentry struct dentry *held = dentry_get(dentry);

	unhash(held);
	/* Cached misses would keep a deleted directory alive. What lies deeper ages out. */
	list_for_each_safe(struct dentry, child, &held->children, sibling) {
		if (child->users == 0)
			evict(child);
	}
	if (held->pinned) {
		held->pinned = false;
		dentry_put(held);
	}
}

static struct dentry *first_leaf(struct dentry *dentry)
{
	while (!list_empty(&dentry->children))
		dentry = list_first(&dentry->children, struct dentry, sibling);
	return dentry;
}

void dentry_prune(struct dentry *top)
{
	for (struct dentry *dentry = first_leaf(top), *next; dentry != top; dentry = next) {
		next = younger_sibling(dentry);
		next = next ? first_leaf(next) : dentry->parent;
		if (dentry->users == 0)
			evict(dentry);
	}
}

bool dentry_is_within(const struct dentry *dentry, const struct dentry *ancestor)
{
	while (dentry && dentry != ancestor)
		dentry = dentry->parent;
	return dentry;
}

static void detach_name(struct dentry *directory, const char *name, const struct dentry *spared)
{
	struct dentry *occupant = dentry_find(directory, name);

	if (occupant && occupant != spared)
		dentry_detach(occupant);
}

/* The caller holds the dentry. Returns false, having changed nothing, if it cannot go there. */
static bool relocate(struct dentry *dentry, struct dentry *directory, const char *name)
{
	struct dentry *old_parent = dentry->parent;

	if (dentry_is_within(directory, dentry) || !set_name(dentry, name))
		return false;
	unhash(dentry);
	detach_name(directory, dentry->name, dentry);
	dentry->parent = dentry_get(directory);
	dentry->stale = false;
	hash(dentry);
	if (inode_is_directory(dentry->inode))
		dentry->inode->dentry = dentry;
	dentry_put(old_parent);
	return true;
}

/* A directory that was renamed outside keeps its dentry, which may be a working directory. */
static struct dentry *follow_outside_rename(struct dentry *directory, const char *name,
					    struct inode *inode)
{
	struct dentry *old = inode ? inode->dentry : NULL;

	if (!old || !old->parent || (old->hashed && !old->stale))
		return NULL;
	if (relocate(dentry_get(old), directory, name))
		return old;
	dentry_put(old);
	return NULL;
}

/* Makes the name stand for `inode`, whatever it stood for. Returns a reference. */
static struct dentry *assign(struct dentry *directory, const char *name, struct inode *inode)
{
	struct dentry *dentry = dentry_find(directory, name);
	struct dentry *renamed;

	if (dentry && (dentry->inode == inode || dentry->mounts))
		return dentry_get(dentry);
	renamed = follow_outside_rename(directory, name, inode);
	if (renamed)
		return renamed;
	if (dentry && !dentry->inode) {
		answers_withdraw_name(dentry->link.hash);
		set_inode(dentry, inode);
		return dentry_get(dentry);
	}

	dentry = dentry_new(directory, name, inode);
	if (!dentry)
		return err_ptr(-ENOMEM);
	detach_name(directory, dentry->name, NULL);
	hash(dentry);
	if (unused_count > UNUSED_MAX)
		dentry_shrink(2);
	return dentry;
}

struct dentry *dentry_add(struct dentry *directory, const char *name, struct inode *inode,
			  uint64_t epoch)
{
	bool outdated = directory->inode->changed_at > epoch || all_changed_at > epoch;
	struct dentry *dentry = outdated ? dentry_find(directory, name) : NULL;

	if (dentry && !dentry->stale)
		return dentry_get(dentry);
	dentry = assign(directory, name, inode);
	if (!is_err(dentry))
		dentry->stale = outdated;
	return dentry;
}

struct dentry *dentry_bind(struct dentry *directory, const char *name, struct inode *inode)
{
	struct dentry *dentry = assign(directory, name, inode);

	mark_changed(directory);
	if (is_err(dentry))
		return dentry;
	dentry->stale = false;
	if (directory->inode->fs->type->in_memory && !dentry->pinned) {
		dentry->pinned = true;
		dentry_get(dentry);
	}
	return dentry;
}

struct dentry *dentry_attach(struct dentry *directory, const char *name, struct inode *inode)
{
	scoped_dentry struct dentry *dentry = dentry_bind(directory, name, inode);

	return dentry;
}

/* Records that a name is gone. Without memory for a negative entry, it is merely forgotten. */
static void vacate(struct dentry *directory, const char *name)
{
	detach_name(directory, name, NULL);
	mark_changed(directory);
	if (!directory->inode->fs->type->in_memory)
		dentry_attach(directory, name, NULL);
}

void dentry_remove(struct dentry *dentry)
{
	vacate(dentry->parent, dentry->name);
}

void dentry_move(struct dentry *dentry, struct dentry *directory, const char *name)
{
	scoped_dentry struct dentry *old_parent = dentry_get(dentry->parent);
	char old_name[NAME_MAX + 1];

	memcpy(old_name, dentry->name, dentry->name_length + 1);
	if (!relocate(dentry, directory, name))
		dentry_invalidate(directory, name);
	mark_changed(directory);
	vacate(old_parent, old_name);
}

static void swap_names(struct dentry *first, struct dentry *second)
{
	struct dentry saved = *first;

	first->name = second->name == second->inline_name ? first->inline_name : second->name;
	first->name_length = second->name_length;
	memcpy(first->inline_name, second->inline_name, DENTRY_INLINE_NAME);
	second->name = saved.name == first->inline_name ? second->inline_name : saved.name;
	second->name_length = saved.name_length;
	memcpy(second->inline_name, saved.inline_name, DENTRY_INLINE_NAME);
}

void dentry_exchange(struct dentry *first, struct dentry *second)
{
	struct dentry *first_parent = first->parent;

	mark_changed(first->parent);
	mark_changed(second->parent);
	unhash(first);
	unhash(second);
	/* Only the host can have allowed this, after changes that the tree has yet to learn of. */
	if (dentry_is_within(first, second) || dentry_is_within(second, first))
		return;
	detach_name(first->parent, first->name, NULL);
	detach_name(second->parent, second->name, NULL);
	swap_names(first, second);
	first->parent = second->parent;
	second->parent = first_parent;
	hash(first);
	hash(second);
}

void dentry_invalidate(struct dentry *directory, const char *name)
{
	struct dentry *dentry = dentry_find(directory, name);

	mark_changed(directory);
	if (dentry)
		make_stale(dentry);
}

void dentry_invalidate_children(struct dentry *directory)
{
	mark_changed(directory);
	list_for_each(struct dentry, child, &directory->children, sibling)
		make_stale(child);
}

void dentry_invalidate_all(struct filesystem *fs)
{
	all_changed_at = ++current_epoch;
	hash_for_each(struct dentry, dentry, &dentries, link) {
		if (dentry->parent->inode->fs == fs)
			make_stale(dentry);
	}
}
