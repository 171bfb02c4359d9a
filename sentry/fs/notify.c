#include "sentry/fs/notify.h"

int watch_prepare(struct task *task, const struct path *path)
{
	const struct inode_ops *ops = path_inode(path)->ops;

	return ops->watch ? ops->watch(task, path->dentry) : 0;
}

void watch_add(struct watch *watch, struct inode *inode)
{
	watch->inode = inode_get(inode);
	list_append(&inode->watches, &watch->link);
}

void watch_remove(struct watch *watch)
{
	list_remove(&watch->link);
	inode_put(take(watch->inode));
}

/* Watches with one of the `excluded` bits in their mask are passed over. */
static void report(struct inode *inode, uint32_t event, uint32_t cookie, const char *name,
		   uint32_t excluded)
{
	if (likely(!inode_is_watched(inode)))
		return;

	scoped_inode struct inode *held = inode_get(inode);

	list_for_each_safe(struct watch, watch, &held->watches, link) {
		if ((watch->mask & event & IN_ALL_EVENTS) && !(watch->mask & excluded))
			watch->ops->report(watch, event, cookie, name);
	}
}

static void report_with_parent(struct dentry *dentry, uint32_t event, uint32_t excluded)
{
	event |= notify_type_bit(dentry->inode);
	if (dentry->parent)
		report(dentry->parent->inode, event, 0, dentry->name, excluded);
	report(dentry->inode, event, 0, NULL, excluded);
}

void notify_name(struct inode *directory, const char *name, uint32_t event, uint32_t cookie)
{
	report(directory, event, cookie, name, 0);
}

void notify_inode(struct inode *inode, uint32_t event)
{
	/* inotify has never marked these two with IN_ISDIR. */
	if (!(event & (IN_MOVE_SELF | IN_DELETE_SELF)))
		event |= notify_type_bit(inode);
	report(inode, event, 0, NULL, 0);
}

void notify_dentry(struct dentry *dentry, uint32_t event)
{
	report_with_parent(dentry, event, 0);
}

void notify_file(struct file *file, uint32_t event)
{
	struct dentry *dentry = file->path.dentry;

	report_with_parent(dentry, event, dentry_is_removed(dentry) ? IN_EXCL_UNLINK : 0);
}

void notify_deleted(struct inode *inode)
{
	scoped_inode struct inode *held = inode_get(inode);

	notify_inode(held, IN_DELETE_SELF);
	list_for_each_safe(struct watch, watch, &held->watches, link) {
		if (watch->ops->orphaned)
			watch->ops->orphaned(watch);
	}
}

uint32_t notify_new_cookie(void)
{
	static uint32_t last;

	if (++last == 0)
		last++;
	return last;
}
