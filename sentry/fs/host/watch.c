/*
 * The gofer watches each directory before it looks inside, and gives the sentry the inotify
 * descriptor. The host queues an event before the call that caused it returns, so draining the
 * queue at the start of a path walk makes the walk see every change that came before it.
 *
 * The guest's own changes raise events too. Each is announced beforehand and its events are drained
 * straight afterwards, so that they cost the caches nothing. Nobody waits on the descriptor unless
 * a guest is watching, since every change would then wake a thread.
 */
#include "sentry/fs/host/watch.h"

#include <sys/ioctl.h>

#include "base/lock.h"
#include "base/poller.h"
#include "platform/names.h"
#include "sentry/fs/answers.h"
#include "sentry/fs/host/file.h"
#include "sentry/fs/host/names.h"
#include "sentry/fs/host/report.h"
#include "sentry/fs/host/terms.h"
#include "sentry/task/task.h"

#define NAME_EVENTS (IN_CREATE | IN_DELETE | IN_MOVE)
#define EVENT_SIZE_MAX (sizeof(struct inotify_event) + NAME_MAX + 1)
#define EVENT_BUFFER_SIZE 4096
/* A host that never stops changing things must not hold the kernel lock for ever. */
#define DRAIN_READS_MAX 2048

struct change_waiter {
	struct list link;
	struct sleeper sleeper;
};

static int events = -1;
static struct hash_table watched;
static DEFINE_LIST(own_changes);
static DEFINE_LIST(change_waiters);

static uint64_t now;
static uint64_t stray_at; /* of an event for a directory whose watch is not known yet */
static bool doubt_everything;
static bool guests_watch; /* or ever have */

void host_watch_init(void)
{
	events = host_greet_gofer();
	if (events < 0)
		log_debug("no inotify on the host: every lookup of a host file will be repeated");
}

uint64_t host_moment(void)
{
	return now;
}

static void doubt_inode(struct host_inode *inode)
{
	host_inode_doubt(inode);
	inode->changed_at = ++now;
	host_names_forget(inode);
	answers_withdraw_inode(&inode->inode);
	if (inode->inode.dentry)
		dentry_invalidate_children(inode->inode.dentry);
}

void host_watch_set(struct host_inode *inode, int watch)
{
	if (events < 0 || watch == inode->watch)
		return;
	if (host_inode_is_watched(inode)) {
		hash_remove(&watched, &inode->by_watch);
		doubt_inode(inode);
	}
	inode->watch = watch;
	if (watch == GOFER_UNWATCHED)
		return;
	hash_insert(&watched, &inode->by_watch, hash_number(watch));
	inode->changed_at = max(inode->changed_at, stray_at);
}

struct host_inode *host_watcher_of(struct dentry *dentry)
{
	bool watches_itself =
		inode_is_directory(dentry->inode) || dentry == dentry->inode->fs->root;

	if (!watches_itself && !dentry->hashed)
		return NULL;

	struct host_inode *watcher =
		host_inode_of((watches_itself ? dentry : dentry->parent)->inode);

	return host_inode_is_watched(watcher) ? watcher : NULL;
}

static struct host_inode *cached_child(struct host_inode *directory, const char *name)
{
	struct dentry *parent = directory->inode.dentry;
	struct dentry *child = parent ? dentry_find(parent, name) : NULL;

	return child && child->inode ? host_inode_of(child->inode) : NULL;
}

static void invalidate(struct host_inode *directory, const char *name)
{
	struct host_inode *child = cached_child(directory, name);

	if (child) {
		host_inode_doubt(child);
		host_reader_forget(child);
	}
	if (directory->inode.dentry)
		dentry_invalidate(directory->inode.dentry, name);
}

void host_name_doubt(struct host_inode *directory, const char *name)
{
	host_inode_doubt(directory);
	directory->changed_at = ++now;
	host_names_forget(directory);
	invalidate(directory, name);
}

