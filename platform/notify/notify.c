/*
 * The notify platform: the seccomp platform with its fast path taken out. A call that
 * jail/notify_rules.c lists arrives as a user notification, and the answer is its result. Any other
 * traps into the stub, which announces its event with a fence. So a server waits in one place, the
 * listener, and between events its stub is always held there.
 *
 * A notification gives only a call's number, arguments and address, and a stub held in one takes no
 * orders. Whatever needs more recalls it: the kick signal is sent and then an answer, so that the
 * stub's handler runs before the guest can.
 */
#include "platform/seccomp/seccomp.h"

/*
 * The host searches a listener's notifications in a list, and cannot freeze a process that is held
 * in one. So a stub whose call sleeps for longer than this is moved to its channel's futex.
 */
#define PARKING_DELAY (200 * NS_PER_US)

static void ask_for_fence(struct seccomp_thread *thread)
{
	WRITE_ONCE(thread->channel.shared->to_sentry, MAILBOX_LISTENING);
	thread->fence_expected = true;
}

/* May block. Ends the held call, and waits for the stub's next notification. */
static void answer_and_wait(struct seccomp_thread *thread, long result)
{
	struct listener *listener = space_of(thread)->listener;
	uint64_t id = thread->call.id;

	thread->call.held = false;
	listener_wake_here_if_alone(listener);
	kernel_unlock();
	call_return(listener, id, result);
	kernel_lock();
	grants_serve(thread);
}

/* A fence with no event behind it is that of a failed step. */
static void take_event(struct seccomp_thread *thread, struct user_regs_struct *regs,
		       struct platform_event *event)
{
	if (READ_ONCE(thread->channel.shared->to_sentry) == MAILBOX_POSTED)
		seccomp_take_event(thread, regs, event);
	else
		thread_kill(&thread->base);
}

/* May block. Brings the stub out of a held call, and completes the registers that went with it. */
static void recall(struct platform_thread *base)
{
	struct seccomp_thread *thread = to_seccomp(base);
	struct user_regs_struct *regs = thread->call.regs, found;
	struct platform_event event = { .kind = PLATFORM_DIED };

	if (!thread->call.held || base->halted)
		return;
	thread->channel.shared->interrupt = thread->interrupted = true;
	ask_for_fence(thread);
	kill(base->pid, STUB_KICK_SIGNAL);
	answer_and_wait(thread, -EINTR);
	thread->fence_expected = false;
	if (!base->halted)
		take_event(thread, &found, &event);
	if (event.kind == PLATFORM_INTERRUPTED) {
		/* Some hosts lose an answer that races with a signal, and rewind the call. */
		found.rip = regs->rip;
		found.rax = regs->rax;
		found.orig_rax = regs->orig_rax;
		*regs = found;
	} else if (!base->halted) {
		thread_kill(base);
	}
}

static void take_call(struct seccomp_thread *thread, struct user_regs_struct *regs,
		      struct platform_event *event)
{
	const struct seccomp_data *call = &thread->call.data;

	counters.notified_calls++;
	event->kind = PLATFORM_SYSCALL;
	regs->orig_rax = call->nr;
	regs->rax = -ENOSYS;
	regs->rip = call->instruction_pointer;
	regs->rdi = call->args[0];
	regs->rsi = call->args[1];
	regs->rdx = call->args[2];
	regs->r10 = call->args[3];
	regs->r8 = call->args[4];
	regs->r9 = call->args[5];
	thread->call.regs = regs;
	/* With a kick on its way, a plain answer could be lost and the call made twice. */
	if (thread->interrupted)
		recall(&thread->base);
}

static void notify_run(struct platform_thread *base, struct user_regs_struct *regs,
		       struct platform_event *event)
{
	struct seccomp_thread *thread = to_seccomp(base);

	/* The caller has looked at its signals since any earlier request. */
	if (thread->interrupted)
		thread->channel.shared->interrupt = thread->interrupted = false;
	thread->has_run = thread->resuming = true;
	/* Host calls go first, since no kick may reach a new stub before it has made its own. */
	if (thread->grant_count && order_carry_out(thread, NULL) < 0)
		thread_kill(base);

	base->running = true;
	ask_for_fence(thread);
	if (thread->call.held) {
		answer_and_wait(thread, regs->rax);
	} else if (!base->halted) {
		seccomp_show_registers(thread, regs);
		order_resume_until_notified(thread);
	}
	base->running = thread->resuming = thread->fence_expected = false;

	if (base->halted)
		return;
	if (thread->call.held)
		take_call(thread, regs, event);
	else
		take_event(thread, regs, event);
}

static bool notify_sleep(struct platform_thread *base, struct sleeper *sleeper,
			 nanoseconds deadline)
{
	struct seccomp_thread *thread = to_seccomp(base);
	nanoseconds parking_time = deadline_after(PARKING_DELAY);

	if ((!thread->call.held && !thread->at_fence) || base->halted || deadline <= parking_time)
		return sleeper_sleep(sleeper, deadline);
	if (sleeper_sleep(sleeper, parking_time))
		return true;
	recall(base);
	if (thread->at_fence)
		fence_release(space_of(thread)->listener, thread->fence_id);
	thread->at_fence = false;
	/* The lock was dropped, so the caller has to look again at what it waits for. */
	return true;
}

static void notify_interrupt(struct platform_thread *thread)
{
	seccomp_ops.interrupt(thread);
}

/* The rest give orders, as the seccomp platform does. */

static struct platform_thread *notify_clone(struct platform_thread *parent, bool share_space)
{
	recall(parent);
	return seccomp_ops.clone(parent, share_space);
}

static int notify_get_fpu(struct platform_thread *thread, void *state)
{
	recall(thread);
	return seccomp_ops.get_fpu(thread, state);
}

static int notify_set_fpu(struct platform_thread *thread, const void *state)
{
	recall(thread);
	return seccomp_ops.set_fpu(thread, state);
}

static int notify_change_mappings(struct platform_thread *thread,
				  const struct platform_change *changes, size_t count, size_t *done)
{
	recall(thread);
	return seccomp_ops.change_mappings(thread, changes, count, done);
}

static long notify_compare_exchange(struct platform_thread *thread, guest_addr word,
				    uint32_t expected, uint32_t desired)
{
	recall(thread);
	return seccomp_ops.compare_exchange(thread, word, expected, desired);
}

static void notify_settle(struct platform_thread *thread)
{
	recall(thread);
	seccomp_ops.settle(thread);
}

const struct platform_ops notify_ops = {
	.create = seccomp_create,
	.clone = notify_clone,
	.release = seccomp_release_thread,
	.run = notify_run,
	.interrupt = notify_interrupt,
	.get_fpu = notify_get_fpu,
	.set_fpu = notify_set_fpu,
	.change_mappings = notify_change_mappings,
	.compare_exchange = notify_compare_exchange,
	.settle = notify_settle,
	.sleep = notify_sleep,
};
