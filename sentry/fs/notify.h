/*
 * Telling watchers, which are inotify and dnotify, what happens to files. Events are inotify's IN_*
 * bits. The VFS raises them for all that guests do; a file system raises them only for changes from
 * outside. Nothing here blocks.
 */
#pragma once

#include <sys/inotify.h>

#include "sentry/fs/file.h"

struct fd_table;

struct watch;

struct watch_ops {
	/* `name` is NULL for an event on the watched inode itself. May remove this watch. */
	void (*report)(struct watch *watch, uint32_t event, uint32_t cookie, const char *name);
	/* Optional. The inode has been deleted; it must remove the watch. */
	void (*orphaned)(struct watch *watch);
};

/* While an inode has a watch, its names stay cached. */
struct watch {
	const struct watch_ops *ops;
	struct inode *inode; /* a reference */
	uint32_t mask;
	struct list link;
};

/* May block. Asks the file system to report outside changes; call it before watch_add(). */
int watch_prepare(struct task *task, const struct path *path);
void watch_add(struct watch *watch, struct inode *inode);
void watch_remove(struct watch *watch);

static inline bool inode_is_watched(const struct inode *inode)
{
	return !list_empty(&inode->watches);
}

/* Tells the watchers of `directory` of an event on a name in it. Add IN_ISDIR if it is one. */
void notify_name(struct inode *directory, const char *name, uint32_t event, uint32_t cookie);
/* Tells the watchers of the inode alone. */
void notify_inode(struct inode *inode, uint32_t event);
/* Tells the watchers of the inode, and those of the directory that holds this name. */
void notify_dentry(struct dentry *dentry, uint32_t event);
/* The same for I/O through an open file. */
void notify_file(struct file *file, uint32_t event);
/* Raises IN_DELETE_SELF and ends the inode's watches. */
void notify_deleted(struct inode *inode);
/* A number that pairs an IN_MOVED_FROM with its IN_MOVED_TO. */
uint32_t notify_new_cookie(void);

static inline uint32_t notify_type_bit(const struct inode *inode)
{
	return inode_is_directory(inode) ? IN_ISDIR : 0;
}

/* inotify, and its limits as /proc/sys/fs/inotify shows them. */
#define INOTIFY_INSTANCES_MAX 1024
#define INOTIFY_WATCHES_MAX 524288
#define INOTIFY_EVENTS_MAX 16384

struct file *inotify_create(int flags);
bool file_is_inotify(const struct file *file);
/* May block. Returns the watch's number or -errno. */
int inotify_watch(struct task *task, struct file *file, const struct path *path, uint32_t mask);
int inotify_unwatch(struct file *file, int number);

/* May block. F_NOTIFY. */
int dnotify_set(struct task *task, struct file *directory, int fd, uint32_t mask);
/* Ends the watch that `table` set through this file, if there is one. */
void dnotify_close(struct fd_table *table, struct file *directory);
