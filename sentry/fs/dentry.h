/*
 * The tree of names. A dentry is a name in a directory and the inode that it stands for, or, if it
 * is negative, the knowledge that there is no such name. It holds references to its parent and its
 * inode. Unused dentries stay cached, up to a bound. Nothing here blocks.
 */
#pragma once

#include "base/hash.h"
#include "sentry/fs/inode.h"

#define DENTRY_INLINE_NAME 32

struct dentry {
	uint64_t users;
	struct inode *inode;   /* NULL if negative; once set, it never changes */
	struct dentry *parent; /* NULL for a root */
	char *name;
	uint16_t name_length;
	bool hashed;	 /* false for a root, and once the name is gone */
	bool stale;	 /* to be looked up again before it is used */
	bool pinned;	 /* an in-memory file system's directory holds a reference */
	unsigned mounts; /* how many are mounted on it */
	off_t cookie;	 /* its position in an in-memory directory */
	struct hash_link link;
	struct list children, sibling;	      /* the hashed ones, oldest first */
	struct dentry *last_found, *expected; /* among those, or NULL; see dentry_find() */
	struct list unused;
	char inline_name[DENTRY_INLINE_NAME];
};

struct dentry *dentry_get(struct dentry *dentry);
/* Accepts NULL. */
void dentry_put(struct dentry *dentry);

DEFINE_CLEANUP(struct dentry, dentry_put)
#define scoped_dentry scoped(dentry_put)

uint64_t dentry_hash(const struct dentry *directory, const char *name);
/* The cached entry, which may be negative or stale, or NULL. Not a reference. */
struct dentry *dentry_find(struct dentry *directory, const char *name);

/* Read this before a request that blocks, to give to dentry_add() with the answer. */
uint64_t dentry_epoch(void);

/*
 * Records what a lookup or a listing found: `inode`, to which it takes a reference of its own, or
 * NULL for a miss. If the directory has changed since `epoch`, a newer entry wins, or the new one
 * is born stale. An entry that has the same inode is kept, with all below it. Returns a reference,
 * or -ENOMEM as a pointer.
 */
struct dentry *dentry_add(struct dentry *directory, const char *name, struct inode *inode,
			  uint64_t epoch);

/* Something outside changed this name, whether or not it is cached. */
void dentry_invalidate(struct dentry *directory, const char *name);
/* The same for every name in a directory, and for every name in a file system. */
void dentry_invalidate_children(struct dentry *directory);
void dentry_invalidate_all(struct filesystem *fs);

/* Frees up to `count` unused dentries, and so perhaps their inodes. Returns how many. */
size_t dentry_shrink(size_t count);
/* Frees all the unused dentries below one that is in the tree. */
void dentry_prune(struct dentry *top);

/*
 * For an in-memory file system that makes and removes names by itself, as devpts does. Attaching
 * takes a reference of its own to `inode`, and gives the dentry (not a reference) or -ENOMEM.
 */
struct dentry *dentry_attach(struct dentry *directory, const char *name, struct inode *inode);
/* Takes a name out of the tree. Those who hold the dentry keep it. */
void dentry_detach(struct dentry *dentry);

/* A dentry in no directory. Takes a reference of its own to `inode`. NULL without memory. */
struct dentry *dentry_new_root(struct inode *inode, const char *name);

static inline bool dentry_is_removed(const struct dentry *dentry)
{
	return dentry->parent && !dentry->hashed;
}

/* True for the dentry itself too. */
bool dentry_is_within(const struct dentry *dentry, const struct dentry *ancestor);

/* The VFS's own, for the outcome of a change that it has made. */
struct dentry *dentry_new_removed(struct dentry *directory, const char *name, struct inode *inode);
struct dentry *dentry_bind(struct dentry *directory, const char *name, struct inode *inode);
void dentry_remove(struct dentry *dentry);
/* Call before a rename: a move that failed would lose a file that is in memory. 0 or -ENOMEM. */
int dentry_prepare_move(void);
void dentry_move(struct dentry *dentry, struct dentry *directory, const char *name);
void dentry_exchange(struct dentry *first, struct dentry *second);
