/*
 * The host watches only directories, so what happens to a file that a guest watches is worked out
 * from the events on its name. That name is cached for as long as the watch lasts.
 */
#include "sentry/fs/host/report.h"

#include "sentry/fs/host/inode.h"

/* The last IN_MOVED_FROM, whose IN_MOVED_TO comes next if it comes at all. */
static struct {
	uint32_t host_cookie, cookie;
	struct dentry *watched_file; /* a reference, or NULL */
} move;

static uint32_t cookie_for(const struct inotify_event *event)
{
	if (!(event->mask & IN_MOVE))
		return 0;
	if (event->cookie != move.host_cookie) {
		move.host_cookie = event->cookie;
		move.cookie = notify_new_cookie();
		dentry_put(take(move.watched_file));
	}
	return move.cookie;
}

/* The VFS raises IN_DELETE_SELF once a file has neither links nor users. */
static void report_loss(struct dentry *dentry)
{
	host_inode_unlinked(host_inode_of(dentry->inode), GOFER_NO_HANDLE);
	if (!inode_is_directory(dentry->inode))
		notify_inode(dentry->inode, IN_ATTRIB);
	dentry_prune(dentry);
	dentry_detach(dentry);
}

static void report_departure(struct dentry *dentry)
{
	notify_inode(dentry->inode, IN_MOVE_SELF);
	dentry_put(take(move.watched_file));
	move.watched_file = dentry_get(dentry);
	dentry_detach(dentry);
}

/* Keeps a watch on its file across a rename. Both names are left to be looked up again. */
static void follow_move(struct dentry *directory, const char *name)
{
	scoped_dentry struct dentry *dentry = take(move.watched_file);
	scoped_dentry struct dentry *old_directory = dentry_get(dentry->parent);
	char old_name[NAME_MAX + 1];

	memcpy(old_name, dentry->name, dentry->name_length + 1);
	dentry_move(dentry, directory, name);
	dentry_invalidate(old_directory, old_name);
	dentry_invalidate(directory, name);
}

static void report_to_child(struct dentry *child, uint32_t kind)
{
	if (kind & (IN_DELETE | IN_MOVED_TO))
		report_loss(child);
	else if (kind == IN_MOVED_FROM)
		report_departure(child);
	else if (kind != IN_CREATE && !inode_is_directory(child->inode))
		notify_inode(child->inode, kind);
}

void host_report(struct inode *inode, const struct inotify_event *event)
{
	uint32_t kind = event->mask & IN_ALL_EVENTS, cookie = cookie_for(event);

	if (!event->len) {
		notify_inode(inode, kind);
		return;
	}
	notify_name(inode, event->name, kind | (event->mask & IN_ISDIR), cookie);
	if (!inode->dentry)
		return;

	scoped_dentry struct dentry *directory = dentry_get(inode->dentry);
	struct dentry *child = dentry_find(directory, event->name);

	if (child && child->inode && !child->mounts && inode_is_watched(child->inode))
		report_to_child(child, kind);
	if (kind == IN_MOVED_TO && move.watched_file && move.watched_file->inode->fs == inode->fs)
		follow_move(directory, event->name);
}
