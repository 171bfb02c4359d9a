/*
 * News of host sockets. A task that asks an epoll fetches it for itself, and the poller is woken
 * for it only while somebody listens. So a busy event loop involves no second thread.
 */
#pragma once

#include <sys/epoll.h>

#include "base/hash.h"

struct host_source {
	int fd;
	void (*announce)(struct host_source *source, unsigned events);
	/* Private. */
	struct hash_link link;
	bool added;
	unsigned events;
	uint64_t round; /* in which `events` were the whole truth */
};

/* Before the jail. These two return 0 or -errno. */
int host_events_init(void);
/* `events` are announced as they begin to hold. */
int host_events_add(struct host_source *source, unsigned events);
/* Accepts one that was never added. Call it before closing the descriptor. */
void host_events_remove(struct host_source *source);

/*
 * Announces all the news there is. Until host_events_expire(), which has to come before the lock is
 * next dropped, host_events_recall() can tell the state of a source that had any.
 */
void host_events_fetch(void);
void host_events_expire(void);
/* 0 if it is not known. */
unsigned host_events_recall(const struct host_source *source);

/* These bracket a time in which news must come by itself, such as a sleep. */
void host_events_listen(void);
void host_events_stop_listening(void);
