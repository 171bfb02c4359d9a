/* Signal actions, masks and waits. */
#include <sys/signalfd.h>

#include "sentry/fs/fd_table.h"
#include "sentry/signal/action.h"
#include "sentry/signal/frame.h"
#include "sentry/signal/mask.h"
#include "sentry/signal/queue.h"
#include "sentry/signal/shortcut.h"
#include "sentry/signal/signalfd.h"
#include "sentry/signal/stack.h"
#include "sentry/time/time.h"
#include "syscalls/table.h"

static long sys_rt_sigaction(struct task *task, int signo, guest_addr new_action,
			     guest_addr old_action, size_t set_size)
{
	struct signal_action action, old;

	signal_shortcut_learn(task);
	if (set_size != sizeof(signal_set))
		return -EINVAL;
	if (new_action && get_guest(task, &action, new_action))
		return -EFAULT;

	int error = signal_change_action(task->process, signo, new_action ? &action : NULL, &old);

	return error || !old_action ? error : put_guest(task, old_action, &old);
}
SYSCALL(rt_sigaction, SIGNAL, PTR, PTR, SIZE);

static int change_mask(struct task *task, int how, guest_addr from)
{
	signal_set set;

	if (get_guest(task, &set, from))
		return -EFAULT;
	if (how == SIG_BLOCK)
		set |= task->signals.blocked;
	else if (how == SIG_UNBLOCK)
		set = task->signals.blocked & ~set;
	else if (how != SIG_SETMASK)
		return -EINVAL;
	signal_set_blocked(task, set);
	return 0;
}

static long sys_rt_sigprocmask(struct task *task, int how, guest_addr new_set, guest_addr old_set,
			       size_t set_size)
{
	signal_set old = task->signals.blocked;

	signal_shortcut_learn(task);
	if (set_size != sizeof(signal_set))
		return -EINVAL;

	int error = new_set ? change_mask(task, how, new_set) : 0;

	return error || !old_set ? error : put_guest(task, old_set, &old);
}
SYSCALL(rt_sigprocmask, INT, PTR, PTR, SIZE);

static long sys_rt_sigpending(struct task *task, guest_addr to, size_t set_size)
{
	signal_set pending = signal_all_pending(task) & task->signals.blocked;

	return set_size > sizeof(pending) ? -EINVAL : copy_to_guest(task, to, &pending, set_size);
}
SYSCALL(rt_sigpending, PTR, SIZE);

static long sys_sigaltstack(struct task *task, guest_addr new_stack, guest_addr old_stack)
{
	struct signal_stack stack, old = signal_stack_get(task);
	int error = 0;

	if (new_stack)
		error = get_guest(task, &stack, new_stack) ?: signal_stack_set(task, &stack);
	return error || !old_stack ? error : put_guest(task, old_stack, &old);
}
SYSCALL(sigaltstack, PTR, PTR);

static long sys_rt_sigreturn(struct task *task)
{
	if (!signal_frame_pop(task))
		return task->regs.rax;
	signal_force(task, &(siginfo_t){ .si_signo = SIGSEGV, .si_code = SI_KERNEL });
	return 0;
}
SYSCALL(rt_sigreturn);

static long sys_restart_syscall(struct task *task)
{
	long (*resume)(struct task *) = take(task->restart.resume);

	return resume ? resume(task) : -EINTR;
}
SYSCALL(restart_syscall);

static long sys_pause(struct task *task)
{
	while (!task_sleep(task, NO_DEADLINE))
		;
	return -ERESTARTNOHAND;
}
SYSCALL(pause);

static long sys_rt_sigsuspend(struct task *task, guest_addr mask, size_t set_size)
{
	if (set_size != sizeof(signal_set))
		return -EINVAL;
	if (!mask)
		return -EFAULT;
	return signal_borrow_mask(task, mask, set_size) ?: sys_pause(task);
}
SYSCALL(rt_sigsuspend, PTR, SIZE);

static long sys_rt_sigtimedwait(struct task *task, guest_addr set, guest_addr details,
				guest_addr timeout, size_t set_size)
{
	nanoseconds deadline;
	signal_set wanted;
	siginfo_t info;

	if (set_size != sizeof(wanted))
		return -EINVAL;

	int error = get_guest(task, &wanted, set) ?: time_get_timeout(task, &deadline, timeout);

	if (error)
		return error;

	int signo = signal_await(task, wanted, deadline, &info);

	return signo > 0 && details && put_guest(task, details, &info) ? -EFAULT : signo;
}
SYSCALL(rt_sigtimedwait, PTR, PTR, PTR, SIZE);

static long sys_signalfd4(struct task *task, int fd, guest_addr set, size_t set_size, int flags)
{
	signal_set wanted;

	if (set_size != sizeof(wanted))
		return -EINVAL;
	if (get_guest(task, &wanted, set))
		return -EFAULT;
	if (flags & ~(SFD_CLOEXEC | SFD_NONBLOCK))
		return -EINVAL;
	if (fd == -1)
		return fd_install(task, signal_file_create(wanted, flags & SFD_NONBLOCK),
				  flags & SFD_CLOEXEC);

	scoped_file struct file *file = fd_get(task->files, fd);

	return !file ? -EBADF : signal_file_change(file, wanted) ?: fd;
}
SYSCALL(signalfd4, FD, PTR, SIZE, HEX);

static long sys_signalfd(struct task *task, int fd, guest_addr set, size_t set_size)
{
	return sys_signalfd4(task, fd, set, set_size, 0);
}
SYSCALL(signalfd, FD, PTR, SIZE);
