#include "sentry/task/pidfd.h"

#include <sys/ioctl.h>

#include "base/alloc.h"
#include "sentry/fs/fd_table.h"
#include "sentry/task/task.h"

/* PIDFD_GET_INFO, which is newer than the headers. Its request holds the structure's size. */
#define INFO_REQUEST _IOC(_IOC_READ | _IOC_WRITE, 0xff, 11, 0)
enum {
	INFO_PID = BIT(0),
	INFO_CREDENTIALS = BIT(1),
	INFO_EXIT = BIT(3)
};

struct pidfd_info {
	uint64_t mask, cgroup;
	uint32_t tid, pid, parent_pid;
	uint32_t uid, gid, euid, egid, suid, sgid, fsuid, fsgid;
	int32_t exit_status;
};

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

static struct pidfd_info describe_task(const struct task *task)
{
	const struct cred *cred = task->cred;

	return (struct pidfd_info){
		.mask = INFO_PID | INFO_CREDENTIALS,
		.tid = task->tid,
		.pid = task->process->pid,
		.parent_pid = task_parent_pid(task),
		.uid = cred->uid,
		.gid = cred->gid,
		.euid = cred->euid,
		.egid = cred->egid,
		.suid = cred->suid,
		.sgid = cred->sgid,
		.fsuid = cred->fsuid,
		.fsgid = cred->fsgid,
	};
}

static long pidfd_ioctl(struct task *task, struct file *file, unsigned request, guest_addr argument)
{
	const struct pidfd *pidfd = file->private;
	const struct task *target = pidfd_target(pidfd);
	struct pidfd_info info = { .mask = INFO_EXIT };
	uint64_t wanted;

	if ((request & ~IOCSIZE_MASK) != INFO_REQUEST || _IOC_SIZE(request) < sizeof(info))
		return -ENOTTY;
	if (get_guest(task, &wanted, argument))
		return -EFAULT;
	if (target)
		info = describe_task(target);
	else if (wanted & INFO_EXIT)
		info.exit_status =
			pidfd->thread ? pidfd->thread->exit_status : pidfd->process->exit_status;
	else
		return -ESRCH;
	return put_guest(task, argument, &info);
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
	.ioctl = pidfd_ioctl,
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
