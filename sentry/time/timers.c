#include "sentry/time/timers.h"

#include <limits.h>
#include <sys/time.h>

#include "base/alloc.h"
#include "base/hash.h"
#include "sentry/signal/queue.h"

#define INTERVAL_TIMER_COUNT 3

/* Its signal is allocated with it, so that an expiry is never lost for want of room. */
struct signal_timer {
	struct countdown countdown;
	struct process *process;
	struct task *thread; /* counted; NULL if the signal is for the whole process */
	struct queued_signal signal;
	struct signal_queue *queue; /* where the signal is pending, or NULL */

	/* For a POSIX timer. */
	struct hash_link link;
	int id, notify, overrun;
	clockid_t clock_id;
};

struct timer_set {
	struct process *process;
	struct signal_timer interval[INTERVAL_TIMER_COUNT]; /* by ITIMER_* */
	struct countdown cpu_limit;
	struct hash_table posix;
	int next_id;
};

static void on_signal_taken(struct queued_signal *entry, siginfo_t *info)
{
	struct signal_timer *timer = container_of(entry, struct signal_timer, signal);

	timer->queue = NULL;
	if (!info) {
		countdown_skip(&timer->countdown);
		return;
	}
	timer->overrun = min_t(uint64_t, countdown_collect(&timer->countdown) - 1, INT_MAX);
	if (info->si_code == SI_TIMER)
		info->si_overrun = timer->overrun;
}

static void raise_signal(struct countdown *countdown)
{
	struct signal_timer *timer = container_of(countdown, struct signal_timer, countdown);

	if (timer->notify == SIGEV_NONE || timer->queue)
		return;
	timer->queue = signal_send_entry(timer->process, timer->thread, &timer->signal);
	if (!timer->queue)
		countdown_skip(countdown);
}

static void signal_timer_init(struct signal_timer *timer, struct process *process,
			      const struct guest_clock *clock, int signo, int code)
{
	countdown_init(&timer->countdown, clock, raise_signal);
	timer->process = process;
	timer->signal.info = (siginfo_t){ .si_signo = signo, .si_code = code };
	timer->signal.taken = on_signal_taken;
}

static void withdraw_signal(struct signal_timer *timer)
{
	if (timer->queue)
		signal_queue_withdraw(take(timer->queue), &timer->signal);
}

static void signal_timer_destroy(struct signal_timer *timer)
{
	withdraw_signal(timer);
	countdown_destroy(&timer->countdown);
	task_put(timer->thread);
}

static void arm_cpu_limit(struct timer_set *set)
{
	rlim_t seconds = set->process->rlimits[RLIMIT_CPU].rlim_cur;
	struct countdown_setting setting = { 0 };

	if (seconds < NO_DEADLINE / NS_PER_SECOND)
		setting.value = max_t(nanoseconds, seconds * NS_PER_SECOND, 1);
	countdown_set(&set->cpu_limit, setting, true);
}

/* Linux warns once a second, by raising the soft limit each time, and kills at the hard one. */
static void on_cpu_limit(struct countdown *countdown)
{
	struct timer_set *set = container_of(countdown, struct timer_set, cpu_limit);
	struct rlimit *limit = &set->process->rlimits[RLIMIT_CPU];
	rlim_t used = guest_clock_read(&countdown->clock) / NS_PER_SECOND;

	if (used >= limit->rlim_max) {
		signal_send_kernel(set->process, SIGKILL);
		return;
	}
	signal_send_kernel(set->process, SIGXCPU);
	limit->rlim_cur = used + 1;
	arm_cpu_limit(set);
}

/* NULL without memory. */
static struct timer_set *timer_set_of(struct process *process)
{
	const struct guest_clock real = { CLOCK_MONOTONIC },
				 user = { .process = process, .measure = CPU_MEASURE_USER },
				 total = { .process = process, .measure = CPU_MEASURE_PROFILE };

	if (process->timers.set)
		return process->timers.set;

	struct timer_set *set = new_object(struct timer_set);

	if (!set)
		return NULL;
	set->process = process;
	signal_timer_init(&set->interval[ITIMER_REAL], process, &real, SIGALRM, SI_KERNEL);
	signal_timer_init(&set->interval[ITIMER_VIRTUAL], process, &user, SIGVTALRM, SI_KERNEL);
	signal_timer_init(&set->interval[ITIMER_PROF], process, &total, SIGPROF, SI_KERNEL);
	countdown_init(&set->cpu_limit, &total, on_cpu_limit);
	process->timers.set = set;
	return set;
}

void timers_cpu_limit_changed(struct process *process)
{
	if (process->zombie ||
	    (!process->timers.set && process->rlimits[RLIMIT_CPU].rlim_cur == RLIM_INFINITY))
		return;

	struct timer_set *set = timer_set_of(process);

	if (set)
		arm_cpu_limit(set);
	else /* It may not run on with a limit that nothing enforces. */
		signal_send_kernel(process, SIGKILL);
}

int interval_timer_get(struct process *process, int which, struct countdown_setting *setting)
{
	*setting = (struct countdown_setting){ 0 };
	if ((unsigned)which >= INTERVAL_TIMER_COUNT)
		return -EINVAL;
	if (!process->timers.set)
		return 0;

	const struct countdown *countdown = &process->timers.set->interval[which].countdown;

	*setting = countdown_get(countdown);
	/* One that is about to fire must not look stopped. */
	if (countdown->armed)
		setting->value = max(setting->value, NS_PER_US);
	return 0;
}

