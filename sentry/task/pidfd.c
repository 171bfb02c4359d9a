#include "sentry/task/pidfd.h"

#include "base/alloc.h"
#include "sentry/fs/fd_table.h"
#include "sentry/task/task.h"

struct pidfd {
	struct process *process;
	struct task *thread; /* NULL if it names the process */
};

/* NULL once it is gone. */
static struct task *pidfd_target(const struct pidfd *pidfd)
{
	struct task *task = pidfd->thread ?: pidfd->process->leader;

	return task && task_find(task->tid) == task ? task : NULL;
}

static unsigned pidfd_poll(struct file *file)
{
	struct pidfd *pidfd = file->private;

	if (!pidfd_target(pidfd))
		return POLLIN | POLLRDNORM | POLLHUP;
	return pidfd->process->zombie ? POLLIN | POLLRDNORM : 0;
}

static struct waitq *pidfd_poll_queue(struct file *file)
{
	struct pidfd *pidfd = file->private;

	return &pidfd->process->thread_exited;
}

static void pidfd_describe(struct file *file, struct text *text)
{
	struct task *target = pidfd_target(file->private);
	pid_t pid = target ? target->tid : -1;

	text_printf(text, "Pid:\t%d\nNSpid:\t%d\n", pid, pid);
}

static void pidfd_release(struct file *file)
{
	struct pidfd *pidfd = file->private;

	task_put(pidfd->thread);
	process_put(pidfd->process);
	free(pidfd);
}

static const struct file_ops pidfd_ops = {
	.describe = pidfd_describe,
	.poll = pidfd_poll,
	.poll_queue = pidfd_poll_queue,
	.release = pidfd_release,
};

struct file *pidfd_new(struct task *target, int flags)
{
	struct pidfd *pidfd = new_object(struct pidfd);

	if (!pidfd)
		return err_ptr(-ENOMEM);

	struct file *file = file_new_anonymous("[pidfd]", &pidfd_ops, pidfd, O_RDWR | flags);

	if (is_err(file)) {
		free(pidfd);
		return file;
	}
	pidfd->process = process_get(target->process);
	if (target != target->process->leader)
		pidfd->thread = task_get(target);
	return file;
}

struct task *pidfd_find(struct task *task, int fd, int *flags)
{
	struct file *file = fd_peek(task->files, fd);

	if (!file || file->ops != &pidfd_ops)
		return err_ptr(-EBADF);
	if (flags)
		*flags = file->flags;
	return pidfd_target(file->private) ?: err_ptr(-ESRCH);
}
