/*
 * Most files are opened, examined, read and closed in one go. So an open() also does the fstat()
 * and the first read() ahead of time, if that is what the task did with its last file, and a
 * close() is carried out late, when the task next enters the sentry.
 *
 * Nobody can tell this from a thread that ran very fast or very slowly between two calls, so long
 * as the thread cannot tell anyone where it is without making one. Hence it must be alone with its
 * memory and descriptors, and the calls must have no effect that anyone could be waiting for.
 */
#include "sentry/fs/forecast.h"

#include <sys/syscall.h>

#include "sentry/fs/fd_table.h"
#include "sentry/fs/notify.h"
#include "sentry/fs/vfs.h"
#include "sentry/mm/mm.h"
#include "sentry/signal/signal.h"
#include "sentry/task/task.h"

void forecast_follow(struct task *task, int fd)
{
	task->forecast.fd = fd;
	task->forecast.following = task->forecast.just_opened = true;
}

static struct file_habit *habit_for(struct task *task, const struct file *file)
{
	return inode_is_directory(file->inode) ? &task->forecast.with_directories
					       : &task->forecast.with_files;
}

static bool is_alone(const struct task *task)
{
	return task->files->ref.count == 1 && task->mm->ref.count == 1 && !task->mm->usage.shared;
}

static bool is_heeded(const struct file *file)
{
	const struct inode *inode = file->inode;
	const struct dentry *parent = file->path.dentry->parent;

	return inode->locks || !list_empty(&inode->leases) || inode_is_watched(inode) || !parent ||
	       inode_is_watched(parent->inode) || !list_empty(&file->closing.waiters) ||
	       !inode->attr.links;
}

/* The file that the task opened last, if its calls can be forecast. */
static struct file *followed_file(const struct task *task)
{
	struct file *file = fd_peek(task->files, task->forecast.fd);

	return file && file->ops->foreseeable && file->readable && !file->writable &&
			       !(file->flags & O_DIRECT) && !is_heeded(file) && is_alone(task)
		       ? file
		       : NULL;
}

static void note_position(struct file_habit *habit, const struct file *file)
{
	if (inode_is_regular(file->inode) && file->position)
		habit->bytes_read = file->position < file->inode->attr.size
					    ? min_t(off_t, file->position, FORECAST_CONTENT_MAX)
					    : FORECAST_CONTENT_MAX;
}

/* May block. Gives the FORECAST_* kinds that the content serves. */
static unsigned read_ahead(struct task *task, struct file *file, size_t wanted,
			   struct forecast *forecast)
{
	struct guest_iov iov;
	struct file_io io = { &iov };

	if (!wanted || file_read_sets_atime(file) ||
	    (wanted == FORECAST_CONTENT_MAX && file->inode->attr.size >= FORECAST_CONTENT_MAX))
		return 0;
	guest_iov_init_sentry(&iov, bounce_buffer(), wanted);

	ssize_t length = file->ops->read(task, file, &io);

	if (length < 0)
		return 0;
	forecast->content_length = length;
	return FORECAST_CONTENT | (length == file->inode->attr.size && iov.left ? FORECAST_END : 0);
}

/* May block. */
static void look_ahead(struct task *task, struct file *file, struct forecast *forecast)
{
	scoped_file struct file *held = file_get(file);
	struct file_habit habit = *habit_for(task, held);

	*habit_for(task, held) = (struct file_habit){ .skips_stat = true };
	forecast->made_at = __builtin_ia32_rdtsc();
	/* A writer could announce its work in memory that the task can only read. */
	if ((habit.skips_stat && !habit.bytes_read) || held->inode->writers > 0 ||
	    vfs_stat(task, &held->path, &forecast->stat))
		return;
	forecast->kinds |= FORECAST_STAT | read_ahead(task, held, habit.bytes_read, forecast);
}

void forecast_make(struct task *task)
{
	struct forecast_history *history = &task->forecast;
	const struct user_regs_struct *regs = &task->regs;
	bool just_opened = history->just_opened;

	history->just_opened = false;
	if (!history->following || task->exiting || !(task->shortcuts & SHORTCUT_FORECAST))
		return;

	struct file *file = followed_file(task);
	struct forecast forecast = { .fd = history->fd, .kinds = FORECAST_CLOSE };

	history->following = file;
	if (!file)
		return;
	if (just_opened) {
		look_ahead(task, file, &forecast);
		if (followed_file(task) != file || file->ref.count > 1)
			return;
	}
	if ((regs->orig_rax == SYS_fstat || regs->orig_rax == SYS_newfstatat) &&
	    (int)regs->rdi == history->fd)
		habit_for(task, file)->skips_stat = false;
	note_position(habit_for(task, file), file);
	if (!signal_pending(task))
		platform_forecast(task->thread, &forecast,
				  forecast.content_length ? bounce_buffer() : NULL);
}

void forecast_settle(struct task *task, const struct forecast_use *use)
{
	struct forecast_history *history = &task->forecast;
	struct file *file = fd_peek(task->files, history->fd);

	if (!file)
		return;
	habit_for(task, file)->skips_stat &= !use->statted;
	if (use->reads) {
		file->position = use->position;
		task->usage.read_calls += use->reads;
		task->usage.bytes_read += use->bytes_read;
		note_position(habit_for(task, file), file);
	}
	if (use->closed) {
		history->following = false;
		fd_close(task->files, history->fd);
	}
}
