/*
 * The stub's side of a channel. It has no C library and no data but the channel, and it never
 * touches a vector register, so the guest's stay where they are.
 */
#include "platform/stub/stub.h"

#include <linux/audit.h>
#include <linux/futex.h>
#include <sys/syscall.h>

/* Where the host notes, in a signal frame's XSAVE area, which features it saved. */
enum {
	FRAME_FEATURES_OFFSET = 472,
	CPU_NUMBER_MASK = 0xfff
};

static void save_fpu(void *area, uint64_t features)
{
	__asm__ volatile("xsave64 (%0)" ::"r"(area), "a"((uint32_t)features), "d"(features >> 32)
			 : "memory");
}

static void load_fpu(const void *area, uint64_t features)
{
	__asm__ volatile("xrstor64 (%0)" ::"r"(area), "a"((uint32_t)features), "d"(features >> 32)
			 : "memory");
}

static void post(struct channel *channel, enum stub_event event)
{
	unsigned cpu;

	channel->event = event;
	channel->posted_at = __builtin_ia32_rdtscp(&cpu);
	channel->cpu = cpu & CPU_NUMBER_MASK;

	uint32_t state = __atomic_exchange_n(&channel->to_sentry, MAILBOX_POSTED, __ATOMIC_SEQ_CST);

	if (state == MAILBOX_AWAITED)
		stub_syscall(SYS_futex, (uint64_t)&channel->to_sentry, FUTEX_WAKE, 1, 0, 0, 0);
	else if (state == MAILBOX_LISTENING)
		stub_syscall(STUB_FENCE_CALL, 0, 0, 0, 0, 0, 0);
}

static void await_order(struct channel *channel)
{
	uint64_t start = __builtin_ia32_rdtsc();
	uint32_t state;

	while ((state = __atomic_load_n(&channel->to_stub, __ATOMIC_ACQUIRE)) != MAILBOX_POSTED) {
		uint64_t waited = __builtin_ia32_rdtsc() - start;

		if (waited < READ_ONCE(channel->pause_cycles))
			__builtin_ia32_pause();
		else if (waited < READ_ONCE(channel->poll_cycles))
			stub_syscall(SYS_sched_yield, 0, 0, 0, 0, 0, 0);
		else if (state == MAILBOX_AWAITED)
			stub_syscall(SYS_futex, (uint64_t)&channel->to_stub, FUTEX_WAIT, state, 0,
				     0, 0);
		else
			__sync_bool_compare_and_swap(&channel->to_stub, state, MAILBOX_AWAITED);
	}
	channel->to_stub = MAILBOX_EMPTY;
}

static long take_step(struct channel *channel, const struct stub_step *step)
{
	const uint64_t *a = step->arguments;

	switch (step->kind) {
	case STEP_CALL:
		return stub_syscall(step->number, a[0], a[1], a[2], a[3], a[4], a[5]);
	case STEP_CLONE:
		return stub_clone(a);
	case STEP_COMPARE_EXCHANGE:
		return stub_compare_exchange(a[0], a[1], a[2]);
	case STEP_COPY_OUT:
		/* Only a thread that unmaps a buffer in use can make this fault. */
		stub_copy(a[0], (uint64_t)&channel->data[a[1]], a[2]);
		break;
	case STEP_SAVE_FPU:
		save_fpu(&channel->data[a[0]], a[1]);
		break;
	case STEP_LOAD_FPU:
		load_fpu(&channel->data[a[0]], a[1]);
		break;
	}
	return 0;
}

static bool take_steps(struct channel *channel)
{
	uint32_t done = 0;

	for (; done < channel->step_count; done++) {
		channel->result = take_step(channel, &channel->steps[done]);
		if (channel->result < 0)
			break;
	}
	channel->steps_done = done;
	return done == channel->step_count;
}

static uint64_t fs_base(void)
{
	return __builtin_ia32_rdfsbase64();
}

/* Takes orders until one resumes the guest. */
static _Noreturn void obey(struct channel *channel)
{
	for (;;) {
		await_order(channel);
		if ((!channel->step_count || take_steps(channel)) && channel->ending == END_RESUME)
			break;
		if (channel->ending == END_REPLY)
			post(channel, STUB_REPLY);
		else
			stub_syscall(STUB_FENCE_CALL, 0, 0, 0, 0, 0, 0);
	}
	channel->calls_answered = 0;
	channel->left_at = __builtin_ia32_rdtsc();
	if (channel->regs.fs_base != fs_base())
		__builtin_ia32_wrfsbase64(channel->regs.fs_base);
	stub_resume(channel);
}

