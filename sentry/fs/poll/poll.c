#include "sentry/fs/poll/poll.h"

#include "sentry/fs/fd_table.h"
#include "sentry/fs/poll/epoll.h"
#include "sentry/fs/poll/host_events.h"
#include "sentry/signal/signal.h"

static bool has_epoll(const struct task *task, const struct poll_entry *entries, size_t count)
{
	for (size_t index = 0; index < count; index++) {
		const struct file *file = fd_peek(task->files, entries[index].fd);

		if (file && file_is_epoll(file))
			return true;
	}
	return false;
}

/* Descriptors are looked up on every pass: another thread may have closed one meanwhile. */
static int scan(const struct task *task, struct poll_entry *entries, size_t count)
{
	int ready = 0;

	/*
	 * A socket asks the host about itself, but an epoll goes by what it has heard. News comes
	 * only once, so fetching it midway could lose that of an entry which was passed.
	 */
	if (has_epoll(task, entries, count)) {
		host_events_fetch();
		host_events_expire();
	}
	for (struct poll_entry *entry = entries; entry < entries + count; entry++) {
		if (entry->fd < 0)
			continue;

		scoped_file struct file *file = fd_get(task->files, entry->fd);

		entry->ready = file ? file_poll(file) & entry->wanted : POLLNVAL;
		ready += entry->ready != 0;
	}
	return ready;
}

static void start_listening(struct task *task, struct poll_entry *entry)
{
	waiter_init(&entry->waiter, task, poll_interest(entry->wanted));
	entry->file = fd_get(task->files, entry->fd);
	if (entry->file && entry->file->ops->poll_queue)
		waitq_add(entry->file->ops->poll_queue(entry->file), &entry->waiter);
}

static void stop_listening(struct poll_entry *entry)
{
	waiter_remove(&entry->waiter);
	file_put(entry->file);
}

int poll_await(struct task *task, struct poll_entry *entries, size_t count, nanoseconds deadline)
{
	int ready = scan(task, entries, count), error = 0;

	if (ready)
		return ready;
	if (!deadline)
		return signal_pending(task) ? -ERESTARTNOHAND : 0;
	for (size_t index = 0; index < count; index++)
		start_listening(task, &entries[index]);
	host_events_listen();
	while (!ready && !error) {
		error = task_sleep(task, deadline);
		/* Had anything changed, the sleep would not have run to its deadline. */
		if (error != -ETIMEDOUT)
			ready = scan(task, entries, count);
	}
	host_events_stop_listening();
	for (size_t index = 0; index < count; index++)
		stop_listening(&entries[index]);
	return ready || error == -ETIMEDOUT ? ready : -ERESTARTNOHAND;
}
