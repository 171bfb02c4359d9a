#include "sentry/signal/mask.h"

#include "sentry/mm/usercopy.h"
#include "sentry/signal/queue.h"

void signal_review(struct task *task)
{
	struct task_signals *signals = &task->signals;

	signals->attention = signals->must_stop || signals->must_trap ||
			     (signal_all_pending(task) & ~signals->blocked);
}

void signal_pass_on(struct task *task, signal_set signals)
{
	signals &= task->process->signals.queue.pending;
	for_each_thread(other, task->process) {
		if (!signals)
			break;
		if (other == task || other->exiting || !(signals & ~other->signals.blocked))
			continue;
		signals &= other->signals.blocked;
		signal_alert(other);
	}
}

void signal_set_blocked(struct task *task, signal_set blocked)
{
	blocked &= ~SIGNALS_UNBLOCKABLE;
	if (signal_pending(task))
		signal_pass_on(task, blocked & ~task->signals.blocked);
	task->signals.blocked = blocked;
	signal_review(task);
}

int signal_borrow_mask(struct task *task, guest_addr mask, size_t size)
{
	signal_set blocked;

	if (!mask)
		return 0;
	if (size != sizeof(blocked))
		return -EINVAL;
	if (get_guest(task, &blocked, mask))
		return -EFAULT;
	task->signals.saved_mask = task->signals.blocked;
	task->signals.mask_borrowed = true;
	signal_set_blocked(task, blocked);
	return 0;
}

void signal_return_mask(struct task *task, bool interrupted)
{
	if (!task->signals.mask_borrowed)
		return;
	if (interrupted) {
		task->signals.attention = true;
		return;
	}
	task->signals.mask_borrowed = false;
	signal_set_blocked(task, task->signals.saved_mask);
}

/* The wanted signals are unblocked meanwhile, so that a sender picks this thread. */
static int sleep_unblocked(struct task *task, signal_set wanted, nanoseconds deadline)
{
	struct task_signals *signals = &task->signals;
	int error;

	signals->blocked_before_wait = signals->blocked;
	signals->blocked &= ~wanted;
	do
		error = task_sleep(task, deadline);
	while (!error);
	signals->blocked = signals->blocked_before_wait;
	signals->blocked_before_wait = 0;
	return error;
}

int signal_await(struct task *task, signal_set wanted, nanoseconds deadline, siginfo_t *info)
{
	int error = 0;

	wanted &= ~SIGNALS_UNBLOCKABLE;
	/* A call that does not wait cannot be interrupted. */
	if (!(signal_all_pending(task) & wanted))
		error = deadline <= clock_now() ? -ETIMEDOUT
						: sleep_unblocked(task, wanted, deadline);

	int signo = signal_dequeue(task, wanted, info);

	if (error)
		signal_pass_on(task, wanted);
	signal_review(task);
	return signo ?: error == -ETIMEDOUT ? -EAGAIN : -EINTR;
}
