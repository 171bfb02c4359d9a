/* Files that are open on a terminal, as its programs see it. */
#include "base/alloc.h"
#include "sentry/fs/dev/dev.h"
#include "sentry/fs/device.h"
#include "sentry/task/task.h"
#include "sentry/tty/terminal.h"

struct tty_file {
	struct tty *tty;
	uint64_t hang_ups; /* the terminal's, when it was opened */
};

static const struct file_ops tty_file_ops;

int tty_init(struct tty *tty, const struct tty_driver *driver, struct waitq *changed, uid_t uid,
	     gid_t gid)
{
	ref_init(&tty->ref);
	tty->driver = driver;
	tty->changed = changed;
	return devpts_add(tty, uid, gid);
}

struct tty *tty_get(struct tty *tty)
{
	ref_get(&tty->ref);
	return tty;
}

void tty_put(struct tty *tty)
{
	if (!tty || !ref_put(&tty->ref))
		return;
	devpts_remove(tty);
	tty->driver->release(tty);
}

dev_t tty_device(const struct tty *tty)
{
	return makedev(PTS_MAJOR, tty->index);
}

struct tty *tty_of_file(struct file *file)
{
	return file->ops == &tty_file_ops ? ((struct tty_file *)file->private)->tty : NULL;
}

/* NULL once the file has been hung up. */
static struct tty *live_tty(const struct file *file)
{
	const struct tty_file *open = file->private;

	return open->hang_ups == open->tty->hang_ups ? open->tty : NULL;
}

void tty_hang_up(struct tty *tty)
{
	tty->hang_ups++;
	waitq_wake(tty->changed);
	job_control_hang_up(tty);
}

void tty_disconnect(struct tty *tty)
{
	tty->disconnected = true;
	devpts_hide(tty);
	tty_hang_up(tty);
}

void tty_hang_up_controlling(struct task *task)
{
	struct tty *tty = process_tty(task->process);

	if (tty)
		tty_hang_up(tty);
}

/* `w` shows idle time from these. They move in steps, so as not to give away keystroke timing. */
static void note_activity(struct timespec *time)
{
	enum {
		STEP_SECONDS = 8
	};
	struct timespec now = inode_now();

	if (now.tv_sec / STEP_SECONDS != time->tv_sec / STEP_SECONDS)
		*time = (struct timespec){ now.tv_sec };
}

static ssize_t tty_file_read(struct task *task, struct file *file, struct file_io *io)
{
	struct tty *tty = live_tty(file);

	if (!tty)
		return 0;

	ssize_t result = job_control_check(task, tty, SIGTTIN) ?: tty->driver->read(task, tty, io);

	if (result > 0)
		note_activity(&tty->node->attr.atime);
	return result;
}

static int check_may_write(struct task *task, struct tty *tty)
{
	if (tty->foreground == task->process->group || tty != process_tty(task->process))
		return 0;
	tty_refresh(tty);
	return tty->settings.c_lflag & TOSTOP ? job_control_check(task, tty, SIGTTOU) : 0;
}

static ssize_t tty_file_write(struct task *task, struct file *file, struct file_io *io)
{
	struct tty *tty = live_tty(file);

	if (!tty)
		return -EIO;

	ssize_t result = check_may_write(task, tty) ?: tty->driver->write(task, tty, io);

	if (result > 0)
		note_activity(&tty->node->attr.mtime);
	return result;
}

static long tty_file_ioctl(struct task *task, struct file *file, unsigned request,
			   guest_addr argument)
{
	struct tty *tty = live_tty(file);

	if (!tty)
		return request == TIOCSPGRP ? -ENOTTY : -EIO;
	return tty_ioctl(task, tty, file, request, argument);
}

static unsigned tty_file_poll(struct file *file)
{
	struct tty *tty = live_tty(file);

	return tty ? tty->driver->poll(tty) : POLL_ALWAYS_READY | POLLERR | POLLHUP;
}

static struct waitq *tty_file_poll_queue(struct file *file)
{
	return tty_of_file(file)->changed;
}

static void count_files(struct tty *tty, int change)
{
	tty->open_files += change;
	if (tty->driver->users_changed)
		tty->driver->users_changed(tty);
}

static void tty_file_release(struct file *file)
{
	scoped_tty struct tty *tty = tty_of_file(file);

	count_files(tty, -1);
	free(file->private);
}

static const struct file_ops tty_file_ops = {
	.read = tty_file_read,
	.write = tty_file_write,
	.ioctl = tty_file_ioctl,
	.poll = tty_file_poll,
	.poll_queue = tty_file_poll_queue,
	.release = tty_file_release,
};

int tty_open(struct task *task, struct tty *tty, struct file *file)
{
	if (tty->disconnected || tty->locked)
		return -EIO;
	if (tty->exclusive && !task_capable(task, CAP_SYS_ADMIN))
		return -EBUSY;

	struct tty_file *open = new_object(struct tty_file);

	if (!open)
		return -ENOMEM;
	*open = (struct tty_file){ tty_get(tty), tty->hang_ups };
	file->private = open;
	file->ops = &tty_file_ops;
	count_files(tty, 1);
	if (file->inode == tty->node && file->readable && !(file->flags & O_NOCTTY))
		job_control_offer(task, tty);
	return 0;
}

struct file *tty_open_node(struct task *task, struct tty *tty, int flags)
{
	scoped_file struct file *file = devpts_new_file(tty, flags);
	int error = is_err(file) ? ptr_err(file) : tty_open(task, tty, file);

	if (error)
		return err_ptr(error);
	file->flags &= ~O_NOCTTY;
	return take(file);
}

static int open_controlling(struct task *task, struct file *file)
{
	struct tty *tty = process_tty(task->process);

	return tty ? tty_open(task, tty, file) : -ENXIO;
}

static const struct char_device controlling_device = { TERMINAL_MAJOR, TTY_MINOR, 1,
						       .open = open_controlling };
CHAR_DEVICE(controlling_device);
