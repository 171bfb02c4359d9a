/*
 * The sentry's one thread for things that happen by themselves: host descriptors that become
 * ready, and timers. Callbacks run with the kernel lock held and must not block. A descriptor event
 * is a hint, which may be meant for an earlier owner of the number: check before acting on it.
 */
#pragma once

#include <bsd/sys/tree.h>
#include <sys/epoll.h>

#include "base/clock.h"

struct poll_watch {
	int fd;
	void (*ready)(struct poll_watch *watch, unsigned events);
};

/* A zeroed timer is stopped. */
struct timer {
	RB_ENTRY(timer) node;
	nanoseconds deadline;
	bool running;
	void (*expired)(struct timer *timer);
};

int poller_init(void);
/* Makes the calling thread, which holds the kernel lock, the poller. */
_Noreturn void poller_run(void);

/* `events` are epoll's, EPOLLET and EPOLLONESHOT included. Returns 0 or -errno. */
int poller_add(struct poll_watch *watch, unsigned events);
int poller_change(struct poll_watch *watch, unsigned events);
/* No callback follows. Call it before closing the descriptor. */
void poller_remove(struct poll_watch *watch);

/* Starts or restarts a timer, which fires once. */
void timer_start(struct timer *timer, nanoseconds deadline);
/* No callback follows. */
void timer_stop(struct timer *timer);
