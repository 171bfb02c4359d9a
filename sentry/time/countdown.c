#include "sentry/time/countdown.h"

#include "sentry/kernel.h"
#include "sentry/mm/usercopy.h"
#include "sentry/time/time.h"

/* Nothing tells the sentry that a CPU clock has advanced, so it looks, this often at most. */
#define CPU_CHECK_BUSY NS_PER_MS
#define CPU_CHECK_IDLE (32 * NS_PER_MS)

#define UNNOTICED_DELAY (10 * NS_PER_MS)

static nanoseconds add_saturating(nanoseconds a, nanoseconds b)
{
	nanoseconds sum;

	return add_overflows(a, b, &sum) ? NO_DEADLINE : sum;
}

static nanoseconds read_clock(const struct countdown *countdown)
{
	struct guest_clock clock = countdown->absolute
					   ? countdown->clock
					   : guest_clock_for_interval(&countdown->clock);

	return guest_clock_read(&clock);
}

/* The least time in which a CPU clock that reads `now` could reach the expiry. */
static nanoseconds cpu_delay(struct countdown *countdown, nanoseconds now)
{
	int runners = countdown->clock.process ? CPU_COUNT(&kernel.cpus) : 1;

	if (now == countdown->last_reading)
		countdown->patience = min(2 * countdown->patience, CPU_CHECK_IDLE);
	else
		countdown->patience = CPU_CHECK_BUSY;
	countdown->last_reading = now;
	return max((countdown->expiry - now) / runners, countdown->patience);
}

static void schedule_check(struct countdown *countdown, nanoseconds now, nanoseconds least_delay)
{
	nanoseconds delay = countdown->expiry - now;

	if (guest_clock_has_ended(&countdown->clock))
		return;
	if (guest_clock_is_cpu(&countdown->clock))
		delay = cpu_delay(countdown, now);
	timer_start(&countdown->check, deadline_after(max(delay, least_delay)));
}

static void check_expiry(struct timer *timer)
{
	struct countdown *countdown = container_of(timer, struct countdown, check);
	nanoseconds now = read_clock(countdown);

	if (now < countdown->expiry) {
		schedule_check(countdown, now, 0);
		return;
	}
	countdown->armed = countdown->period != 0;
	countdown->fired(countdown);
}

void countdown_init(struct countdown *countdown, const struct guest_clock *clock,
		    void (*fired)(struct countdown *countdown))
{
	*countdown = (struct countdown){
		.clock = *clock,
		.fired = fired,
		.check.expired = check_expiry,
		.patience = CPU_CHECK_BUSY,
	};
	guest_clock_hold(&countdown->clock);
}

void countdown_destroy(struct countdown *countdown)
{
	timer_stop(&countdown->check);
	guest_clock_release(&countdown->clock);
}

void countdown_set(struct countdown *countdown, struct countdown_setting setting, bool absolute)
{
	timer_stop(&countdown->check);
	countdown->armed = setting.value != 0;
	countdown->period = setting.period;
	countdown->absolute = absolute;
	if (!countdown->armed)
		return;
	countdown->expiry = add_saturating(absolute ? 0 : read_clock(countdown), setting.value);
	check_expiry(&countdown->check);
}

struct countdown_setting countdown_get(const struct countdown *countdown)
{
	struct countdown_setting setting = { .period = countdown->period };

	if (!countdown->armed)
		return setting;
	setting.value = countdown->expiry - read_clock(countdown);
	if (setting.value <= 0)
		setting.value =
			setting.period ? setting.period + setting.value % setting.period : 0;
	return setting;
}

static uint64_t run_on(struct countdown *countdown, nanoseconds least_delay)
{
	if (!countdown->armed)
		return 1;

	nanoseconds now = read_clock(countdown);
	uint64_t missed = max(now - countdown->expiry, 0L) / countdown->period;

	countdown->expiry += missed * countdown->period;
	countdown->expiry = add_saturating(countdown->expiry, countdown->period);
	schedule_check(countdown, now, least_delay);
	return missed + 1;
}

uint64_t countdown_collect(struct countdown *countdown)
{
	return run_on(countdown, 0);
}

uint64_t countdown_skip(struct countdown *countdown)
{
	return run_on(countdown, UNNOTICED_DELAY);
}

int countdown_setting_import(struct task *task, struct countdown_setting *setting, guest_addr from)
{
	struct itimerspec value;

	if (get_guest(task, &value, from))
		return -EFAULT;
	if (!timespec_is_valid(value.it_value) || !timespec_is_valid(value.it_interval))
		return -EINVAL;
	setting->value = ns_from_timespec(value.it_value);
	setting->period = ns_from_timespec(value.it_interval);
	return 0;
}

int countdown_setting_export(struct task *task, guest_addr to, struct countdown_setting setting)
{
	struct itimerspec value = { ns_to_timespec(setting.period), ns_to_timespec(setting.value) };

	return put_guest(task, to, &value);
}
