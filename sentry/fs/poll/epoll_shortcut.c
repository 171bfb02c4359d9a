#include "sentry/fs/poll/epoll_shortcut.h"

#include "sentry/fs/fd_table.h"
#include "sentry/fs/poll/epoll.h"
#include "sentry/task/task.h"

static void assign_bit(uint64_t *bits, unsigned index, bool value)
{
	bits[index / 64] = (bits[index / 64] & ~BIT(index % 64)) | (uint64_t)value << index % 64;
}

static void forget_all(struct epoll_backlog *backlog)
{
	for (size_t i = 0; i < ARRAY_SIZE(backlog->known); i++)
		WRITE_ONCE(backlog->known[i], 0);
}

/* NULL unless that is an epoll. */
static struct file *epoll_at(const struct task *task, int fd)
{
	struct file *file = fd_peek(task->files, fd);

	return file && file_is_epoll(file) ? file : NULL;
}

/* A guest can write the backlog itself, which must not get it round a filter or a tracer. */
static bool is_allowed(const struct task *task)
{
	return task->shortcuts & SHORTCUT_EPOLL && task->files->ref.count == 1;
}

void epoll_shortcut_learn(struct task *task, int epoll_fd, int fd)
{
	struct epoll_shortcut *shortcut = &task->epoll_shortcut;
	struct epoll_backlog *backlog = platform_epoll_backlog(task->thread);
	struct file *epoll = epoll_at(task, epoll_fd);

	if (!backlog || !is_allowed(task))
		return;
	if (!shortcut->open || shortcut->epoll_fd != epoll_fd) {
		forget_all(backlog);
		*shortcut =
			(struct epoll_shortcut){ true, epoll_fd, .changes = epoll_changes(epoll),
						 .removals = task->files->removals };
	} else {
		shortcut->changes++;
	}
	if (fd >= EPOLL_BACKLOG_FDS)
		return;

	enum epoll_standing standing = epoll_standing_of(epoll, fd_peek(task->files, fd), fd);

	backlog->epoll_fd = epoll_fd;
	assign_bit(backlog->known, fd, standing != EPOLL_SPECIAL);
	assign_bit(backlog->watched, fd, standing == EPOLL_WATCHED);
}

/* False if more was closed than can be told apart, or the epoll itself. */
static bool follow_removals(struct task *task, struct epoll_backlog *backlog)
{
	struct epoll_shortcut *shortcut = &task->epoll_shortcut;
	const struct fd_table *files = task->files;

	if (files->removals == shortcut->removals)
		return true;
	if (files->last_removed < EPOLL_BACKLOG_FDS)
		assign_bit(backlog->known, files->last_removed, false);
	return files->removals == ++shortcut->removals && files->last_removed != shortcut->epoll_fd;
}

void epoll_shortcut_review(struct task *task)
{
	struct epoll_shortcut *shortcut = &task->epoll_shortcut;
	struct epoll_backlog *backlog = platform_epoll_backlog(task->thread);
	struct file *epoll = epoll_at(task, shortcut->epoll_fd);

	shortcut->open = epoll && is_allowed(task) && follow_removals(task, backlog) &&
			 epoll_is_private(epoll) && epoll_changes(epoll) == shortcut->changes &&
			 epoll_reserve(epoll, EPOLL_BACKLOG_CHANGES);
	if (!shortcut->open)
		forget_all(backlog);
}

/* Each change is checked as any other would be. Only a stub that lies can make one fail. */
static void apply(struct task *task, const struct epoll_backlog *backlog)
{
	struct epoll_shortcut *shortcut = &task->epoll_shortcut;
	struct file *epoll = epoll_at(task, shortcut->epoll_fd);
	unsigned count = min_t(unsigned, __atomic_load_n(&backlog->count, __ATOMIC_ACQUIRE),
			       EPOLL_BACKLOG_CHANGES);

	while (epoll && shortcut->applied < count) {
		struct epoll_change change = backlog->changes[shortcut->applied++];

		compiler_barrier();

		struct file *target = fd_peek(task->files, change.fd);

		if (target &&
		    !epoll_control(epoll, change.operation, target, change.fd, change.event))
			shortcut->changes++;
	}
}

void epoll_shortcut_settle(struct task *task)
{
	struct epoll_backlog *backlog = platform_epoll_backlog(task->thread);

	apply(task, backlog);
	if (task->epoll_shortcut.applied)
		backlog->count = task->epoll_shortcut.applied = 0;
}

void epoll_shortcut_revoke(struct task *task)
{
	if (!task->epoll_shortcut.open || !task->thread || !task->files)
		return;

	struct epoll_backlog *backlog = platform_epoll_backlog(task->thread);

	forget_all(backlog);
	apply(task, backlog);
}
