/* Which core a server runs on. Only it can choose that for itself; the host places the stubs. */
#include <sched.h>

#include "platform/seccomp/seccomp.h"

/* In cycles of the time-stamp counter. */
enum {
	PROMPT_TURN = 12000,
	QUEUEING_LIMIT = 300000,
	SPREAD_INTERVAL = 2500000,
};

enum {
	SOME_CPUS = -1, /* as when it has inherited its creator's */
	ANY_CPU = -2,
};

static cpu_set_t allowed_cpus;
static uint16_t guests_on[CPU_SETSIZE]; /* those running, by where each was last seen */
static __thread int pinned_cpu = SOME_CPUS;

unsigned cores_init(void)
{
	return sched_getaffinity(0, sizeof(allowed_cpus), &allowed_cpus) ? 0
									 : CPU_COUNT(&allowed_cpus);
}

static void move_to(const cpu_set_t *cpus)
{
	counters.core_changes++;
	unlocked_host_call(sched_setaffinity(0, sizeof(*cpus), cpus));
}

void core_pin(int cpu)
{
	if (cpu == pinned_cpu)
		return;

	cpu_set_t only;

	CPU_ZERO(&only);
	CPU_SET(cpu, &only);
	pinned_cpu = cpu;
	move_to(&only);
}

void core_leave(int cpu)
{
	cpu_set_t others = allowed_cpus;

	CPU_CLR(cpu, &others);
	pinned_cpu = SOME_CPUS;
	move_to(&others);
}

/* This moves nothing, so it does not block. */
void core_unpin(void)
{
	if (pinned_cpu == ANY_CPU)
		return;
	pinned_cpu = ANY_CPU;
	sched_setaffinity(0, sizeof(allowed_cpus), &allowed_cpus);
}

void seat_take(struct seat *seat, int cpu)
{
	if (seat->cpu == cpu)
		return;
	if (seat->cpu != NO_SEAT)
		guests_on[seat->cpu]--;
	if (cpu != NO_SEAT)
		guests_on[cpu]++;
	*seat = (struct seat){ cpu };
}

static bool is_crowded(struct seat *seat, int64_t wait)
{
	int64_t queued = seat->queued + min_t(int64_t, wait, QUEUEING_LIMIT) - PROMPT_TURN;

	seat->queued = guests_on[seat->cpu] > 1 ? max(queued, 0L) : 0;
	return seat->queued > QUEUEING_LIMIT;
}

/* The host takes a tick or two to part two guests that keep waking on one core. */
bool seat_improve(struct seat *seat, int64_t wait)
{
	static uint64_t last_time;

	if (!is_crowded(seat, wait) || cycles_since(last_time) < SPREAD_INTERVAL)
		return false;
	for (int step = 1; step < CPU_SETSIZE; step++) {
		int cpu = (seat->cpu + step) % CPU_SETSIZE;

		if (CPU_ISSET(cpu, &allowed_cpus) && !guests_on[cpu]) {
			last_time = __builtin_ia32_rdtsc();
			seat_take(seat, cpu);
			return true;
		}
	}
	return false;
}
