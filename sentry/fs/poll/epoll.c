/*
 * A watch listens on its file's poll queue, and any news puts it on the epoll's `ready` list. That
 * list is only of suspects: collecting asks each file again, so its cost follows the number of
 * files with news and not the number watched. A level-triggered watch goes back on the list once
 * it is reported, and drops off when it is next found quiet.
 *
 * Epolls may watch epolls, in chains of at most EPOLL_CHAIN_MAX and with no cycle, which bounds how
 * deep announcing and polling go.
 */
#include "sentry/fs/poll/epoll.h"

#include "base/alloc.h"
#include "sentry/fs/poll/host_events.h"
#include "sentry/fs/poll/poll.h"

#define EPOLL_CHAIN_MAX 5
#define COLLECT_BATCH 32

#define EPOLL_ALWAYS (EPOLLERR | EPOLLHUP)
#define EPOLL_MODES (EPOLLET | EPOLLONESHOT | EPOLLEXCLUSIVE | EPOLLWAKEUP)
#define EPOLL_EXCLUSIVE_ALLOWED \
	(EPOLLIN | EPOLLOUT | EPOLL_ALWAYS | EPOLLET | EPOLLEXCLUSIVE | EPOLLWAKEUP)

enum direction {
	INWARD,
	OUTWARD,
	DIRECTIONS
};

struct epoll {
	struct hash_table watches;
	struct list ready;
	struct list spares; /* set aside by epoll_reserve(); they count against the limit */
	unsigned spare_count;
	uint64_t changes;
	struct waitq collectors; /* woken one at a time */
	struct waitq changed;
	struct list nested[DIRECTIONS]; /* its watches on epolls, and epolls' watches on it */
	uint64_t announced;		/* in which wave */
	uint64_t visited;		/* by which call of next_level() */
	struct epoll *next_in_level[2]; /* it may be in one level and in the next */
};

/* One side of a watch on an epoll. */
struct nesting {
	struct list link;
	struct epoll *leads_to;
};

struct watch {
	struct epoll *epoll;
	struct file *file;
	int fd;
	bool claimed; /* it or an earlier exclusive watch woke a task for the latest news */
	struct epoll_event event;
	struct hash_link link;
	struct list ready_link;
	struct waiter news, closing;
	struct nesting nesting[DIRECTIONS];
};

static const struct file_ops epoll_ops;
static size_t watch_count;

static struct epoll *epoll_of_file(const struct file *file)
{
	return file->ops == &epoll_ops ? file->private : NULL;
}

bool file_is_epoll(const struct file *file)
{
	return epoll_of_file(file);
}

static bool wake_collector(struct epoll *epoll)
{
	struct waiter *waiter = list_last(&epoll->collectors.waiters, struct waiter, link);

	if (waiter) {
		waiter_remove(waiter);
		task_wake(waiter->task);
	}
	return waiter;
}

/* One piece of news may reach an epoll by very many ways, but is passed on only once. */
static void announce(struct epoll *epoll)
{
	static uint64_t wave;
	static unsigned depth;

	if (!depth)
		wave++;
	if (epoll->announced == wave)
		return;
	epoll->announced = wave;
	depth++;
	waitq_notify(&epoll->changed, POLLIN);
	depth--;
}

/* True if that woke a task. */
static bool watch_suspect(struct watch *watch)
{
	if (list_empty(&watch->ready_link))
		list_append(&watch->epoll->ready, &watch->ready_link);
	announce(watch->epoll);
	return wake_collector(watch->epoll);
}

static void watch_hear(struct waiter *waiter, unsigned events)
{
	watch_suspect(container_of(waiter, struct watch, news));
}

