/* Keeping the caches true, from the host's inotify events. Private to this folder. */
#pragma once

#include <sys/inotify.h>

#include "sentry/fs/host/inode.h"

/* May block. */
void host_watch_init(void);
/* Accepts GOFER_UNWATCHED. A change of watch puts all that is known of the inode in doubt. */
void host_watch_set(struct host_inode *inode, int watch);

/* The inode whose watch reports changes to this file, or NULL if nothing does. */
struct host_inode *host_watcher_of(struct dentry *dentry);

/* Applies every event that the host has queued. */
void host_watch_drain(void);
/* Applies at least those from before the task's present call. Accepts NULL. */
void host_watch_catch_up(struct task *task);

/* Counts events. Read it before a request, to learn afterwards whether the answer still holds. */
uint64_t host_moment(void);

static inline bool host_is_quiet_since(const struct host_inode *inode, uint64_t moment)
{
	return host_inode_is_watched(inode) && inode->changed_at <= moment;
}

/* Forgets what is known of a name, which has turned out to be wrong. */
void host_name_doubt(struct host_inode *directory, const char *name);

/* The inode operation. */
int host_watch_for_guest(struct task *task, struct dentry *dentry);

/* These bracket a guest's change to a file, whose events are not to be taken for the host's. */
void own_work_begin(struct host_inode *inode);
void own_work_end(struct host_inode *inode);

/* The same for a change to a name. */
struct own_change {
	struct host_inode *directory; /* NULL for no change; the caller holds a reference */
	char name[NAME_MAX + 1];
	uint32_t events; /* IN_ATTRIB any number of times, the others once each */
	struct list link;
	bool disturbed, moves;
};

/* A NULL `name` is no change. */
void own_change_begin(struct own_change *change, struct inode *directory, const char *name,
		      uint32_t expected);
/*
 * Call it after host_watch_drain(), with the request's result. The dentries are to be updated
 * before the lock is next dropped.
 */
void own_change_end(struct own_change *change, long result);

/* May block. Waits while the guest is taking a name from its file. */
void host_await_own_moves(struct host_inode *directory, const char *name);