int interval_timer_set(struct process *process, int which, struct countdown_setting setting)
{
	if ((unsigned)which >= INTERVAL_TIMER_COUNT)
		return -EINVAL;

	struct timer_set *set = timer_set_of(process);

	if (!set)
		return -ENOMEM;

	struct signal_timer *timer = &set->interval[which];

	/* A signal already raised stays pending, but no longer as the timer's. */
	if (timer->queue) {
		withdraw_signal(timer);
		signal_send_kernel(process, timer->signal.info.si_signo);
	}
	if (which == ITIMER_REAL && !setting.value)
		setting.period = 0;
	countdown_set(&timer->countdown, setting, false);
	return 0;
}

struct signal_timer *posix_timer_find(struct process *process, int id)
{
	if (!process->timers.set)
		return NULL;
	hash_for_each_match(struct signal_timer, timer, &process->timers.set->posix, link,
			    hash_number(id))
		if (timer->id == id)
			return timer;
	return NULL;
}

static int next_free_id(struct timer_set *set)
{
	int id;

	do {
		id = set->next_id;
		set->next_id = id == INT_MAX ? 0 : id + 1;
	} while (posix_timer_find(set->process, id));
	return id;
}

static int check_event(const struct task *task, const struct sigevent *event, struct task **thread)
{
	switch (event->sigev_notify) {
	case SIGEV_NONE:
		return 0;
	case SIGEV_THREAD_ID:
		*thread = task_find(event->_sigev_un._tid);
		if (!*thread || (*thread)->process != task->process)
			return -EINVAL;
		fallthrough;
	case SIGEV_SIGNAL:
	case SIGEV_THREAD:
		return signal_is_valid(event->sigev_signo) ? 0 : -EINVAL;
	default:
		return -EINVAL;
	}
}

int posix_timer_create(struct task *task, clockid_t clock_id, const struct sigevent *event)
{
	struct sigevent wanted = event ? *event : (struct sigevent){ .sigev_signo = SIGALRM };
	struct task *thread = NULL;
	struct guest_clock clock;
	int error = guest_clock_find_for_timer(task, clock_id, &clock)
			    ?: check_event(task, &wanted, &thread);

	if (error)
		return error;

	struct timer_set *set = timer_set_of(task->process);
	struct signal_timer *timer = new_object(struct signal_timer);

	if (!set || !timer || !signal_charge(task->process)) {
		free(timer);
		return -EAGAIN;
	}
	signal_timer_init(timer, task->process, &clock, wanted.sigev_signo, SI_TIMER);
	timer->id = next_free_id(set);
	timer->clock_id = clock_id;
	timer->notify = wanted.sigev_notify;
	timer->thread = thread ? task_get(thread) : NULL;
	if (!event)
		wanted.sigev_value.sival_int = timer->id;
	timer->signal.info.si_timerid = timer->id;
	timer->signal.info.si_value = wanted.sigev_value;
	hash_insert(&set->posix, &timer->link, hash_number(timer->id));
	return timer->id;
}

void posix_timer_delete(struct signal_timer *timer)
{
	hash_remove(&timer->process->timers.set->posix, &timer->link);
	signal_timer_destroy(timer);
	signal_uncharge();
	free(timer);
}

struct countdown_setting posix_timer_get(const struct signal_timer *timer)
{
	return countdown_get(&timer->countdown);
}

int posix_timer_set(struct signal_timer *timer, struct countdown_setting setting, bool absolute)
{
	if (guest_clock_has_ended(&timer->countdown.clock))
		return -ESRCH;
	withdraw_signal(timer);
	timer->overrun = 0;
	if (!setting.value)
		setting.period = 0;
	countdown_set(&timer->countdown, setting, absolute);
	return 0;
}

int posix_timer_overrun(const struct signal_timer *timer)
{
	return timer->overrun;
}

void posix_timers_print(struct process *process, struct text *text)
{
	static const char *const kinds[] = {
		[SIGEV_SIGNAL] = "signal",
		[SIGEV_NONE] = "none",
		[SIGEV_THREAD] = "thread",
		[SIGEV_THREAD_ID] = "signal",
	};

	if (!process->timers.set)
		return;
	hash_for_each(struct signal_timer, timer, &process->timers.set->posix, link) {
		const siginfo_t *info = &timer->signal.info;

		text_printf(text, "ID: %d\nsignal: %d/%016lx\nnotify: %s/%s.%d\nClockID: %d\n",
			    timer->id, info->si_signo, (uintptr_t)info->si_ptr,
			    kinds[timer->notify], timer->thread ? "tid" : "pid",
			    timer->thread ? timer->thread->tid : process->pid, timer->clock_id);
	}
}

void timers_exec(struct process *process)
{
	struct timer_set *set = process->timers.set;

	if (!set)
		return;
	hash_for_each(struct signal_timer, timer, &set->posix, link)
		posix_timer_delete(timer);
}

void timers_exit(struct process *process)
{
	timers_exec(process);

	struct timer_set *set = take(process->timers.set);

	if (!set)
		return;
	for (size_t which = 0; which < INTERVAL_TIMER_COUNT; which++)
		signal_timer_destroy(&set->interval[which]);
	countdown_destroy(&set->cpu_limit);
	hash_destroy(&set->posix);
	free(set);
}