static bool is_change_of(const struct own_change *change, const struct host_inode *directory,
			 const char *name)
{
	return change->directory == directory && strcmp(change->name, name) == 0;
}

/* True if the guest announced this event. */
static bool claim(struct host_inode *directory, const char *name, uint32_t event)
{
	list_for_each(struct own_change, change, &own_changes, link) {
		if (change->events & event && is_change_of(change, directory, name)) {
			change->events &= ~(event & NAME_EVENTS);
			return true;
		}
	}
	list_for_each(struct own_change, change, &own_changes, link)
		change->disturbed |= is_change_of(change, directory, name);
	return false;
}

/* True if the guest caused this event on a file's content or attributes. */
static bool claim_work(struct host_inode *inode, uint32_t event)
{
	bool closed = inode->closed;

	host_inode_doubt(inode);
	if (event != IN_CLOSE_WRITE)
		return inode->own_work;
	inode->closed = false;
	return closed;
}

/* Returns true if the guest caused it. */
static bool apply_to_child(struct host_inode *directory, const char *name, uint32_t event)
{
	struct host_inode *child = cached_child(directory, name);

	host_names_doubt(directory, name);
	if (event & NAME_EVENTS) {
		host_inode_doubt(directory);
		if (child)
			host_inode_doubt(child);
		if (claim(directory, name, event))
			return true;
		host_name_doubt(directory, name);
		return false;
	}
	/* On overlayfs, a descriptor from before the first write maps the lower file. */
	if (child && event != IN_ATTRIB)
		host_reader_forget(child);
	if (child && claim_work(child, event))
		return true;
	if (event != IN_ATTRIB)
		return false;
	if (claim(directory, name, event))
		return true;
	invalidate(directory, name);
	return false;
}

static bool apply_to_itself(struct host_inode *inode, uint32_t event)
{
	struct filesystem *fs = inode->inode.fs;

	inode->xattrs = XATTRS_UNKNOWN;
	if (event == IN_ATTRIB && fs->root && fs->root->inode == &inode->inode) {
		host_fs_of(fs)->root_changed = true;
		answers_withdraw_inode(&inode->inode);
	}
	return claim_work(inode, event);
}

static void apply(struct host_inode *inode, const struct inotify_event *event)
{
	uint32_t kind = event->mask & IN_ALL_EVENTS;

	inode->changed_at = now;
	if (event->mask & IN_IGNORED) {
		host_watch_set(inode, GOFER_UNWATCHED);
		return;
	}

	bool own = event->len ? apply_to_child(inode, event->name, kind)
			      : apply_to_itself(inode, kind);

	if (!own && guests_watch)
		host_report(&inode->inode, event);
}

/* Several exports may show one directory, and applying an event may free inodes. */
static struct host_inode *next_to_hear(int watch, uint64_t moment)
{
	hash_for_each_match(struct host_inode, inode, &watched, by_watch, hash_number(watch))
		if (inode->watch == watch && inode->changed_at < moment)
			return inode;
	return NULL;
}

static void deliver(const struct inotify_event *event)
{
	uint64_t moment = ++now;
	struct host_inode *inode = next_to_hear(event->wd, moment);

	if (event->mask & IN_Q_OVERFLOW)
		doubt_everything = true;
	if (!inode && !(event->mask & IN_IGNORED))
		stray_at = moment;
	for (; inode; inode = next_to_hear(event->wd, moment)) {
		scoped_inode struct inode *held = inode_get(&inode->inode);

		apply(host_inode_of(held), event);
	}
}

static void start_afresh(void)
{
	doubt_everything = false;
	stray_at = ++now;
	answers_withdraw_all();
	list_for_each(struct own_change, change, &own_changes, link)
		change->disturbed = true;
	list_for_each(struct host_fs, host, &host_file_systems, link) {
		hash_for_each(struct host_inode, inode, &host->inodes, by_number) {
			host_inode_doubt(inode);
			inode->changed_at = now;
			host_names_forget(inode);
			host_reader_forget(inode);
		}
		host->root_changed = true;
		dentry_invalidate_all(&host->fs);
	}
}