/* A queue is told in order, so the exclusive watch before this one has just had its turn. */
static void watch_hear_exclusive(struct waiter *waiter, unsigned events)
{
	struct watch *watch = container_of(waiter, struct watch, news);
	const struct list *queue = &watch->file->ops->poll_queue(watch->file)->waiters;

	watch->claimed = false;
	for (struct list *link = waiter->link.prev; link != queue; link = link->prev) {
		struct waiter *earlier = container_of(link, struct waiter, link);

		if (earlier->wake == waiter->wake && (earlier->events & events)) {
			watch->claimed = container_of(earlier, struct watch, news)->claimed;
			break;
		}
	}
	/* Everyone hears of a hang-up. */
	if (!watch->claimed || (events & EPOLL_ALWAYS))
		watch->claimed = watch_suspect(watch);
}

static unsigned watch_poll(const struct watch *watch)
{
	return file_poll(watch->file) & watch->event.events & ~EPOLL_MODES;
}

static void watch_set(struct watch *watch, struct epoll_event event)
{
	watch->event = event;
	watch->news.events = poll_interest(event.events & ~EPOLL_MODES);
}

static void watch_arm(struct watch *watch, struct epoll_event event)
{
	event.events = (event.events | EPOLL_ALWAYS) & ~EPOLLWAKEUP;
	watch_set(watch, event);
	if (watch_poll(watch))
		watch_suspect(watch);
}

static void watch_free(struct watch *watch)
{
	hash_remove(&watch->epoll->watches, &watch->link);
	list_remove(&watch->ready_link);
	waiter_remove(&watch->news);
	waiter_remove(&watch->closing);
	if (epoll_of_file(watch->file)) {
		list_remove(&watch->nesting[INWARD].link);
		list_remove(&watch->nesting[OUTWARD].link);
	}
	watch_count--;
	free(watch);
}

static void watch_lose_file(struct waiter *waiter, unsigned events)
{
	watch_free(container_of(waiter, struct watch, closing));
}

static uint64_t watch_hash(const struct file *file, int fd)
{
	return hash_number((uintptr_t)file + fd);
}

static struct watch *watch_find(struct epoll *epoll, const struct file *file, int fd)
{
	hash_for_each_match(struct watch, watch, &epoll->watches, link, watch_hash(file, fd))
		if (watch->file == file && watch->fd == fd)
			return watch;
	return NULL;
}

/* Lists, once each, the epolls one step on from those in `level`, which is listed on `side`. */
static struct epoll *next_level(struct epoll *level, enum direction way, unsigned side)
{
	static uint64_t step;
	struct epoll *next = NULL;

	step++;
	for (; level; level = level->next_in_level[side]) {
		list_for_each(struct nesting, nesting, &level->nested[way], link) {
			struct epoll *found = nesting->leads_to;

			if (found->visited == step)
				continue;
			found->visited = step;
			found->next_in_level[!side] = next;
			next = found;
		}
	}
	return next;
}

/* How many epolls the longest chain from `start` has, or more than any may if it meets `avoid`. */
static unsigned chain_length(struct epoll *start, enum direction way, struct epoll *avoid)
{
	unsigned length = 0;

	start->next_in_level[0] = NULL;
	avoid->visited = 0;
	for (struct epoll *level = start; level; length++)
		level = next_level(level, way, length % 2);
	return avoid->visited ? EPOLL_CHAIN_MAX + 1 : length;
}

static void nest(struct epoll *from, struct nesting *nesting, enum direction way, struct epoll *to)
{
	nesting->leads_to = to;
	list_append(&from->nested[way], &nesting->link);
}

static struct watch *watch_allocate(void)
{
	if (watch_count >= EPOLL_WATCHES_MAX)
		return err_ptr(-ENOSPC);

	struct watch *watch = new_object(struct watch);

	watch_count += watch != NULL;
	return watch ?: err_ptr(-ENOMEM);
}

static struct watch *take_spare(struct epoll *epoll)
{
	struct watch *watch = list_first(&epoll->spares, struct watch, ready_link);

	list_remove(&watch->ready_link);
	epoll->spare_count--;
	return watch;
}

