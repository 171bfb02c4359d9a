/*
 * How a guest and its server take turns. Waking a thread is what costs: the host puts it on an idle
 * core if there is one, which is slow to wake and has cold caches. So while no other work wants
 * their cores, neither side sleeps between one call and the next:
 *
 *  - Together, the server follows its guest's core, and each yields it to the other.
 *  - Apart, each spins on a core of its own. That is many times quicker again, but takes a spare
 *    core, and a grant has to wake the guest's. A server moves away only after a streak of quick
 *    calls, and asks for a longer streak each time that the move fails to pay.
 *
 * A yield to a third thread can lose a whole time slice. So when guests far outnumber the cores, or
 * late turns have cost more than polling has saved, both sides sleep on a futex instead. They also
 * do after a short while with no turn, so that an idle sandbox uses no CPU.
 *
 * The stub's CPU number and time stamps are claims. A lie can only cost speed.
 */
#include <poll.h>
#include <sched.h>
#include <sys/syscall.h>

#include "platform/seccomp/seccomp.h"

/* In cycles of the time-stamp counter, which has two to four a nanosecond. */
enum {
	QUICK_CALL_GAP = 200000,
	PAUSE_LIMIT = 20000,
	POLL_LIMIT = 400000,
	LATE_TURN = 1500000,
	BRIEF_WAIT = 300000,
	SWITCH_COST = 12000,
	CREDIT_MAX = 64 * SWITCH_COST,
	SLEEP_COST = 12000, /* of a turn through a futex, over one by yielding */
	POLLING_CREDIT_MAX = 12000000,
};

enum {
	SHORTEST_STREAK = 24,
	LONGEST_STREAK = 1 << 12,
	GUESTS_PER_CORE = 2, /* that may be running for polling to be tried */
	PAYING_RUN = 24,     /* calls that make up for the move */
};

#define SHORTEST_BAN (2 * NS_PER_MS)
#define LONGEST_BAN (NS_PER_SECOND)

static unsigned core_count, cores_in_use;
static nanoseconds banned_until, ban_length = SHORTEST_BAN;
static bool banned;
static int64_t polling_credit = POLLING_CREDIT_MAX / 2;

void handoff_init(void)
{
	core_count = cores_init();
	if (platform_options.cpu_budget)
		core_count = min(core_count, platform_options.cpu_budget);
}

void handoff_start(struct seccomp_thread *thread)
{
	thread->handoff = (struct handoff){ .idle = true,
					    .seat.cpu = NO_SEAT,
					    .streak_needed = SHORTEST_STREAK };
}

static unsigned cores_used_by(const struct handoff *handoff)
{
	return handoff->idle ? 0 : handoff->mode == HANDOFF_APART ? 2 : 1;
}

static void set_mode(struct seccomp_thread *thread, enum handoff_mode mode)
{
	struct handoff *handoff = &thread->handoff;

	if (handoff->mode == mode)
		return;
	if (handoff->mode == HANDOFF_APART && handoff->streak < PAYING_RUN)
		handoff->streak_needed =
			min_t(unsigned, 2 * handoff->streak_needed, LONGEST_STREAK);
	else if (handoff->mode == HANDOFF_APART)
		handoff->streak_needed =
			max_t(unsigned, handoff->streak_needed / 2, SHORTEST_STREAK);
	cores_in_use -= cores_used_by(handoff);
	handoff->mode = mode;
	cores_in_use += cores_used_by(handoff);
	handoff->streak = 0;
	handoff->credit = CREDIT_MAX / 2;
	thread->channel.shared->pause_cycles = mode == HANDOFF_APART ? PAUSE_LIMIT : 0;
	thread->channel.shared->poll_cycles = mode == HANDOFF_ASLEEP ? 0 : POLL_LIMIT;
}

static void note_idle(struct handoff *handoff, bool idle, bool for_good)
{
	seat_take(&handoff->seat, idle ? NO_SEAT : sched_getcpu() % CPU_SETSIZE);
	if (!idle) {
		handoff->waits_briefly = cycles_since(handoff->idle_since) < BRIEF_WAIT;
		return;
	}
	handoff->idle_since = __builtin_ia32_rdtsc();
	/* After a long wait its core may be taken, and it would queue there for a time slice. */
	if (for_good || !handoff->waits_briefly)
		core_unpin();
}

void handoff_set_idle(struct platform_thread *base, bool idle)
{
	struct seccomp_thread *thread = to_seccomp(base);

	if (thread->handoff.idle == idle)
		return;
	cores_in_use -= cores_used_by(&thread->handoff);
	thread->handoff.idle = idle;
	cores_in_use += cores_used_by(&thread->handoff);
	note_idle(&thread->handoff, idle, !base->owner);
	/* Under a quota, polling through a wait would use up time that the guest could have had. */
	if (idle && platform_options.cpu_budget)
		set_mode(thread, HANDOFF_ASLEEP);
}

