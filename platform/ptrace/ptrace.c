/*
 * The ptrace platform: the plain reference. PTRACE_SYSEMU stops the guest at each syscall without
 * making it, and the server has host calls made by pointing the registers at the stub's code.
 * Only the thread that attached can trace, so a stub sleeps until its server first needs it.
 */
#include <elf.h>
#include <linux/audit.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "platform/template.h"

#define SYSCALL_STOP (SIGTRAP | 0x80)
#define XSAVE_LEGACY_FEATURES 3 /* x87 and SSE */

/* The host's own format has room for every feature of the processor, and is set whole. */
enum {
	HOST_XSAVE_MAX = 16384,
	XSAVE_SOFTWARE_OFFSET = 464,
	XSAVE_FEATURES_OFFSET = 512
};
enum {
	TRAP_DIVIDE = 0,
	TRAP_DEBUG = 1,
	TRAP_BREAKPOINT = 3,
	TRAP_OPCODE = 6,
	TRAP_PROTECTION = 13,
	TRAP_PAGE = 14
};

struct ptrace_thread {
	struct platform_thread base;
	bool attached;
	struct channel_page channel; /* a fresh stub runs on it until it is attached */
};

static struct ptrace_thread *to_ptrace(struct platform_thread *thread)
{
	return container_of(thread, struct ptrace_thread, base);
}

static long trace(enum __ptrace_request request, struct platform_thread *thread, uint64_t address,
		  void *data)
{
	long result = host_result(ptrace(request, thread->pid, address, data));

	if (result == -ESRCH)
		thread_kill(thread);
	return result;
}

/* Makes the request and gives what the next stop reports, or -ESRCH if the thread halts. */
static int await_stop(struct platform_thread *thread, enum __ptrace_request request)
{
	for (bool first = true; !thread->halted; first = false) {
		siginfo_t info = { 0 };

		thread_wait_begin(thread);
		if (first)
			ptrace(request, thread->pid, 0, 0);
		waitid(P_PID, thread->pid, &info, WEXITED | WSTOPPED | WNOWAIT);
		thread_wait_end(thread);
		if (info.si_code == CLD_TRAPPED && !thread->halted)
			return info.si_status;
		thread_check_alive(thread);
	}
	return -ESRCH;
}

static int attach(struct platform_thread *thread)
{
	if (!to_ptrace(thread)->attached && !thread->halted) {
		long error = trace(PTRACE_SEIZE, thread, 0,
				   (void *)(PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL));

		if (error && error != -ESRCH) {
			log_error("cannot trace a stub: %s; check kernel.yama.ptrace_scope",
				  strerror(-error));
			thread_kill(thread);
		}
		to_ptrace(thread)->attached = await_stop(thread, PTRACE_INTERRUPT) >= 0;
		channel_destroy(&to_ptrace(thread)->channel);
	}
	return thread->halted ? -ESRCH : 0;
}

/* Runs some of the stub's code up to its breakpoint. Gives rax, or -EFAULT if it faults. */
static long inject(struct platform_thread *thread, guest_addr code, struct host_call call)
{
	const uint64_t *a = call.arguments;
	struct user_regs_struct regs = {
		.rip = code,
		.rax = call.number,
		.orig_rax = -1,
		.rdi = a[0],
		.rsi = a[1],
		.rdx = a[2],
		.r10 = a[3],
		.r8 = a[4],
		.r9 = a[5],
		.r14 = stub_parent_death_signal(),
		.cs = USER_CODE_SEGMENT,
		.ss = USER_DATA_SEGMENT,
	};
	int stop;

	counters.grants++;
	if (attach(thread) || trace(PTRACE_SETREGS, thread, 0, &regs))
		return -ESRCH;
	do
		stop = await_stop(thread, PTRACE_CONT);
	while (stop >= 0 && stop != SIGTRAP && stop != SIGSEGV && stop != SIGBUS && stop != SIGSYS);
	if (stop < 0) {
		/* The call may still be under way, on a descriptor that the caller is about to
		 * close. */
		thread_kill_and_wait(thread);
		return stop;
	}
	if (stop != SIGTRAP)
		return stop == SIGSYS ? -EINVAL : -EFAULT;
	return trace(PTRACE_GETREGS, thread, 0, &regs) ?: (long)regs.rax;
}

static struct platform_thread *new_thread(struct platform_space *space)
{
	scoped_free struct ptrace_thread *thread = new_object(struct ptrace_thread);

	return thread && !thread_init(&thread->base, space) ? &take(thread)->base : NULL;
}

static struct platform_thread *ptrace_create(void)
{
	struct platform_thread *thread = new_thread(NULL);

	if (!thread)
		return err_ptr(-ENOMEM);
	return thread_or_error(thread, template_spawn(thread, &to_ptrace(thread)->channel));
}

static struct platform_thread *ptrace_clone(struct platform_thread *parent, bool share_space)
{
	struct platform_thread *child = new_thread(share_space ? parent->space : NULL);

	if (!child)
		return err_ptr(-ENOMEM);

	long pid = inject(parent, stub_address(inject_clone),
			  (struct host_call){ SYS_clone, { stub_clone_flags(share_space) } });

	if (pid == -ESRCH)
		thread_sweep_children(parent);
	return thread_or_error(child, pid < 0 ? pid : thread_adopt(child, pid));
}

static void ptrace_release(struct platform_thread *thread, bool last)
{
	channel_destroy(&to_ptrace(thread)->channel);
	free(to_ptrace(thread));
}

