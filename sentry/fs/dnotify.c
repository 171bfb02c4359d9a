/* F_NOTIFY: a signal when something happens in a directory. */
#include <signal.h>

#include "base/alloc.h"
#include "sentry/fs/fd_table.h"
#include "sentry/fs/notify.h"
#include "sentry/fs/owner.h"
#include "sentry/task/task.h"

/* There is at most one for each descriptor, whose closing ends it. */
struct dnotify_watch {
	struct watch watch;
	struct fd_table *table;
	struct file *file;
	int fd;
	uint32_t requested; /* DN_* */
	uint32_t
		move_cookie; /* of the last name that left, to tell a rename within the directory */
};

static void dnotify_remove(struct dnotify_watch *mark)
{
	watch_remove(&mark->watch);
	free(mark);
}

static uint32_t requests_met_by(const struct dnotify_watch *mark, uint32_t event, uint32_t cookie)
{
	uint32_t met = 0;

	if (event & IN_ACCESS)
		met |= DN_ACCESS;
	if (event & IN_MODIFY)
		met |= DN_MODIFY;
	if (event & IN_ATTRIB)
		met |= DN_ATTRIB;
	if (event & (IN_CREATE | IN_MOVED_TO))
		met |= DN_CREATE;
	if (event & (IN_DELETE | IN_MOVED_FROM))
		met |= DN_DELETE;
	if ((event & IN_MOVED_TO) && cookie == mark->move_cookie)
		met |= DN_RENAME;
	return met;
}

static void dnotify_report(struct watch *watch, uint32_t event, uint32_t cookie, const char *name)
{
	struct dnotify_watch *mark = container_of(watch, struct dnotify_watch, watch);

	if (event & IN_MOVED_FROM)
		mark->move_cookie = cookie;
	if (!(requests_met_by(mark, event, cookie) & mark->requested))
		return;
	file_owner_signal(mark->file, mark->fd, POLL_MSG);
	if (!(mark->requested & DN_MULTISHOT))
		dnotify_remove(mark);
}

static const struct watch_ops dnotify_ops = { .report = dnotify_report };

static struct dnotify_watch *dnotify_find(struct fd_table *table, struct file *directory)
{
	list_for_each(struct watch, watch, &directory->inode->watches, link) {
		struct dnotify_watch *mark = container_of(watch, struct dnotify_watch, watch);

		if (watch->ops == &dnotify_ops && mark->table == table && mark->file == directory)
			return mark;
	}
	return NULL;
}

void dnotify_close(struct fd_table *table, struct file *directory)
{
	struct dnotify_watch *mark = dnotify_find(table, directory);

	if (mark)
		dnotify_remove(mark);
}

int dnotify_set(struct task *task, struct file *directory, int fd, uint32_t mask)
{
	struct dnotify_watch *mark;
	int error;

	if (!(mask & ~DN_MULTISHOT)) {
		dnotify_close(task->files, directory);
		return 0;
	}
	if (!inode_is_directory(directory->inode))
		return -ENOTDIR;
	error = watch_prepare(task, &directory->path) ?: file_owner_claim(task, directory);
	/* If another thread has closed the descriptor, the watch is over before it began. */
	if (error || fd_peek(task->files, fd) != directory)
		return error;

	mark = dnotify_find(task->files, directory);
	if (!mark) {
		mark = new_object(struct dnotify_watch);
		if (!mark)
			return -ENOMEM;
		mark->watch = (struct watch){ .ops = &dnotify_ops, .mask = IN_ALL_EVENTS };
		mark->table = task->files;
		mark->file = directory;
		watch_add(&mark->watch, directory->inode);
	}
	mark->fd = fd;
	mark->requested |= mask;
	return 0;
}