void handoff_pull_guest(struct seccomp_thread *thread)
{
	/* The answer to any grant wakes the stub on this core, and this one does nothing else. */
	if (!thread->grant_count && thread->step_count < STUB_STEPS_MAX)
		order_add_call(thread, (struct host_call){ SYS_msync }, NULL);
	thread->handoff.pulls_guest = false;
}

void handoff_prepare(struct seccomp_thread *thread)
{
	handoff_set_idle(&thread->base, false);
	thread->handoff.resumed_at = __builtin_ia32_rdtsc();
	thread->handoff.had_grants = thread->grant_count > 0;
}

void handoff_await_listener(struct seccomp_thread *thread, int fd)
{
	uint64_t start = __builtin_ia32_rdtsc();
	struct pollfd listener = { .fd = fd, .events = POLLIN };

	while (thread->handoff.mode == HANDOFF_APART && cycles_since(start) < QUICK_CALL_GAP &&
	       !poll(&listener, 1, 0))
		;
}

int handoff_await(struct seccomp_thread *thread, nanoseconds deadline)
{
	struct channel *shared = thread->channel.shared;
	enum handoff_mode mode = thread->handoff.mode;
	uint64_t start = __builtin_ia32_rdtsc();

	if (mode == HANDOFF_TOGETHER && READ_ONCE(shared->to_sentry) != MAILBOX_POSTED)
		sched_yield();
	while (__atomic_load_n(&shared->to_sentry, __ATOMIC_ACQUIRE) != MAILBOX_POSTED) {
		if (mode != HANDOFF_APART || cycles_since(start) > POLL_LIMIT)
			return channel_await(shared, deadline);
		if (cycles_since(start) < PAUSE_LIMIT)
			__builtin_ia32_pause();
		else
			sched_yield();
	}
	WRITE_ONCE(shared->to_sentry, MAILBOX_EMPTY);
	return 0;
}

static void ban_polling(void)
{
	nanoseconds now = clock_now();

	ban_length = now - banned_until < 4 * ban_length ? min(2 * ban_length, LONGEST_BAN)
							 : SHORTEST_BAN;
	banned_until = now + ban_length;
	banned = true;
}

/* A turn is late now and then anyway, as when the host tears down a stub on this core. */
static void account_turn(int64_t longest_wait)
{
	polling_credit +=
		SLEEP_COST - min(max(longest_wait - LATE_TURN, 0L), 2L * POLLING_CREDIT_MAX);
	polling_credit = min_t(int64_t, polling_credit, POLLING_CREDIT_MAX);
	if (polling_credit >= 0)
		return;
	polling_credit = 0;
	ban_polling();
}

static bool may_poll(const struct handoff *handoff, int64_t longest_wait)
{
	if (banned)
		banned = clock_now() < banned_until;
	else if (handoff->mode != HANDOFF_ASLEEP)
		account_turn(longest_wait);
	return !banned && cores_in_use <= GUESTS_PER_CORE * core_count;
}

/* Each call apart saves a context switch, and each wake of the guest's core costs what it took. */
static bool is_in_credit(struct handoff *handoff, int64_t wake_time)
{
	handoff->credit += SWITCH_COST - min_t(uint64_t, wake_time, CREDIT_MAX / 2) +
			   (handoff->had_grants ? SWITCH_COST : 0);
	handoff->credit = min_t(int64_t, handoff->credit, CREDIT_MAX);
	return handoff->credit > 0;
}

void handoff_review(struct seccomp_thread *thread)
{
	const struct channel *shared = thread->channel.shared;
	struct handoff *handoff = &thread->handoff;
	int guest_cpu = READ_ONCE(shared->cpu) % CPU_SETSIZE;
	uint64_t posted_at = READ_ONCE(shared->posted_at), left_at = READ_ONCE(shared->left_at);
	int64_t wake_time = max((int64_t)(left_at - handoff->resumed_at), 0L);
	bool apart = handoff->mode == HANDOFF_APART, elsewhere = guest_cpu != sched_getcpu();
	int64_t longest_wait = max(cycles_since(posted_at), handoff->had_grants ? 0 : wake_time);
	bool polling = may_poll(handoff, longest_wait);
	bool spare_core = polling && cores_in_use - apart < core_count;

	seat_take(&handoff->seat, guest_cpu);
	handoff->streak = apart || posted_at - left_at < QUICK_CALL_GAP ? handoff->streak + 1 : 0;
	counters.calls_while_spinning += apart;
	if (apart && spare_core && elsewhere && is_in_credit(handoff, wake_time))
		return;
	/* If the host has parted the two already, there is no move to pay for. */
	if (!apart && spare_core &&
	    handoff->streak >= handoff->streak_needed / (elsewhere ? 4 : 1)) {
		set_mode(thread, HANDOFF_APART);
		if (!elsewhere)
			core_leave(guest_cpu);
		return;
	}
	set_mode(thread, polling ? HANDOFF_TOGETHER : HANDOFF_ASLEEP);
	handoff->pulls_guest =
		polling && cores_in_use <= core_count && seat_improve(&handoff->seat, longest_wait);
	core_pin(handoff->seat.cpu);
}