/* The host does not tell a tracer, but the signal and its code nearly always do. */
static int trap_number(const siginfo_t *info)
{
	switch (info->si_signo) {
	case SIGFPE:
		return TRAP_DIVIDE;
	case SIGILL:
		return TRAP_OPCODE;
	case SIGTRAP:
		return info->si_code == SI_KERNEL ? TRAP_BREAKPOINT : TRAP_DEBUG;
	}
	return info->si_code == SI_KERNEL ? TRAP_PROTECTION : TRAP_PAGE;
}

static void report_stop(struct platform_thread *thread, int stop, struct user_regs_struct *regs,
			struct platform_event *event)
{
	struct __ptrace_syscall_info call;
	siginfo_t info;

	if (stop == SYSCALL_STOP) {
		counters.trapped_calls++;
		if (trace(PTRACE_GET_SYSCALL_INFO, thread, sizeof(call), &call) < 0)
			return;
		event->kind = call.arch == AUDIT_ARCH_X86_64 ? PLATFORM_SYSCALL
							     : PLATFORM_FOREIGN_SYSCALL;
		regs->orig_rax = (int)regs->orig_rax;
		return;
	}
	regs->orig_rax = -1;
	if (trace(PTRACE_GETSIGINFO, thread, 0, &info))
		return;
	switch (stop) {
	case SIGSYS: /* from the vsyscall page, which only the filter can see */
		event->kind = PLATFORM_SYSCALL;
		regs->orig_rax = info.si_syscall;
		break;
	case SIGSEGV:
	case SIGBUS:
	case SIGFPE:
	case SIGILL:
	case SIGTRAP:
		event->kind = PLATFORM_FAULT;
		event->fault = (typeof(event->fault)){ stop, info.si_code, (guest_addr)info.si_addr,
						       trap_number(&info) };
		break;
	default:
		event->kind = PLATFORM_INTERRUPTED;
	}
}

static void ptrace_run(struct platform_thread *thread, struct user_regs_struct *regs,
		       struct platform_event *event)
{
	/* Attaching drops the lock, so a signal may come after the caller has looked. */
	if (!to_ptrace(thread)->attached) {
		if (!attach(thread))
			event->kind = PLATFORM_INTERRUPTED;
		return;
	}
	if (trace(PTRACE_SETREGS, thread, 0, regs) == -EIO) {
		event->kind = PLATFORM_FAULT;
		event->fault = (typeof(event->fault)){ SIGSEGV, SI_KERNEL,
						       .trap_number = TRAP_PROTECTION };
		return;
	}
	thread->running = true;

	int stop = await_stop(thread, PTRACE_SYSEMU);

	thread->running = false;
	if (stop >= 0 && !trace(PTRACE_GETREGS, thread, 0, regs))
		report_stop(thread, stop, regs, event);
}

static void ptrace_interrupt(struct platform_thread *thread)
{
	if (thread->running)
		kill(thread->pid, STUB_KICK_SIGNAL);
}

static int read_host_fpu(struct platform_thread *thread, struct iovec *area)
{
	return attach(thread) || trace(PTRACE_GETREGSET, thread, NT_X86_XSTATE, area) ? -ESRCH : 0;
}

static int ptrace_get_fpu(struct platform_thread *thread, void *state)
{
	char host[HOST_XSAVE_MAX];
	int error = read_host_fpu(thread, &(struct iovec){ host, sizeof(host) });

	memset(host + XSAVE_SOFTWARE_OFFSET, 0, XSAVE_FEATURES_OFFSET - XSAVE_SOFTWARE_OFFSET);
	memcpy(state, host, platform_info.fpu_size);
	return error;
}

static int ptrace_set_fpu(struct platform_thread *thread, const void *state)
{
	uint64_t host[HOST_XSAVE_MAX / sizeof(uint64_t)];
	uint64_t *features = &host[XSAVE_FEATURES_OFFSET / sizeof(uint64_t)];
	struct iovec area = { host, sizeof(host) };

	if (read_host_fpu(thread, &area))
		return -ESRCH;

	uint64_t hidden = *features & ~platform_info.fpu_features;

	memcpy(host, state, platform_info.fpu_size);
	/* The host ignores the control words of a feature that is marked as unused. */
	*features |= hidden | XSAVE_LEGACY_FEATURES;
	return trace(PTRACE_SETREGSET, thread, NT_X86_XSTATE, &area);
}

static int ptrace_change_mappings(struct platform_thread *thread,
				  const struct platform_change *changes, size_t count, size_t *done)
{
	for (; *done < count; ++*done) {
		long result =
			inject(thread, stub_address(inject_call), host_call_for(&changes[*done]));

		if (result < 0)
			return result == -ESRCH ? -ENOMEM : result;
	}
	return 0;
}

static long ptrace_compare_exchange(struct platform_thread *thread, guest_addr word,
				    uint32_t expected, uint32_t desired)
{
	return inject(thread, stub_address(inject_compare_exchange),
		      (struct host_call){ expected, { word, 0, desired } });
}

const struct platform_ops ptrace_ops = {
	.create = ptrace_create,
	.clone = ptrace_clone,
	.release = ptrace_release,
	.run = ptrace_run,
	.interrupt = ptrace_interrupt,
	.get_fpu = ptrace_get_fpu,
	.set_fpu = ptrace_set_fpu,
	.change_mappings = ptrace_change_mappings,
	.compare_exchange = ptrace_compare_exchange,
};
