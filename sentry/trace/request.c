/* The tracer's side of ptrace: attaching, resuming, and asking about a stop. */
#include <linux/audit.h>

#include "sentry/mm/usercopy.h"
#include "sentry/signal/queue.h"
#include "sentry/trace/tracee.h"

#define PEEK_FROM_PROCESS 1 /* PTRACE_PEEKSIGINFO_SHARED */

static int check_options(uint64_t options)
{
	if (options & ~(uint64_t)PTRACE_O_MASK)
		return -EINVAL;
	/* A tracer may not lift the filters that the container was given. */
	return options & PTRACE_O_SUSPEND_SECCOMP ? -EPERM : 0;
}

static int trace_me(struct task *task)
{
	struct task *parent = task->process->parent_thread;

	if (task->tracee || !parent)
		return -EPERM;
	if ((task->cred->permitted & ~parent->cred->permitted) &&
	    !task_capable(parent, CAP_SYS_PTRACE))
		return -EPERM;
	return parent->exiting ? 0 : tracee_attach(task, parent, false, 0);
}

/* May block. A task that was already stopped takes requests as soon as the attach returns. */
static void take_over_stop(struct task *tracer, struct task *target)
{
	scoped_task struct task *held = task_get(target);

	tracee_request_trap(held->tracee);
	/* The tracee wakes its tracer as it stops, unless it is killed first. */
	while (held->signals.must_trap && !held->exiting &&
	       !waitq_wait_killable(tracer, &held->process->thread_exited))
		;
}

static int attach(struct task *tracer, struct task *target, bool seize, unsigned options)
{
	if (target->process == tracer->process || target->exiting || target->tracee ||
	    !task_may_inspect(tracer, target, INSPECT_BY_REAL_IDS))
		return -EPERM;

	int error = tracee_attach(target, tracer, seize, options);

	if (error)
		return error;
	if (!seize)
		signal_send_task(target, &(siginfo_t){ .si_signo = SIGSTOP, .si_code = SI_KERNEL });
	if (target->signals.stopped)
		take_over_stop(tracer, target);
	return 0;
}

static int seize(struct task *tracer, struct task *target, guest_addr address, uint64_t options)
{
	int error = address ? -EINVAL : check_options(options);

	return error == -EINVAL ? -EIO : error ?: attach(tracer, target, true, options);
}

static int resume(struct tracee *tracee, long request, uint64_t signo)
{
	if (signo > SIGNAL_MAX)
		return -EIO;
	tracee->stop_at_syscalls = request == PTRACE_SYSCALL;
	tracee->skip_syscalls = request == PTRACE_SYSEMU || request == PTRACE_SYSEMU_SINGLESTEP;
	tracee_set_stepping(tracee,
			    request == PTRACE_SINGLESTEP || request == PTRACE_SYSEMU_SINGLESTEP);
	tracee_resume(tracee, signo);
	if (request == PTRACE_DETACH)
		ptrace_forget(tracee->task);
	return 0;
}

static int listen_for_events(struct tracee *tracee)
{
	if (!tracee->seized || !tracee->has_info || tracee->info.si_code >> 8 != PTRACE_EVENT_STOP)
		return -EIO;
	tracee->listening = true;
	task_wake(tracee->task);
	return 0;
}

static int set_signal_info(struct task *tracer, struct tracee *tracee, guest_addr from)
{
	siginfo_t info;
	int signo;
	int error =
		get_guest(tracer, &signo, from) ?: signal_info_import(tracer, &info, signo, from);

	if (error || !tracee->has_info)
		return error ?: -EINVAL;
	tracee->info = info;
	return 0;
}

static long peek_signals(struct task *tracer, struct task *target, guest_addr from, guest_addr to)
{
	struct __ptrace_peeksiginfo_args range;
	long copied = 0;

	if (get_guest(tracer, &range, from))
		return -EFAULT;
	if ((range.flags & ~PEEK_FROM_PROCESS) || range.nr < 0)
		return -EINVAL;

	struct signal_queue *queue =
		range.flags ? &target->process->signals.queue : &target->signals.queue;

	list_for_each(struct queued_signal, entry, &queue->entries, link) {
		if (copied == range.nr)
			break;
		if (range.off) {
			range.off--;
			continue;
		}
		if (put_guest(tracer, to + copied * sizeof(entry->info), &entry->info))
			return copied ?: -EFAULT;
		copied++;
	}
	return copied;
}

static int access_mask(struct task *tracer, struct task *target, long request, size_t size,
		       guest_addr address)
{
	struct task_signals *signals = &target->signals;
	signal_set mask = signals->mask_borrowed ? signals->saved_mask : signals->blocked;

	if (size != sizeof(mask))
		return -EINVAL;
	if (request == PTRACE_GETSIGMASK)
		return put_guest(tracer, address, &mask);
	if (get_guest(tracer, &mask, address))
		return -EFAULT;
	signals->blocked = mask & ~SIGNALS_UNBLOCKABLE;
	signals->mask_borrowed = false;
	return 0;
}