void host_watch_drain(void)
{
	static _Alignas(struct inotify_event) char buffer[EVENT_BUFFER_SIZE];
	ssize_t size = sizeof(buffer);

	/* A read that leaves room for the largest event has emptied the queue. */
	for (int reads = 0; events >= 0 && size > (ssize_t)(sizeof(buffer) - EVENT_SIZE_MAX);
	     reads++) {
		if (reads == DRAIN_READS_MAX) {
			doubt_everything = true;
			break;
		}
		size = read(events, buffer, sizeof(buffer));
		if (size < 0 && errno != EAGAIN)
			doubt_everything = true;
		for (ssize_t offset = 0; offset < size;) {
			const struct inotify_event *event = (const void *)(buffer + offset);

			deliver(event);
			offset += sizeof(*event) + event->len;
		}
	}
	if (doubt_everything)
		start_afresh();
}

/* Cheaper than a read that finds nothing. */
static bool is_queue_empty(void)
{
	int queued;

	return events < 0 || platform_tripwire_is_intact() ||
	       (ioctl(events, FIONREAD, &queued) == 0 && !queued);
}

void host_watch_catch_up(struct task *task)
{
	/* What happens during a call may as well have come after it, unless the call waited. */
	uint64_t progress = task && task->crossings ? task->crossings + task->sleeps : 0;
	bool asked = progress && task->caught_up == progress;

	if (progress)
		task->caught_up = progress;
	if (doubt_everything || !(asked || is_queue_empty()))
		host_watch_drain();
}

static void events_ready(struct poll_watch *watch, unsigned ready)
{
	host_watch_drain();
}

int host_watch_for_guest(struct task *task, struct dentry *dentry)
{
	static struct poll_watch watch = { .ready = events_ready };
	int error = 0;

	/* What happened before the watch began is not for it to hear. */
	host_watch_drain();
	if (events >= 0 && !guests_watch) {
		watch.fd = events;
		error = poller_add(&watch, EPOLLIN);
		guests_watch = !error;
	}
	return error;
}

void own_work_begin(struct host_inode *inode)
{
	inode->own_work++;
}

void own_work_end(struct host_inode *inode)
{
	if (guests_watch)
		host_watch_drain();
	inode->own_work--;
	host_inode_doubt(inode);
}

void own_change_begin(struct own_change *change, struct inode *directory, const char *name,
		      uint32_t expected)
{
	change->directory = name ? host_inode_of(directory) : NULL;
	if (!name)
		return;
	memcpy(change->name, name, strlen(name) + 1);
	change->events = expected;
	change->moves = expected & (IN_DELETE | IN_MOVE);
	change->disturbed = false;
	list_append(&own_changes, &change->link);
}

void own_change_end(struct own_change *change, long result)
{
	if (!change->directory)
		return;
	list_remove(&change->link);
	change->directory->changed_at = ++now;
	list_for_each(struct change_waiter, waiter, &change_waiters, link)
		sleeper_wake(&waiter->sleeper);

	/*
	 * The host changed the same name at the same time. The dentries are about to be updated
	 * as if it had not, so the doubt has to wait for the next walk.
	 */
	if (change->disturbed) {
		doubt_everything = true;
		platform_tripwire_distrust();
	}
	/* The event that was claimed, if any, was somebody else's. */
	if (result < 0)
		host_name_doubt(change->directory, change->name);
}

static bool is_moving(const struct host_inode *directory, const char *name)
{
	list_for_each(struct own_change, change, &own_changes, link)
		if (change->moves && is_change_of(change, directory, name))
			return true;
	return false;
}

void host_await_own_moves(struct host_inode *directory, const char *name)
{
	struct change_waiter waiter = { 0 };

	list_append(&change_waiters, &waiter.link);
	while (is_moving(directory, name))
		sleeper_sleep(&waiter.sleeper, NO_DEADLINE);
	list_remove(&waiter.link);
}
