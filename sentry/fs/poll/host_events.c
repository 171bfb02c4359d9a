/* The sources have a host epoll of their own, which the poller's watches. */
#include "sentry/fs/poll/host_events.h"

#include "base/cleanup.h"
#include "base/errptr.h"
#include "base/poller.h"

#define BATCH 64
/* A flood must not hold the kernel lock for ever. What is left waits for the next fetch. */
#define BATCHES_MAX 64

static struct poll_watch all_sources;
static struct hash_table sources;
static size_t listeners;
static bool poller_watches;
static uint64_t current_round = 1;

static void set_poller_watching(bool watching)
{
	if (poller_watches != watching && poller_change(&all_sources, watching ? EPOLLIN : 0) == 0)
		poller_watches = watching;
}

static void deliver(const struct epoll_event *event)
{
	hash_for_each_match(struct host_source, source, &sources, link, event->data.fd) {
		source->events = event->events;
		source->round = current_round;
		source->announce(source, event->events);
	}
}

static void fetch(void)
{
	struct epoll_event events[BATCH] __attribute__((uninitialized));
	int count = BATCH;

	for (int batches = 0; sources.count && count == BATCH && batches < BATCHES_MAX; batches++) {
		count = epoll_wait(all_sources.fd, events, BATCH, 0);
		for (int i = 0; i < count; i++)
			deliver(&events[i]);
		/* Only now, since a loop that sleeps for every event would pay for each change. */
		if (count > 0 && !listeners)
			set_poller_watching(false);
	}
}

void host_events_fetch(void)
{
	fetch();
}

void host_events_expire(void)
{
	current_round++;
}

unsigned host_events_recall(const struct host_source *source)
{
	return source->round == current_round ? source->events : 0;
}

static void fetch_for_listeners(struct poll_watch *watch, unsigned events)
{
	fetch();
	host_events_expire();
}

int host_events_init(void)
{
	all_sources = (struct poll_watch){ epoll_create1(0), fetch_for_listeners };
	poller_watches = true;
	return all_sources.fd < 0 ? -errno : poller_add(&all_sources, EPOLLIN);
}

int host_events_add(struct host_source *source, unsigned events)
{
	struct epoll_event event = { events | EPOLLET, { .fd = source->fd } };

	if (epoll_ctl(all_sources.fd, EPOLL_CTL_ADD, source->fd, &event) < 0)
		return -errno;
	source->added = true;
	/* The host hands out the lowest numbers, so they are spread evenly as they are. */
	hash_insert(&sources, &source->link, source->fd);
	return 0;
}

void host_events_remove(struct host_source *source)
{
	if (!source->added)
		return;
	epoll_ctl(all_sources.fd, EPOLL_CTL_DEL, source->fd, NULL);
	source->added = false;
	hash_remove(&sources, &source->link);
}

void host_events_listen(void)
{
	listeners++;
	set_poller_watching(true);
}

void host_events_stop_listening(void)
{
	listeners--;
}
