/* The sentry's threads. A few stay when idle, since making one costs more than a syscall. */
#include "sentry/task/worker.h"

#include <malloc.h>
#include <pthread.h>

#include "base/alloc.h"
#include "base/list.h"
#include "base/lock.h"
#include "sentry/task/run.h"

#ifdef PICKET_SANITIZE
#define WORKER_STACK_SIZE (1024UL << 10)
#else
#define WORKER_STACK_SIZE (256UL << 10)
#endif
/* The C library does not probe its own frames, and keeps each within this. */
#define WORKER_GUARD_SIZE (64UL << 10)

enum {
	IDLE_WORKERS_MAX = 8
};

struct job {
	void (*work)(void *argument);
	void *argument;
};

struct worker {
	struct list link;
	struct sleeper sleeper;
	struct job job;
	clockid_t cpu_clock;
	nanoseconds cpu_time_at_start; /* of the present job */
	char bounce_buffer[] __attribute__((aligned(16)));
};

static DEFINE_LIST(idle_workers);
static unsigned idle_count;
static __thread struct worker *self;

struct worker *worker_self(void)
{
	return self;
}

void *bounce_buffer(void)
{
	static char for_main_thread[BOUNCE_SIZE] __attribute__((aligned(16)));

	return self ? self->bounce_buffer : for_main_thread;
}

nanoseconds worker_cpu_time(const struct worker *worker)
{
	return clock_read(worker->cpu_clock) - worker->cpu_time_at_start;
}

static void *worker_main(void *argument)
{
	struct worker *worker = argument;

	pthread_getcpuclockid(pthread_self(), &worker->cpu_clock);
	self = worker;
	kernel_lock();
	for (;;) {
		worker->job.work(worker->job.argument);
		if (idle_count == IDLE_WORKERS_MAX)
			break;
		worker->job.work = NULL;
		worker->cpu_time_at_start = clock_read(worker->cpu_clock);
		list_add(&idle_workers, &worker->link);
		idle_count++;
		while (!worker->job.work)
			sleeper_sleep(&worker->sleeper, NO_DEADLINE);
	}
	kernel_unlock();
	free(worker);
	return NULL;
}

static const pthread_attr_t *worker_attributes(void)
{
	static pthread_attr_t attributes;
	static bool ready;

	if (ready)
		return &attributes;
	/* Allocation happens under the kernel lock, and more arenas would have glibc open /sys. */
	mallopt(M_ARENA_MAX, 1);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, WORKER_STACK_SIZE);
	pthread_attr_setguardsize(&attributes, WORKER_GUARD_SIZE);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	ready = true;
	return &attributes;
}

int worker_run(void (*work)(void *argument), void *argument)
{
	struct worker *worker = list_first(&idle_workers, struct worker, link);
	pthread_t thread;

	if (worker) {
		list_remove(&worker->link);
		idle_count--;
		worker->job = (struct job){ work, argument };
		sleeper_wake(&worker->sleeper);
		return 0;
	}

	worker = malloc(size_with(worker, bounce_buffer, BOUNCE_SIZE));
	if (!worker)
		return -EAGAIN;
	*worker = (struct worker){ .job = { work, argument } };
	if (pthread_create(&thread, worker_attributes(), worker_main, worker) == 0)
		return 0;
	free(worker);
	return -EAGAIN;
}
