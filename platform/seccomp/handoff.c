/*
 * Where a server runs. Waking an idle core costs as much as ten hand-offs on a busy one, so a
 * server normally follows its guest's core, and the two take turns through a futex.
 *
 * Two cores that both spin are many times quicker again, but getting there costs a migration and
 * uses up a core. So a server moves away only after a streak of quick calls, with a core to spare,
 * and asks for a longer streak each time that the move fails to pay.
 *
 * The stub's CPU number and time stamp are claims. A lie can only cost speed.
 */
#include <sched.h>

#include "platform/seccomp/seccomp.h"

/* In cycles of the time-stamp counter, which has two to four a nanosecond. */
enum {
	QUICK_CALL_GAP = 100000,
	SPIN_LIMIT = 400000,
	CONTENDED_DELAY = 1000000,
};

enum {
	SHORTEST_STREAK = 48,
	LONGEST_STREAK = 1 << 14,
	PAYING_RUN = 64, /* calls that make up for the move */
};

#define SHORTEST_BAN (20 * NS_PER_MS)
#define LONGEST_BAN (2 * NS_PER_SECOND)

static cpu_set_t allowed_cpus;
static unsigned core_count, cores_in_use;
/* After finding that a core was not spare after all, because of work outside this sandbox. */
static nanoseconds banned_until, ban_length = SHORTEST_BAN;

/* A new sentry thread inherits its creator's affinity, so this starts as unknown. */
static __thread int pinned_cpu = -1;

void handoff_init(void)
{
	if (sched_getaffinity(0, sizeof(allowed_cpus), &allowed_cpus) == 0)
		core_count = CPU_COUNT(&allowed_cpus);
	if (platform_options.cpu_budget)
		core_count = min(core_count, platform_options.cpu_budget);
}

void handoff_start(struct seccomp_thread *thread)
{
	thread->handoff = (struct handoff){ .idle = true, .streak_needed = SHORTEST_STREAK };
}

void handoff_stop_spinning(struct seccomp_thread *thread)
{
	struct handoff *handoff = &thread->handoff;

	if (handoff->spinning) {
		if (handoff->streak < PAYING_RUN)
			handoff->streak_needed =
				min_t(unsigned, 2 * handoff->streak_needed, LONGEST_STREAK);
		else
			handoff->streak_needed =
				max_t(unsigned, handoff->streak_needed / 2, SHORTEST_STREAK);
		handoff->spinning = false;
		thread->channel.shared->spin_cycles = 0;
		cores_in_use--;
	}
	handoff->streak = 0;
}

void handoff_set_idle(struct platform_thread *base, bool idle)
{
	struct seccomp_thread *thread = to_seccomp(base);

	if (thread->handoff.idle == idle)
		return;
	thread->handoff.idle = idle;
	cores_in_use += idle ? -1 : 1;
	if (idle)
		handoff_stop_spinning(thread);
}

int handoff_await(struct seccomp_thread *thread, nanoseconds deadline)
{
	struct channel *shared = thread->channel.shared;

	thread->handoff.resumed_at = __builtin_ia32_rdtsc();
	while (thread->handoff.spinning &&
	       __builtin_ia32_rdtsc() - thread->handoff.resumed_at < SPIN_LIMIT) {
		if (__atomic_load_n(&shared->to_sentry, __ATOMIC_ACQUIRE) == MAILBOX_POSTED) {
			WRITE_ONCE(shared->to_sentry, MAILBOX_EMPTY);
			return 0;
		}
		__builtin_ia32_pause();
	}
	return channel_await(shared, deadline);
}

static void move_to(const cpu_set_t *cpus)
{
	counters.core_changes++;
	unlocked_host_call(sched_setaffinity(0, sizeof(*cpus), cpus));
}

static void follow(unsigned cpu)
{
	cpu_set_t only;

	CPU_ZERO(&only);
	CPU_SET(cpu, &only);
	pinned_cpu = cpu;
	move_to(&only);
}

static void start_spinning(struct seccomp_thread *thread, unsigned guest_cpu)
{
	cpu_set_t others = allowed_cpus;

	CPU_CLR(guest_cpu, &others);
	pinned_cpu = -1;
	thread->handoff.spinning = true;
	thread->handoff.streak = 0;
	thread->channel.shared->spin_cycles = SPIN_LIMIT;
	cores_in_use++;
	move_to(&others);
}

static void ban_spinning(void)
{
	nanoseconds now = clock_now();

	ban_length =
		now - banned_until < ban_length ? min(2 * ban_length, LONGEST_BAN) : SHORTEST_BAN;
	banned_until = now + ban_length;
}

static bool spinning_still_pays(struct seccomp_thread *thread, uint64_t posted_at,
				unsigned guest_cpu)
{
	if ((int64_t)(__builtin_ia32_rdtsc() - posted_at) > CONTENDED_DELAY) {
		ban_spinning();
		return false;
	}
	return cores_in_use <= core_count &&
	       (int64_t)(posted_at - thread->handoff.resumed_at) < SPIN_LIMIT &&
	       (int)guest_cpu != sched_getcpu();
}

void handoff_review(struct seccomp_thread *thread)
{
	struct handoff *handoff = &thread->handoff;
	unsigned guest_cpu = READ_ONCE(thread->channel.shared->cpu) % CPU_SETSIZE;
	uint64_t posted_at = READ_ONCE(thread->channel.shared->posted_at);

	if (handoff->spinning) {
		counters.calls_while_spinning++;
		handoff->streak += handoff->streak < PAYING_RUN;
		if (spinning_still_pays(thread, posted_at, guest_cpu))
			return;
		handoff_stop_spinning(thread);
	}
	handoff->streak = (int64_t)(posted_at - handoff->resumed_at) < QUICK_CALL_GAP
				  ? handoff->streak + 1
				  : 0;
	if (handoff->streak >= handoff->streak_needed && cores_in_use < core_count &&
	    clock_now() >= banned_until)
		start_spinning(thread, guest_cpu);
	else if ((int)guest_cpu != pinned_cpu)
		follow(guest_cpu);
}
