/* The seccomp platform: guest syscalls reach the stub by SIGSYS or a patch, and it posts them. */
#include "platform/seccomp/seccomp.h"

#include <asm/hwcap2.h>
#include <linux/audit.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/platform/x86.h>
#include <sys/syscall.h>

#include "jail/seccomp_abi.h"

#define VSYSCALL_PAGE 0xffffffffff600000UL
#define FENCE_WAIT_MAX (10 * NS_PER_MS) /* far longer than most vfork() calls take */

enum {
	REGISTER_COUNT = sizeof(struct user_regs_struct) / sizeof(uint64_t),
	LATE_CALLS_MAX = 8, /* leaves most of an order's steps for the writes that follow */
};

const char *seccomp_unavailable(void)
{
	unsigned flags = SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;

	if (!(getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE) || !CPU_FEATURE_PRESENT(RDTSCP))
		return "a processor with FSGSBASE and RDTSCP";
	/* The host checks the flags before it reads the program. */
	if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, NULL) == 0 || errno != EFAULT)
		return "Linux 5.19 or later, with seccomp user notification";
	return NULL;
}

/* Usually only rax has changed, and the other cache lines can stay with the guest's core. */
void seccomp_show_registers(struct seccomp_thread *thread, const struct user_regs_struct *regs)
{
	const uint64_t *wanted = (const uint64_t *)regs,
		       *shown = (const uint64_t *)&thread->shown_regs;
	uint64_t *shared = (uint64_t *)&thread->channel.shared->regs;

	for (unsigned i = 0; i < REGISTER_COUNT; i++)
		if (wanted[i] != shown[i])
			shared[i] = wanted[i];
}

static void fetch_registers(struct seccomp_thread *thread, struct user_regs_struct *regs)
{
	thread->shown_regs = thread->channel.shared->regs;
	compiler_barrier();
	thread->shown_regs.orig_rax = -1;
	*regs = thread->shown_regs;
}

static void report_syscall(struct user_regs_struct *regs, struct platform_event *event, int number)
{
	event->kind = PLATFORM_SYSCALL;
	regs->orig_rax = number;
	regs->rax = -ENOSYS;
}

static void report_signal(struct seccomp_thread *thread, struct user_regs_struct *regs,
			  struct platform_event *event)
{
	typeof(thread->channel.shared->signal) signal = thread->channel.shared->signal;

	compiler_barrier();
	switch (signal.signo) {
	case SIGSYS:
		counters.trapped_calls++;
		report_syscall(regs, event, signal.call_number);
		if (signal.call_arch != AUDIT_ARCH_X86_64)
			event->kind = PLATFORM_FOREIGN_SYSCALL;
		else if (signal.address < VSYSCALL_PAGE)
			event->traps = signal.is_sample ? STUB_TRAP_SAMPLING : 1;
		break;
	case SIGSEGV:
	case SIGBUS:
	case SIGFPE:
	case SIGILL:
	case SIGTRAP:
		event->kind = PLATFORM_FAULT;
		event->fault = (typeof(event->fault)){ signal.signo, signal.code, signal.address,
						       signal.trap_number, signal.error_code };
		break;
	default:
		thread_kill(&thread->base);
	}
}

void seccomp_take_event(struct seccomp_thread *thread, struct user_regs_struct *regs,
			struct platform_event *event)
{
	const struct channel *shared = thread->channel.shared;

	fetch_registers(thread, regs);
	event->had_forecast = thread->forecast_kinds;
	if (event->had_forecast)
		event->forecast_use = forecast_withdraw(thread);
	counters.calls_answered_in_stub += READ_ONCE(shared->calls_answered);
	switch (READ_ONCE(shared->event)) {
	case STUB_PATCHED_CALL:
		counters.patched_calls++;
		report_syscall(regs, event, regs->rax);
		break;
	case STUB_SIGNAL:
		report_signal(thread, regs, event);
		break;
	case STUB_INTERRUPTED:
		event->kind = PLATFORM_INTERRUPTED;
		break;
	default:
		thread_kill(&thread->base);
	}
}

static void seccomp_run(struct platform_thread *base, struct user_regs_struct *regs,
			struct platform_event *event)
{
	struct seccomp_thread *thread = to_seccomp(base);
	struct channel *shared = thread->channel.shared;

	/* The caller has looked at its signals since any earlier request. */
	if (thread->interrupted)
		shared->interrupt = thread->interrupted = false;
	seccomp_show_registers(thread, regs);
	thread->has_run = true;
	if (unlikely(thread->handoff.pulls_guest))
		handoff_pull_guest(thread);
	if (!order_resume(thread))
		return;

	seccomp_take_event(thread, regs, event);
	if (event->kind == PLATFORM_SYSCALL)
		inputs_accept(thread);
	handoff_review(thread);
}

/* The stub looks at the flag on its way to the guest; the signal is for when it is past that. */
static void seccomp_interrupt(struct platform_thread *base)
{
	struct seccomp_thread *thread = to_seccomp(base);

	if (thread->interrupted || !thread->resuming)
		return;
	thread->interrupted = true;
	__atomic_store_n(&thread->channel.shared->interrupt, true, __ATOMIC_SEQ_CST);
	if (base->running)
		kill(base->pid, STUB_KICK_SIGNAL);
}