bool epoll_reserve(struct file *file, unsigned count)
{
	struct epoll *epoll = file->private;

	for (; epoll->spare_count < count; epoll->spare_count++) {
		struct watch *watch = watch_allocate();

		if (is_err(watch))
			return false;
		list_append(&epoll->spares, &watch->ready_link);
	}
	return true;
}

static int watch_add(struct epoll *epoll, struct file *file, int fd, struct epoll_event event)
{
	struct epoll *inner = epoll_of_file(file);

	if (inner && chain_length(inner, INWARD, epoll) + chain_length(epoll, OUTWARD, inner) >
			     EPOLL_CHAIN_MAX)
		return -ELOOP;

	struct watch *watch = epoll->spare_count ? take_spare(epoll) : watch_allocate();

	if (is_err(watch))
		return ptr_err(watch);
	watch->epoll = epoll;
	watch->file = file;
	watch->fd = fd;
	watch->news.wake = event.events & EPOLLEXCLUSIVE ? watch_hear_exclusive : watch_hear;
	watch->closing = (struct waiter){ .events = WAIT_ANY_EVENT, .wake = watch_lose_file };
	list_init(&watch->ready_link);
	list_init(&watch->news.link);
	hash_insert(&epoll->watches, &watch->link, watch_hash(file, fd));
	waitq_add(&file->closing, &watch->closing);
	if (file->ops->poll_queue)
		waitq_add(file->ops->poll_queue(file), &watch->news);
	if (inner) {
		nest(epoll, &watch->nesting[INWARD], INWARD, inner);
		nest(inner, &watch->nesting[OUTWARD], OUTWARD, epoll);
	}
	watch_arm(watch, event);
	epoll->changes++;
	return 0;
}

int epoll_control(struct file *file, int operation, struct file *target, int fd,
		  struct epoll_event event)
{
	struct epoll *epoll = epoll_of_file(file);

	if (!target->ops->poll)
		return -EPERM;
	if (!epoll || target == file)
		return -EINVAL;
	if ((event.events & EPOLLEXCLUSIVE) &&
	    (operation != EPOLL_CTL_ADD || epoll_of_file(target) ||
	     (event.events & ~EPOLL_EXCLUSIVE_ALLOWED)))
		return -EINVAL;

	struct watch *watch = watch_find(epoll, target, fd);

	if (operation == EPOLL_CTL_ADD)
		return watch ? -EEXIST : watch_add(epoll, target, fd, event);
	if (operation != EPOLL_CTL_MOD && operation != EPOLL_CTL_DEL)
		return -EINVAL;
	if (!watch)
		return -ENOENT;
	if (operation == EPOLL_CTL_DEL)
		watch_free(watch);
	else if (watch->event.events & EPOLLEXCLUSIVE)
		return -EINVAL;
	else
		watch_arm(watch, event);
	epoll->changes++;
	return 0;
}

bool epoll_is_private(const struct file *file)
{
	return file->ref.count == 1 && list_empty(&epoll_of_file(file)->changed.waiters);
}

uint64_t epoll_changes(const struct file *file)
{
	return epoll_of_file(file)->changes;
}

enum epoll_standing epoll_standing_of(struct file *file, const struct file *target, int fd)
{
	const struct watch *watch = watch_find(file->private, target, fd);

	if (epoll_of_file(target) || (watch && watch->event.events & EPOLLEXCLUSIVE))
		return EPOLL_SPECIAL;
	return watch ? EPOLL_WATCHED : EPOLL_UNWATCHED;
}

/* Fills `events` from the head of `suspects`, whose quiet watches it drops. Returns how many. */
static int find_ready(struct list *suspects, struct epoll_event *events, int capacity)
{
	int count = 0;

	list_for_each_safe(struct watch, watch, suspects, ready_link) {
		unsigned ready = watch_poll(watch);

		if (!ready) {
			list_remove(&watch->ready_link);
			continue;
		}
		events[count++] = (struct epoll_event){ ready, watch->event.data };
		if (count == capacity)
			break;
	}
	return count;
}

