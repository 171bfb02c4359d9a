#include "sentry/time/guest_clock.h"

/* A negative id has the complement of a pid above these bits. */
#define ID_MEASURE_MASK 3
#define ID_OF_THREAD 4
#define ID_PID_SHIFT 3

static int find_cpu_clock(struct task *task, clockid_t id, struct guest_clock *clock)
{
	pid_t pid = ~(id >> ID_PID_SHIFT);

	clock->measure = id & ID_MEASURE_MASK;
	if (clock->measure > CPU_MEASURE_PRECISE)
		return -EINVAL;
	if (id & ID_OF_THREAD) {
		clock->task = pid ? task_find(pid) : task;
		return clock->task && clock->task->process == task->process ? 0 : -EINVAL;
	}
	clock->process = !pid || pid == task->tid ? task->process : process_find(pid);
	return clock->process ? 0 : -EINVAL;
}

int guest_clock_find(struct task *task, clockid_t id, struct guest_clock *clock)
{
	*clock = (struct guest_clock){ .host = id, .measure = CPU_MEASURE_PRECISE };
	switch (id) {
	case CLOCK_PROCESS_CPUTIME_ID:
		clock->process = task->process;
		return 0;
	case CLOCK_THREAD_CPUTIME_ID:
		clock->task = task;
		return 0;
	case CLOCK_REALTIME:
	case CLOCK_MONOTONIC:
	case CLOCK_MONOTONIC_RAW:
	case CLOCK_REALTIME_COARSE:
	case CLOCK_MONOTONIC_COARSE:
	case CLOCK_BOOTTIME:
	case CLOCK_TAI:
		return 0;
	default:
		return id < 0 ? find_cpu_clock(task, id, clock) : -EINVAL;
	}
}

static bool is_coarse(clockid_t id)
{
	return id == CLOCK_REALTIME_COARSE || id == CLOCK_MONOTONIC_COARSE;
}

int guest_clock_find_for_timer(struct task *task, clockid_t id, struct guest_clock *clock)
{
	if (is_coarse(id) || id == CLOCK_MONOTONIC_RAW || clock_is_alarm(id))
		return -EOPNOTSUPP;
	return guest_clock_find(task, id, clock);
}

void guest_clock_hold(struct guest_clock *clock)
{
	if (clock->task)
		task_get(clock->task);
	if (clock->process)
		process_get(clock->process);
}

void guest_clock_release(struct guest_clock *clock)
{
	task_put(take(clock->task));
	process_put(take(clock->process));
}

nanoseconds guest_clock_read(const struct guest_clock *clock)
{
	if (!guest_clock_is_cpu(clock))
		return clock_read(clock->host);
	if (clock->measure == CPU_MEASURE_USER)
		return (clock->task ? task_usage(clock->task) : process_usage(clock->process))
			.user_time;
	return clock->task ? task_cpu_time(clock->task) : process_cpu_time(clock->process);
}

nanoseconds guest_clock_resolution(const struct guest_clock *clock)
{
	struct timespec tick = { 0 };

	if (clock->measure == CPU_MEASURE_PRECISE && !is_coarse(clock->host))
		return 1;
	clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
	return ns_from_timespec(tick);
}

bool guest_clock_has_ended(const struct guest_clock *clock)
{
	return clock->task ? clock->task->exited : clock->process && clock->process->zombie;
}

struct guest_clock guest_clock_for_interval(const struct guest_clock *clock)
{
	struct guest_clock steady = *clock;

	if (steady.host == CLOCK_REALTIME || steady.host == CLOCK_TAI)
		steady.host = CLOCK_MONOTONIC;
	return steady;
}
