#include "sentry/time/sleep.h"

#include "sentry/time/countdown.h"
#include "sentry/time/time.h"

/* What a restart block holds, besides the time on that clock at which the sleep ends. */
enum {
	SAVED_CLOCK,
	SAVED_REMAINDER,
};

struct cpu_sleep {
	struct countdown countdown;
	struct task *task;
	bool over;
};

static void end_cpu_sleep(struct countdown *countdown)
{
	struct cpu_sleep *sleep = container_of(countdown, struct cpu_sleep, countdown);

	sleep->over = true;
	task_wake(sleep->task);
}

static nanoseconds sleep_on_cpu_clock(struct task *task, const struct guest_clock *clock,
				      nanoseconds until)
{
	struct cpu_sleep sleep = { .task = task, .over = !until };

	countdown_init(&sleep.countdown, clock, end_cpu_sleep);
	countdown_set(&sleep.countdown, (struct countdown_setting){ until }, true);
	while (!sleep.over && !task_sleep(task, NO_DEADLINE))
		;

	nanoseconds left = countdown_get(&sleep.countdown).value;

	countdown_destroy(&sleep.countdown);
	return left;
}

/* Returns the time that was left when a signal came, or else 0. */
static nanoseconds sleep_until(struct task *task, const struct guest_clock *clock,
			       nanoseconds until)
{
	nanoseconds left;
	int error;

	if (guest_clock_is_cpu(clock))
		return sleep_on_cpu_clock(task, clock, until);
	do {
		error = task_sleep(task, deadline_on_clock(clock->host, until));
		left = max(until - clock_read(clock->host), 0L);
	} while (left && error != -ERESTARTSYS);
	return left;
}

static long resume_sleep(struct task *task)
{
	struct restart_block *saved = &task->restart;
	guest_addr remainder = saved->arguments[SAVED_REMAINDER];
	struct guest_clock clock;

	if (guest_clock_find(task, saved->arguments[SAVED_CLOCK], &clock))
		return -EINVAL;
	clock = guest_clock_for_interval(&clock);

	nanoseconds left = sleep_until(task, &clock, saved->deadline);

	if (!left)
		return 0;
	if (remainder && time_put_timespec(task, remainder, left))
		return -EFAULT;
	saved->resume = resume_sleep;
	return -ERESTART_RESTARTBLOCK;
}

long sleep_on_clock(struct task *task, clockid_t id, bool absolute, guest_addr request,
		    guest_addr remainder)
{
	struct guest_clock clock;
	nanoseconds time;

	if (id == CLOCK_THREAD_CPUTIME_ID)
		return -EOPNOTSUPP;

	int error = guest_clock_find_for_timer(task, id, &clock)
			    ?: time_get_timespec(task, &time, request);

	if (error)
		return error;
	/* A thread's own clock stands still while it sleeps. */
	if (clock.task == task)
		return -EINVAL;
	if (absolute)
		return sleep_until(task, &clock, time) ? -ERESTARTNOHAND : 0;

	clock = guest_clock_for_interval(&clock);
	task->restart = (struct restart_block){
		.arguments = { [SAVED_CLOCK] = id, [SAVED_REMAINDER] = remainder },
	};
	if (add_overflows(guest_clock_read(&clock), time, &task->restart.deadline))
		task->restart.deadline = NO_DEADLINE;
	return resume_sleep(task);
}
