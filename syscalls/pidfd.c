/* Calls on descriptors that name processes. */
#include "sentry/task/pidfd.h"

#include "sentry/fs/fd_table.h"
#include "sentry/fs/proc/proc.h"
#include "sentry/signal/signal.h"
#include "syscalls/table.h"

static long sys_pidfd_open(struct task *task, pid_t pid, unsigned flags)
{
	if ((flags & ~(O_NONBLOCK | PIDFD_THREAD)) || pid <= 0)
		return -EINVAL;

	struct task *target = task_find(pid);

	if (!target)
		return -ESRCH;
	if (target != target->process->leader && !(flags & PIDFD_THREAD))
		return -EINVAL;
	return fd_install(task, pidfd_new(target, flags), true);
}
SYSCALL(pidfd_open, INT, HEX);

static long sys_pidfd_send_signal(struct task *task, int fd, int signo, guest_addr from,
				  unsigned flags)
{
	int file_flags = 0;

	if (flags)
		return -EINVAL;

	struct task *target = pidfd_find(task, fd, &file_flags);

	if (target == err_ptr(-EBADF))
		target = proc_directory_task(fd_peek(task->files, fd));
	if (is_err(target))
		return ptr_err(target);

	bool whole_process = !(file_flags & PIDFD_THREAD);
	siginfo_t info = signal_info_from(task, signo, whole_process ? SI_USER : SI_TKILL);

	if (from) {
		if (get_guest(task, &info.si_signo, from))
			return -EFAULT;
		if (info.si_signo != signo)
			return -EINVAL;

		int error = signal_info_import(task, &info, signo, from);

		if (error)
			return error;
		/* Only to itself may a task pose as the kernel or as kill(). */
		if (target != task && (info.si_code >= 0 || info.si_code == SI_TKILL))
			return -EPERM;
	}
	return signal_send_checked(task, target, whole_process, &info);
}
SYSCALL_PARTIAL(pidfd_send_signal, "flags", FD, SIGNAL, PTR, HEX);

static long sys_pidfd_getfd(struct task *task, int pidfd, int fd, unsigned flags)
{
	if (flags)
		return -EINVAL;

	struct task *target = pidfd_find(task, pidfd, NULL);

	if (is_err(target))
		return ptr_err(target);
	if (!task_may_inspect(task, target, INSPECT_BY_REAL_IDS))
		return -EPERM;
	if (!target->files)
		return -ESRCH;
	epoll_shortcut_revoke(target);
	return fd_install(task, fd_get_any(target->files, fd) ?: err_ptr(-EBADF), true);
}
SYSCALL(pidfd_getfd, FD, INT, HEX);
