#include "tests/fuzz/support/simulation/scheduler.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

#include "base/futex.h"
#include "base/list.h"
#include "base/log.h"
#include "base/poller.h"
#include "tests/fuzz/support/fuzz.h"

#define START_TIME (1000 * NS_PER_SECOND)
#define EPOCH_OFFSET (1700000000 * NS_PER_SECOND)

enum {
	STEPS_MAX = 2000,
	TIMERS_MAX = 4096
};

struct runner {
	struct list link;
	uint32_t has_turn;
	bool holds_lock;
	struct sleeper *asleep_on;
	nanoseconds deadline;
	bool timed_out;
	void *(*start)(void *argument);
	void *argument;
};

static struct runner director;
static DEFINE_LIST(runners); /* but the director; the next to run first */
static __thread struct runner *self;
static unsigned steps, drops_until_preemption;
static nanoseconds now;
static struct timer *timers[TIMERS_MAX];
static unsigned timer_count;

static void await_turn(void)
{
	while (!__atomic_exchange_n(&self->has_turn, 0, __ATOMIC_ACQUIRE))
		host_futex_wait(&self->has_turn, 0, FUTEX_PRIVATE_FLAG, NO_DEADLINE);
}

static void give_turn(struct runner *runner)
{
	__atomic_store_n(&runner->has_turn, 1, __ATOMIC_RELEASE);
	host_futex_wake(&runner->has_turn, FUTEX_PRIVATE_FLAG);
}

static struct runner *next_runner(void)
{
	list_for_each(struct runner, runner, &runners, link)
		if (!runner->asleep_on)
			return runner;
	return &director;
}

static void switch_to(struct runner *runner)
{
	if (runner == self)
		return;
	give_turn(runner);
	await_turn();
}

void scheduler_run_others(void)
{
	switch_to(next_runner());
}

bool scheduler_can_run_others(void)
{
	return next_runner() != &director;
}

void scheduler_yield(void)
{
	if (self == &director)
		return;
	list_remove(&self->link);
	list_append(&runners, &self->link);
	switch_to(next_runner());
}

void scheduler_preempt_after(unsigned count)
{
	drops_until_preemption = count;
}

bool scheduler_is_exhausted(void)
{
	return steps >= STEPS_MAX;
}

bool scheduler_is_active(void)
{
	return self;
}

void scheduler_begin(void)
{
	static bool pinned;
	cpu_set_t cpu;

	/* Waking another core for each turn would cost more than the turn. */
	if (!pinned) {
		CPU_ZERO(&cpu);
		CPU_SET(sched_getcpu(), &cpu);
		sched_setaffinity(0, sizeof(cpu), &cpu);
		pinned = true;
	}
	self = &director;
	self->holds_lock = true;
	now = START_TIME;
	steps = drops_until_preemption = 0;
}

void scheduler_end(void)
{
	ensure(timer_count == 0);
	self = NULL;
}

/* Threads */

static void *run_thread(void *runner)
{
	self = runner;
	await_turn();
	self->start(self->argument);
	list_remove(&self->link);
	self = NULL;
	free(runner);
	give_turn(next_runner());
	return NULL;
}

WRAPPER(int, pthread_create, pthread_t *thread, const pthread_attr_t *attributes,
	void *(*start)(void *), void *argument)
{
	if (!self)
		return __real_pthread_create(thread, attributes, start, argument);

	struct runner *runner = malloc(sizeof(*runner));

	if (!runner)
		return EAGAIN;
	*runner = (struct runner){ .start = start, .argument = argument };
	list_append(&runners, &runner->link);
	ensure(__real_pthread_create(thread, attributes, run_thread, runner) == 0);
	return 0;
}

WRAPPER(void, kernel_lock, void)
{
	ensure(!self->holds_lock);
	self->holds_lock = true;
}

WRAPPER(void, kernel_unlock, void)
{
	ensure(self->holds_lock);
	self->holds_lock = false;
	if (++steps == STEPS_MAX)
		switch_to(&director);
	else if (drops_until_preemption && --drops_until_preemption == 0)
		scheduler_yield();
}

WRAPPER(bool, sleeper_sleep, struct sleeper *sleeper, nanoseconds deadline)
{
	ensure(self != &director && self->holds_lock);
	self->asleep_on = deadline > now ? sleeper : NULL;
	self->timed_out = deadline <= now;
	self->deadline = deadline;
	if (++steps == STEPS_MAX)
		switch_to(&director);
	else
		scheduler_yield();
	return !self->timed_out;
}

WRAPPER(void, sleeper_wake, struct sleeper *sleeper)
{
	/* The real one reads it, so ASan must get to see if it has been freed. */
	(void)READ_ONCE(sleeper->state);
	list_for_each(struct runner, runner, &runners, link)
		if (runner->asleep_on == sleeper)
			runner->asleep_on = NULL;
}

/* Time */

WRAPPER(int, clock_gettime, clockid_t clock, struct timespec *time)
{
	bool is_date = clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE ||
		       clock == CLOCK_REALTIME_ALARM || clock == CLOCK_TAI;

	if (!self)
		return __real_clock_gettime(clock, time);
	*time = ns_to_timespec(clock < 0 ? now - START_TIME : now + (is_date ? EPOCH_OFFSET : 0));
	return 0;
}

WRAPPER(void, timer_stop, struct timer *timer)
{
	if (!timer->running)
		return;

	unsigned index = 0;

	while (timers[index] != timer)
		ensure(++index < timer_count);
	timers[index] = timers[--timer_count];
	timer->running = false;
}

WRAPPER(void, timer_start, struct timer *timer, nanoseconds deadline)
{
	__wrap_timer_stop(timer);
	ensure(timer_count < TIMERS_MAX);
	timers[timer_count++] = timer;
	timer->deadline = deadline;
	timer->running = true;
}

static struct timer *first_timer(void)
{
	struct timer *first = NULL;

	for (unsigned i = 0; i < timer_count; i++)
		if (!first || timers[i]->deadline < first->deadline)
			first = timers[i];
	return first;
}

void scheduler_pass_time(nanoseconds time)
{
	struct timer *timer;

	now += time;
	while ((timer = first_timer()) && timer->deadline <= now) {
		__wrap_timer_stop(timer);
		timer->expired(timer);
	}
	list_for_each(struct runner, runner, &runners, link) {
		if (runner->asleep_on && runner->deadline <= now) {
			runner->asleep_on = NULL;
			runner->timed_out = true;
		}
	}
}

bool scheduler_skip_to_deadline(nanoseconds limit)
{
	nanoseconds first = timer_count ? first_timer()->deadline : NO_DEADLINE;

	list_for_each(struct runner, runner, &runners, link)
		if (runner->asleep_on)
			first = min(first, runner->deadline);
	if (first > now + limit)
		return false;
	scheduler_pass_time(max(first, now) - now);
	return true;
}
