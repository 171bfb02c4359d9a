/* Stubs that do as they are ordered, or whatever else the input says. */
#include <linux/audit.h>
#include <sys/syscall.h>

#include "tests/fuzz/channel/channel.h"

/* After this many, the host kills every stub. */
#define TURNS_MAX 500

static struct fuzz_input choices;
static unsigned turns;
static uint64_t last_id;

void stub_reset(struct fuzz_input input)
{
	choices = input;
	turns = 0;
}

static uint8_t choose(unsigned count)
{
	return fuzz_take(&choices, uint8_t) % count;
}

static bool host_kills_all(void)
{
	if (++turns < TURNS_MAX && choose(256) != UINT8_MAX)
		return false;
	for_each_stub(stub) stub->dead = true;
	return true;
}

static void scribble(struct channel *channel)
{
	uint32_t *word = (uint32_t *)channel + choose(offsetof(struct channel, steps) / 4);
	uint64_t value = hostile_value(&choices);

	memcpy(word, &value, choose(2) ? sizeof(value) : sizeof(*word));
}

static void claim_inputs(struct channel *channel)
{
	channel->input_count = choose(STUB_INPUTS_MAX + 2);
	for (unsigned i = 0; i < min_t(unsigned, channel->input_count, STUB_INPUTS_MAX); i++)
		channel->inputs[i] =
			(struct stub_input){ GUEST_START + hostile_value(&choices),
					     hostile_value(&choices), hostile_value(&choices) };
}

static void finish_order(struct channel *channel)
{
	channel->to_stub = MAILBOX_EMPTY;
	channel->steps_done = channel->step_count;
	channel->result = 0;
	while (choose(8) == 7)
		scribble(channel);
}

int stub_take_turn(struct channel *channel)
{
	static const int signals[] = { SIGSYS, SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGKILL };
	uint8_t choice = choose(16);

	if (host_kills_all() || choice >= 14)
		return choice == 14 ? ETIMEDOUT : EINTR;
	channel->event = choice % 4;
	channel->signal.signo = fuzz_pick(&choices, signals);
	channel->signal.call_arch = choice < 8 ? AUDIT_ARCH_X86_64 : AUDIT_ARCH_I386;
	channel->left_at = channel->posted_at = __builtin_ia32_rdtsc();
	claim_inputs(channel);
	finish_order(channel);
	channel->to_sentry = MAILBOX_POSTED;
	return 0;
}

/* The thread that a stub is, or that its parent is making. */
static struct seccomp_thread *thread_of(const struct stub *stub)
{
	struct platform_thread *thread = thread_find(stub->pid);

	if (thread)
		return to_seccomp(thread);
	thread = thread_find(stub->parent->pid);
	return thread ? to_seccomp(thread)->unborn : NULL;
}

static bool has_call_due(const struct stub *stub)
{
	struct seccomp_thread *thread = thread_of(stub);

	return thread && !thread->base.halted &&
	       (thread->granted < thread->grant_count || thread->fence_expected);
}

static struct stub *choose_caller(int listener, bool honest)
{
	unsigned first = choose(PROCESSES_MAX);

	for (unsigned i = 0; i < PROCESSES_MAX; i++) {
		struct stub *stub = &stubs[(first + i) % PROCESSES_MAX];

		if (stub->pid && !stub->dead && stub->listener == listener &&
		    !stub->notification.id && (!honest || has_call_due(stub)))
			return stub;
	}
	return NULL;
}

static struct host_call choose_call(struct stub *stub)
{
	enum {
		NEXT,
		REPEATED = 10,
		SKIPPED,
		ALTERED,
		FOREIGN,
		EARLY_FENCE,
		RESTARTED_FENCE,
		KINDS
	};
	const struct host_call fence = { STUB_FENCE_CALL };
	int kind = choose(KINDS);
	struct stub *other = &stubs[choose(PROCESSES_MAX)];
	struct seccomp_thread *thread = thread_of(kind == FOREIGN && other->pid ? other : stub);

	if (!thread || kind == RESTARTED_FENCE)
		return fence;

	unsigned index = thread->granted + (kind == SKIPPED) - (kind == REPEATED);
	struct host_call call = index < thread->grant_count && kind != EARLY_FENCE
					? thread->grants[index].call
					: fence;

	if (kind == ALTERED)
		call.arguments[choose(6)] ^= BIT(choose(64));
	if (call.number == STUB_FENCE_CALL && thread->channel.shared) {
		finish_order(thread->channel.shared);
		for_each_stub(child) if (child->parent == stub && child->group == stub->pid &&
					 !choose(4)) thread->channel.shared->result = child->pid;
	}
	return call;
}

struct stub *stub_notify(int listener)
{
	struct stub *stub = host_kills_all() ? NULL : choose_caller(listener, choose(8) < 7);

	if (!stub) {
		turns += TURNS_MAX / 20;
		return NULL;
	}

	struct host_call call = choose_call(stub);

	stub->notification = (struct seccomp_notif){ ++last_id, stub->pid, .data.nr = call.number };
	memcpy(stub->notification.data.args, call.arguments, sizeof(call.arguments));
	return stub;
}

void stub_call_let_through(struct stub *stub)
{
	grants_check(stub);
	if (stub->notification.data.nr == SYS_clone && choose(8) < 7)
		host_new_stub(stub);
	stub->dead = choose(32) == 31;
}
