/* What a task does about its signals on the way back to the guest. */
#include <sys/syscall.h>

#include "sentry/mm/mm.h"
#include "sentry/signal/action.h"
#include "sentry/signal/core.h"
#include "sentry/signal/frame.h"
#include "sentry/signal/job.h"
#include "sentry/signal/mask.h"
#include "sentry/signal/queue.h"
#include "sentry/trace/ptrace.h"

#define SYSCALL_INSTRUCTION_SIZE 2
#define TRAP_PAGE_FAULT 14

/* The bits of a page fault's error code. */
enum {
	FAULT_PROTECTION = 1 << 0,
	FAULT_WRITE = 1 << 1,
	FAULT_USER = 1 << 2,
	FAULT_FETCH = 1 << 4,
};

static void repeat_syscall(struct user_regs_struct *regs, uint64_t number)
{
	regs->rax = number;
	regs->rip -= SYSCALL_INSTRUCTION_SIZE;
}

/* Settles an interrupted syscall. `handler` is about to run, or is NULL. */
static void settle_syscall(struct user_regs_struct *regs, const struct signal_action *handler)
{
	uint64_t number = regs->orig_rax;
	bool repeat = !handler;

	if ((int)number == -1)
		return;
	switch ((long)regs->rax) {
	case -ERESTARTNOINTR:
		repeat = true;
		break;
	case -ERESTARTSYS:
		repeat = repeat || (handler->flags & SA_RESTART);
		break;
	case -ERESTART_RESTARTBLOCK:
		number = SYS_restart_syscall;
		break;
	case -ERESTARTNOHAND:
		break;
	default:
		return;
	}
	if (repeat)
		repeat_syscall(regs, number);
	else
		regs->rax = -EINTR;
	regs->orig_rax = -1;
}

static void frame_failed(struct task *task, int signo)
{
	const siginfo_t info = { .si_signo = SIGSEGV, .si_code = SI_KERNEL };

	if (signo == SIGSEGV)
		core_dump_and_exit(task, &info);
	else
		signal_force(task, &info);
}

static void run_handler(struct task *task, const siginfo_t *info)
{
	struct task_signals *signals = &task->signals;
	struct signal_action *shared = signal_action_of(task->process, info->si_signo);
	struct signal_action action = *shared;

	if (action.flags & SA_RESETHAND)
		shared->handler = HANDLER_DEFAULT;
	settle_syscall(&task->regs, &action);
	ptrace_before_handler(task);
	if (signal_frame_push(task, info, &action,
			      signals->mask_borrowed ? signals->saved_mask : signals->blocked)) {
		frame_failed(task, info->si_signo);
		return;
	}
	signals->mask_borrowed = false;
	if (!(action.flags & SA_NODEFER))
		action.mask |= SIGNAL_BIT(info->si_signo);
	signal_set_blocked(task, signals->blocked | action.mask);
	ptrace_after_handler(task);
}

static void take_default_action(struct task *task, const siginfo_t *info)
{
	struct process *process = task->process;
	int signo = info->si_signo;

	if (signal_is_immune(process) && !(SIGNALS_UNBLOCKABLE & SIGNAL_BIT(signo)))
		return;
	if (SIGNALS_THAT_DUMP & SIGNAL_BIT(signo))
		core_dump_and_exit(task, info);
	else if (!(SIGNALS_THAT_STOP & SIGNAL_BIT(signo)))
		process_exit(task, signo);
	else if (signo == SIGSTOP || !process_group_orphaned(process->group))
		job_begin_stop(process, signo);
}

static void take_signal(struct task *task, siginfo_t *info)
{
	if (info->si_signo != SIGKILL && !ptrace_report_signal(task, info))
		return;
	if (signal_action_ignores(task->process, info->si_signo))
		return;
	if (signal_action_of(task->process, info->si_signo)->handler == HANDLER_DEFAULT)
		take_default_action(task, info);
	else
		run_handler(task, info);
}

/* No handler has run, so the call goes on, whatever the task's own mask now lets in. */
static void restart_with_own_mask(struct task *task)
{
	settle_syscall(&task->regs, NULL);
	signal_return_mask(task, false);
}

/* False if there was nothing to do. */
static bool handle_next(struct task *task)
{
	siginfo_t info;

	if (signal_fatal_pending(task))
		process_exit(task, SIGKILL);
	else if (task->signals.must_stop || task->signals.must_trap)
		job_stop(task);
	else if (signal_dequeue(task, ~task->signals.blocked, &info))
		take_signal(task, &info);
	else if (task->signals.mask_borrowed)
		restart_with_own_mask(task);
	else
		return false;
	return true;
}

void signal_deliver(struct task *task)
{
	while (!task->exiting && handle_next(task))
		;
	settle_syscall(&task->regs, NULL);
	signal_review(task);
	/* Forcing or taking a signal can reset its action. */
	task->process->signals.actions->shown = false;
}

/* For a platform that is not told the code. A write to a page with no access looks like a read. */
static uint64_t infer_error_code(struct task *task, const siginfo_t *info)
{
	guest_addr address = (guest_addr)info->si_addr;

	if (address == task->regs.rip)
		return FAULT_USER | FAULT_FETCH;
	if (info->si_signo == SIGSEGV && mm_accessible(task->mm, address, 1, PROT_READ))
		return FAULT_USER | FAULT_WRITE | FAULT_PROTECTION;
	return FAULT_USER;
}

void signal_fault(struct task *task, const struct platform_event *event)
{
	siginfo_t info = { .si_signo = event->fault.signo, .si_code = event->fault.code };

	if (info.si_signo == SIGSEGV && info.si_code == SEGV_MAPERR &&
	    mm_grow_stack(task, event->fault.address))
		return;
	info.si_addr = (void *)event->fault.address;
	task->signals.trap_number = event->fault.trap_number;
	task->signals.error_code = event->fault.error_code;
	if (event->fault.trap_number == TRAP_PAGE_FAULT) {
		task->signals.fault_address = event->fault.address;
		if (!event->fault.error_code)
			task->signals.error_code = infer_error_code(task, &info);
	}
	signal_force(task, &info);
}

void signal_task_died(struct task *task)
{
	signal_kill_task(task);
	process_exit(task, SIGKILL);
}