/* May block. Gives the area in the channel that the step works on, or NULL. */
static void *add_fpu_step(struct seccomp_thread *thread, enum stub_step_kind kind)
{
	long offset = order_make_room(thread, 1, platform_info.fpu_size);

	if (offset < 0)
		return NULL;
	order_add(thread,
		  (struct stub_step){ kind, .arguments = { offset, platform_info.fpu_features } });
	return &thread->channel.shared->data[offset];
}

static int seccomp_get_fpu(struct platform_thread *base, void *state)
{
	void *area = add_fpu_step(to_seccomp(base), STEP_SAVE_FPU);

	if (!area)
		return -ESRCH;
	memset(area, 0, platform_info.fpu_size);
	if (order_carry_out(to_seccomp(base), NULL) < 0)
		return -ESRCH;
	memcpy(state, area, platform_info.fpu_size);
	return 0;
}

static int seccomp_set_fpu(struct platform_thread *base, const void *state)
{
	void *area = add_fpu_step(to_seccomp(base), STEP_LOAD_FPU);

	if (!area)
		return -ESRCH;
	memcpy(area, state, platform_info.fpu_size);
	return 0;
}

static long seccomp_compare_exchange(struct platform_thread *base, guest_addr word,
				     uint32_t expected, uint32_t desired)
{
	struct seccomp_thread *thread = to_seccomp(base);

	if (order_make_room(thread, 1, 0) < 0)
		return -ESRCH;
	order_add(thread, (struct stub_step){ STEP_COMPARE_EXCHANGE,
					      .arguments = { word, expected, desired } });
	return order_carry_out(thread, NULL);
}

static void seccomp_settle(struct platform_thread *base)
{
	struct seccomp_thread *thread = to_seccomp(base);

	if (thread->step_count && order_carry_out(thread, NULL) < 0)
		thread_kill(base);
}

/* The host cannot freeze a stub at its fence, so a long sleep moves it to its channel's futex. */
static bool seccomp_sleep(struct platform_thread *base, struct sleeper *sleeper,
			  nanoseconds deadline)
{
	struct seccomp_thread *thread = to_seccomp(base);

	handoff_set_idle(base, true);
	if (!thread->at_fence || base->halted || deadline <= deadline_after(FENCE_WAIT_MAX))
		return sleeper_sleep(sleeper, deadline);
	if (sleeper_sleep(sleeper, deadline_after(FENCE_WAIT_MAX)))
		return true;
	seccomp_settle(base);
	/* An empty order ends with a reply. */
	if (thread->at_fence)
		order_carry_out(thread, NULL);
	/* The lock was dropped, so the caller has to look again at what it waits for. */
	return true;
}

/* Another thread would see the old mapping meanwhile, and could forge the end of the change. */
static bool can_wait(struct seccomp_thread *thread, const struct platform_change *changes,
		     size_t count)
{
	if (!thread->has_run || thread->base.halted || thread->base.space->thread_count > 1 ||
	    thread->step_count + count > LATE_CALLS_MAX)
		return false;
	for (size_t i = 0; i < count; i++)
		if (!changes[i].certain)
			return false;
	return true;
}

static void add_changes(struct seccomp_thread *thread, const struct platform_change *changes,
			size_t count)
{
	for (size_t i = 0; i < count; i++)
		order_add_call(thread, host_call_for(&changes[i]), changes[i].file);
}

static int seccomp_change_mappings(struct platform_thread *base,
				   const struct platform_change *changes, size_t count,
				   size_t *done)
{
	struct seccomp_thread *thread = to_seccomp(base);

	if (can_wait(thread, changes, count)) {
		add_changes(thread, changes, count);
		*done = count;
		return 0;
	}
	while (*done < count) {
		unsigned batch = min_t(size_t, count - *done, STUB_STEPS_MAX), steps_done;

		if (order_make_room(thread, batch, 0) < 0)
			return -ENOMEM;

		unsigned earlier = thread->step_count;

		add_changes(thread, changes + *done, batch);

		long result = order_carry_out(thread, &steps_done);

		if (steps_done < earlier)
			thread_kill(base);
		if (base->halted)
			return -ENOMEM;
		*done += steps_done - earlier;
		if (steps_done < earlier + batch)
			return result < 0 ? result : -ENOMEM;
	}
	return 0;
}

const struct platform_ops seccomp_ops = {
	.init = handoff_init,
	.create = seccomp_create,
	.clone = seccomp_clone,
	.release = seccomp_release_thread,
	.run = seccomp_run,
	.interrupt = seccomp_interrupt,
	.get_fpu = seccomp_get_fpu,
	.set_fpu = seccomp_set_fpu,
	.change_mappings = seccomp_change_mappings,
	.compare_exchange = seccomp_compare_exchange,
	.read_ahead = seccomp_read_ahead,
	.write_later = seccomp_write_later,
	.before_copy = seccomp_before_copy,
	.settle = seccomp_settle,
	.set_shortcuts = seccomp_set_shortcuts,
	.forecast = seccomp_forecast,
	.epoll_backlog = seccomp_epoll_backlog,
	.open_signals = seccomp_open_signals,
	.close_signals = seccomp_close_signals,
	.set_idle = handoff_set_idle,
	.sleep = seccomp_sleep,
};