static void watch_reported(struct watch *watch, struct list *again)
{
	list_remove(&watch->ready_link);
	if (watch->event.events & EPOLLONESHOT)
		watch_set(watch, (struct epoll_event){ watch->event.events & EPOLL_MODES,
						       watch->event.data });
	else if (!(watch->event.events & EPOLLET))
		list_append(again, &watch->ready_link);
}

/* An event is used up only once the guest has it. */
static int report(struct task *task, struct epoll *epoll, guest_addr to, int capacity)
{
	struct epoll_event events[COLLECT_BATCH];
	int done = 0, error = 0;
	DEFINE_LIST(again);

	host_events_fetch();
	while (done < capacity && !error && !list_empty(&epoll->ready)) {
		int count = find_ready(&epoll->ready, events, min(capacity - done, COLLECT_BATCH));

		if (count)
			error = copy_to_guest(task, to + done * sizeof(*events), events,
					      count * sizeof(*events));
		for (; count && !error; count--, done++)
			watch_reported(container_of(epoll->ready.next, struct watch, ready_link),
				       &again);
	}
	host_events_expire();
	list_splice(&epoll->ready, &again);
	return done ?: error;
}

int epoll_collect(struct task *task, struct file *file, guest_addr to, int capacity,
		  nanoseconds deadline)
{
	struct epoll *epoll = epoll_of_file(file);
	int count, error = 0;

	if (!epoll)
		return -EINVAL;
	while (!(count = report(task, epoll, to, capacity)) && !error && deadline) {
		host_events_listen();
		error = waitq_wait(task, &epoll->collectors, deadline);
		host_events_stop_listening();
	}
	if (!list_empty(&epoll->ready))
		wake_collector(epoll);
	/* Linux never restarts this call. */
	return !count && error == -ERESTARTSYS ? -EINTR : count;
}

static unsigned epoll_poll(struct file *file)
{
	struct epoll *epoll = file->private;
	struct epoll_event event;

	return find_ready(&epoll->ready, &event, 1) ? POLLIN | POLLRDNORM : 0;
}

static struct waitq *epoll_poll_queue(struct file *file)
{
	return &((struct epoll *)file->private)->changed;
}

static void epoll_describe(struct file *file, struct text *text)
{
	struct epoll *epoll = file->private;

	hash_for_each(struct watch, watch, &epoll->watches, link)
		text_printf(text, "tfd: %8d events: %8x data: %16lx  pos:%ld ino:%lx sdev:%lx\n",
			    watch->fd, watch->event.events, watch->event.data.u64,
			    watch->file->position, watch->file->inode->attr.number,
			    watch->file->inode->attr.device);
}

static long epoll_ioctl(struct task *task, struct file *file, unsigned request, guest_addr argument)
{
	return -EINVAL;
}

static void epoll_release(struct file *file)
{
	struct epoll *epoll = file->private;

	hash_for_each(struct watch, watch, &epoll->watches, link)
		watch_free(watch);
	for (; epoll->spare_count; watch_count--)
		free(take_spare(epoll));
	hash_destroy(&epoll->watches);
	free(epoll);
}

static const struct file_ops epoll_ops = {
	.seek = file_seek_nowhere,
	.ioctl = epoll_ioctl,
	.describe = epoll_describe,
	.poll = epoll_poll,
	.poll_queue = epoll_poll_queue,
	.release = epoll_release,
};

struct file *epoll_new(void)
{
	struct epoll *epoll = new_object(struct epoll);

	if (!epoll)
		return err_ptr(-ENOMEM);
	list_init(&epoll->ready);
	list_init(&epoll->spares);
	waitq_init(&epoll->collectors);
	waitq_init(&epoll->changed);
	list_init(&epoll->nested[INWARD]);
	list_init(&epoll->nested[OUTWARD]);

	struct file *file = file_new_anonymous("[eventpoll]", &epoll_ops, epoll, O_RDWR);

	if (is_err(file))
		free(epoll);
	return file;
}
