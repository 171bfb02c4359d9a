#include "base/poller.h"

#include <stdlib.h>
#include <string.h>
#include <sys/timerfd.h>

#include "base/lock.h"
#include "base/log.h"

enum {
	BATCH = 64
};

static int epoll_fd;
/* Events name a descriptor and not a watch, which may be freed while the poller has no lock. */
static struct poll_watch **watches;
static size_t watch_capacity;

static RB_HEAD(timer_tree, timer) timers;
static struct poll_watch alarm_watch;
static nanoseconds alarm_deadline = NO_DEADLINE;

static int timer_compare(const struct timer *a, const struct timer *b)
{
	if (a->deadline != b->deadline)
		return a->deadline < b->deadline ? -1 : 1;
	return a < b ? -1 : a > b;
}

RB_GENERATE_INTERNAL(timer_tree, timer, node, timer_compare, __attribute__((unused)) static)

static void set_alarm(nanoseconds deadline)
{
	struct itimerspec setting = { .it_value = ns_to_timespec(max(deadline, 1L)) };

	if (deadline >= alarm_deadline)
		return;
	alarm_deadline = deadline;
	timerfd_settime(alarm_watch.fd, TFD_TIMER_ABSTIME, &setting, NULL);
}

void timer_start(struct timer *timer, nanoseconds deadline)
{
	timer_stop(timer);
	timer->deadline = deadline;
	timer->running = true;
	RB_INSERT(timer_tree, &timers, timer);
	set_alarm(deadline);
}

void timer_stop(struct timer *timer)
{
	if (timer->running)
		RB_REMOVE(timer_tree, &timers, timer);
	timer->running = false;
}

static void run_timers(struct poll_watch *watch, unsigned events)
{
	nanoseconds now = clock_now();
	struct timer *timer;

	while ((timer = RB_MIN(timer_tree, &timers)) && timer->deadline <= now) {
		timer_stop(timer);
		timer->expired(timer);
	}
	alarm_deadline = NO_DEADLINE;
	if (timer)
		set_alarm(timer->deadline);
}

static int control(int operation, struct poll_watch *watch, unsigned events)
{
	struct epoll_event event = { .events = events, .data.fd = watch->fd };

	return host_result(epoll_ctl(epoll_fd, operation, watch->fd, &event));
}

int poller_add(struct poll_watch *watch, unsigned events)
{
	if ((size_t)watch->fd >= watch_capacity) {
		size_t capacity = 2 * ((size_t)watch->fd + 1);
		struct poll_watch **grown = reallocarray(watches, capacity, sizeof(*grown));

		if (!grown)
			return -ENOMEM;
		memset(grown + watch_capacity, 0, (capacity - watch_capacity) * sizeof(*grown));
		watches = grown;
		watch_capacity = capacity;
	}

	int error = control(EPOLL_CTL_ADD, watch, events);

	if (!error)
		watches[watch->fd] = watch;
	return error;
}

int poller_change(struct poll_watch *watch, unsigned events)
{
	return control(EPOLL_CTL_MOD, watch, events);
}

void poller_remove(struct poll_watch *watch)
{
	if ((size_t)watch->fd >= watch_capacity || watches[watch->fd] != watch)
		return;
	control(EPOLL_CTL_DEL, watch, 0);
	watches[watch->fd] = NULL;
}

int poller_init(void)
{
	epoll_fd = epoll_create1(0);
	alarm_watch.fd = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK);
	alarm_watch.ready = run_timers;
	if (epoll_fd < 0 || alarm_watch.fd < 0)
		return -errno;
	return poller_add(&alarm_watch, EPOLLIN | EPOLLET);
}

void poller_run(void)
{
	struct epoll_event events[BATCH];

	for (;;) {
		long count = unlocked_host_call(epoll_wait(epoll_fd, events, BATCH, -1));

		ensure(count >= 0 || count == -EINTR);
		for (long i = 0; i < count; i++) {
			struct poll_watch *watch = watches[events[i].data.fd];

			if (watch)
				watch->ready(watch, events[i].events);
		}
	}
}
