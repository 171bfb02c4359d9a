/* What the parts of tmpfs share. */
#pragma once

#include "sentry/fs/tmpfs/tmpfs.h"

#ifndef F_SEAL_EXEC
#define F_SEAL_EXEC 0x20
#endif

#define SECTORS_PER_PAGE (PAGE_SIZE / 512)

/* How much of something is in use. A limit of 0 is none. */
struct quota {
	uint64_t used, limit;
};

static inline uint64_t quota_left(const struct quota *quota)
{
	return quota->limit ? quota->limit - min(quota->limit, quota->used) : UINT64_MAX;
}

/* See pages.c. */
struct tmpfs_pool {
	bool offered; /* the gofer may have one */
	uint64_t mount;
	struct host_fd *ballast; /* NULL until the pool is first used */
	uint64_t ballast_pages;
};

struct tmpfs {
	struct filesystem fs;
	struct quota pages;    /* as each file was last counted */
	uint64_t heap_pages;   /* the part of those that is in the sentry's heap */
	uint64_t mapped_pages; /* the most that mappings could add */
	struct tmpfs_pool pool;
	struct quota metadata; /* in bytes: inodes, further links and extended attributes */
	char *options;	       /* as /proc/mounts shows them */
};

struct tmpfs_node {
	struct inode inode;
	/* A link's target, or the start of a file that has no memfd; the rest of that is a hole. */
	char *bytes;
	size_t length, capacity;
	struct host_fd *memfd; /* or a file from the pool */
	bool mapped;	       /* now or ever */
	uint64_t mapped_pages;
	struct mutex writing;
	struct list xattrs;
	uint64_t metadata; /* its share of the quota */
};

static inline struct tmpfs_node *tmpfs_node_of(struct inode *inode)
{
	return container_of(inode, struct tmpfs_node, inode);
}

static inline struct tmpfs *tmpfs_from(struct filesystem *fs)
{
	return container_of(fs, struct tmpfs, fs);
}

static inline struct tmpfs *tmpfs_of(const struct tmpfs_node *node)
{
	return tmpfs_from(node->inode.fs);
}

/* May block. The descriptor of an empty host file, or -ENOSPC. */
int tmpfs_new_host_file(struct tmpfs *tmpfs);
uint64_t tmpfs_pages_left(const struct tmpfs *tmpfs);
/* Call after a change to the counts of pages. */
void tmpfs_balance(struct tmpfs *tmpfs);

/* Takes metadata quota for the node, or with a negative size gives it back. 0 or -ENOSPC. */
int tmpfs_charge(struct tmpfs_node *node, long bytes);
/* Or an error pointer. */
struct inode *tmpfs_inode_new(struct filesystem *fs, const struct inode_request *request);

/* A regular file's content. */
extern const struct file_ops tmpfs_file_ops;
/* May block. Leaves attr.size to the caller, which does not block before it sets it. */
int tmpfs_resize(struct task *task, struct tmpfs_node *node, off_t size);
/* Counts the pages that the file holds now, those that mappings have touched included. */
void tmpfs_recount(struct tmpfs_node *node);
void tmpfs_release_content(struct tmpfs_node *node);

/* F_ADD_SEALS and F_GET_SEALS. */
long tmpfs_fcntl(struct task *task, struct file *file, int command, uint64_t argument);

ssize_t tmpfs_get_xattr(struct task *task, struct dentry *dentry, const char *name, void *value,
			size_t size);
int tmpfs_set_xattr(struct task *task, struct dentry *dentry, const char *name, const void *value,
		    size_t size, int flags);
ssize_t tmpfs_list_xattrs(struct task *task, struct dentry *dentry, char *names, size_t size);
void tmpfs_release_xattrs(struct tmpfs_node *node);

/* What Linux counts for an inode, and for each further link. */
#define TMPFS_INODE_COST 1024L