static _Noreturn void report(struct channel *channel, enum stub_event event)
{
	post(channel, event);
	obey(channel);
}

void stub_serve(struct channel *channel)
{
	/* Under ptrace, which never resumes from here, the processor may lack the instruction. */
	if (channel->signal_frame_size)
		__builtin_ia32_wrgsbase64((uint64_t)channel);
	obey(channel);
}

void stub_on_patched_call(struct channel *channel)
{
	channel->regs.fs_base = fs_base();
	if (stub_answer(channel))
		stub_resume(channel);
	stub_copy_inputs(channel, channel->regs.rax);
	report(channel, STUB_PATCHED_CALL);
}

void stub_on_interrupt(struct channel *channel)
{
	report(channel, STUB_INTERRUPTED);
}

static void save_registers(struct channel *channel, const greg_t *saved)
{
	struct user_regs_struct *regs = &channel->regs;
	uint64_t gs_base = __builtin_ia32_rdgsbase64();

	regs->rax = saved[REG_RAX];
	regs->rbx = saved[REG_RBX];
	regs->rcx = saved[REG_RCX];
	regs->rdx = saved[REG_RDX];
	regs->rsi = saved[REG_RSI];
	regs->rdi = saved[REG_RDI];
	regs->rbp = saved[REG_RBP];
	regs->rsp = saved[REG_RSP];
	regs->r8 = saved[REG_R8];
	regs->r9 = saved[REG_R9];
	regs->r10 = saved[REG_R10];
	regs->r11 = saved[REG_R11];
	regs->r12 = saved[REG_R12];
	regs->r13 = saved[REG_R13];
	regs->r14 = saved[REG_R14];
	regs->r15 = saved[REG_R15];
	regs->rip = saved[REG_RIP];
	regs->eflags = saved[REG_EFL];
	regs->cs = (uint16_t)saved[REG_CSGSFS];
	regs->fs_base = fs_base();
	regs->gs_base = gs_base == (uint64_t)channel ? 0 : gs_base;
}

static bool is_between(greg_t address, const char *start, const char *end)
{
	return address >= (greg_t)start && address < (greg_t)end;
}

/* Now and then one goes to the sentry all the same, or it would never learn to patch the site. */
static void answer_trapped_call(struct channel *channel)
{
	if (channel->traps_answered >= STUB_TRAP_SAMPLING - 1) {
		channel->signal.is_sample = true;
		channel->traps_answered = 0;
	} else if (stub_answer(channel)) {
		channel->traps_answered++;
		stub_resume(channel);
	}
}

void stub_on_signal(int signo, const siginfo_t *info, ucontext_t *context)
{
	struct channel *channel = (struct channel *)align_down((uint64_t)context, CHANNEL_SIZE);
	const char *fpu = (const char *)context->uc_mcontext.fpregs;
	greg_t *saved = context->uc_mcontext.gregs;
	bool resuming = is_between(saved[REG_RIP], stub_resume_start, stub_resume_end);

	/* An event is on its way already, or stub_resume() is still to look at the flag. */
	if (signo == STUB_KICK_SIGNAL && !resuming &&
	    is_between(saved[REG_RIP], stub_image_start, stub_image_end))
		return;
	if (signo != STUB_KICK_SIGNAL &&
	    is_between(saved[REG_RIP], stub_access_start, stub_access_end)) {
		saved[REG_RIP] = (greg_t)stub_access_failed;
		return;
	}

	if (!resuming)
		save_registers(channel, saved);
	load_fpu(fpu, *(const uint64_t *)(fpu + FRAME_FEATURES_OFFSET));
	__builtin_ia32_wrgsbase64((uint64_t)channel);
	if (signo == STUB_KICK_SIGNAL)
		stub_resume(channel);

	channel->signal.signo = signo;
	channel->signal.code = info->si_code;
	channel->signal.address = (uint64_t)info->si_addr;
	channel->signal.call_number = info->si_syscall;
	channel->signal.call_arch = info->si_arch;
	channel->signal.trap_number = saved[REG_TRAPNO];
	channel->signal.error_code = saved[REG_ERR];
	channel->input_count = 0;
	channel->signal.is_sample = false;
	if (signo == SIGSYS && info->si_arch == AUDIT_ARCH_X86_64) {
		if (info->si_syscall == saved[REG_RAX])
			answer_trapped_call(channel);
		stub_copy_inputs(channel, info->si_syscall);
	}
	report(channel, STUB_SIGNAL);
}