static int syscall_stop_kind(const struct tracee *tracee)
{
	int code = tracee->has_info ? tracee->info.si_code : 0;

	if (code == (SIGTRAP | SYSCALL_STOP_BIT))
		return tracee->message;
	return code == (SIGTRAP | PTRACE_EVENT_SECCOMP << 8) ? PTRACE_SYSCALL_INFO_SECCOMP
							     : PTRACE_SYSCALL_INFO_NONE;
}

#define INFO_END(member)                                  \
	(offsetof(struct __ptrace_syscall_info, member) + \
	 sizeof(((struct __ptrace_syscall_info *)NULL)->member))

static long get_syscall_info(struct task *tracer, const struct tracee *tracee, size_t room,
			     guest_addr to)
{
	const struct user_regs_struct *regs = &tracee->task->regs;
	struct __ptrace_syscall_info info = {
		.op = syscall_stop_kind(tracee),
		.arch = AUDIT_ARCH_X86_64,
		.instruction_pointer = regs->rip,
		.stack_pointer = regs->rsp,
		.seccomp = { (int)regs->orig_rax,
			     { regs->rdi, regs->rsi, regs->rdx, regs->r10, regs->r8, regs->r9 },
			     tracee->message },
	};
	size_t size = INFO_END(stack_pointer);

	/* An entry's details are the first part of a seccomp stop's. */
	if (info.op == PTRACE_SYSCALL_INFO_ENTRY) {
		size = INFO_END(entry.args);
	} else if (info.op == PTRACE_SYSCALL_INFO_SECCOMP) {
		size = INFO_END(seccomp.ret_data);
	} else if (info.op == PTRACE_SYSCALL_INFO_EXIT) {
		info.exit.rval = regs->rax;
		info.exit.is_error = is_err((void *)regs->rax);
		size = INFO_END(exit.is_error);
	}
	return copy_to_guest(tracer, to, &info, min(size, room)) ?: (long)size;
}

static long request_of_stopped(struct task *tracer, struct tracee *tracee, long request,
			       guest_addr address, uint64_t data)
{
	int error;

	switch (request) {
	case PTRACE_CONT:
	case PTRACE_SYSCALL:
	case PTRACE_SINGLESTEP:
	case PTRACE_SYSEMU:
	case PTRACE_SYSEMU_SINGLESTEP:
	case PTRACE_DETACH:
		return resume(tracee, request, data);
	case PTRACE_LISTEN:
		return listen_for_events(tracee);
	case PTRACE_SETOPTIONS:
		error = check_options(data);
		if (!error)
			tracee->options = data;
		return error;
	case PTRACE_GETEVENTMSG:
		return put_guest(tracer, data, &tracee->message);
	case PTRACE_GETSIGINFO:
		return tracee->has_info ? put_guest(tracer, data, &tracee->info) : -EINVAL;
	case PTRACE_SETSIGINFO:
		return set_signal_info(tracer, tracee, data);
	case PTRACE_PEEKSIGINFO:
		return peek_signals(tracer, tracee->task, address, data);
	case PTRACE_GETSIGMASK:
	case PTRACE_SETSIGMASK:
		return access_mask(tracer, tracee->task, request, address, data);
	case PTRACE_GET_SYSCALL_INFO:
		return get_syscall_info(tracer, tracee, address, data);
	default:
		return tracee_access(tracer, tracee, request, address, data);
	}
}

static long request_of_tracee(struct task *tracer, struct task *target, long request,
			      guest_addr address, uint64_t data)
{
	scoped_tracee struct tracee *tracee = tracee_get(target->tracee);

	if (request == PTRACE_KILL)
		return signal_send_task(target, &(siginfo_t){ .si_signo = SIGKILL });
	if (request == PTRACE_INTERRUPT) {
		if (!tracee->seized)
			return -EIO;
		tracee_request_trap(tracee);
		return 0;
	}
	if (!tracee->stopped || tracee->listening || signal_fatal_pending(target))
		return -ESRCH;
	return request_of_stopped(tracer, tracee, request, address, data);
}

long ptrace_request(struct task *tracer, long request, pid_t tid, guest_addr address, uint64_t data)
{
	struct task *target = task_find(tid);

	if (request == PTRACE_TRACEME)
		return trace_me(tracer);
	if (!target)
		return -ESRCH;
	if (request == PTRACE_ATTACH)
		return attach(tracer, target, false, 0);
	if (request == PTRACE_SEIZE)
		return seize(tracer, target, address, data);
	if (ptrace_tracer(target) != tracer)
		return -ESRCH;
	return request_of_tracee(tracer, target, request, address, data);
}
