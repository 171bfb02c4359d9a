/* poll() and the news of host sockets, which may come at any moment of a scan. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <sys/eventfd.h>

#include "base/poller.h"
#include "sentry/fs/fd_table.h"
#include "sentry/fs/poll/epoll.h"
#include "sentry/fs/poll/host_events.h"
#include "sentry/fs/poll/poll.h"
#include "sentry/task/task.h"

static unsigned announcements;

/* The link wants a table of syscalls, though no task runs here. */
static const void *const no_syscalls __attribute__((used, section("syscall_entries")));

static void count_announcement(struct host_source *source, unsigned events)
{
	announcements++;
}

static struct host_source source = { .announce = count_announcement };

static unsigned be_ready_just_too_late(struct file *file)
{
	assert_int_equal(eventfd_write(source.fd, 1), 0);
	return 0;
}

/* The host tells it only once, so the sleep that follows the scan would never end. */
static void scan_keeps_news_of_a_file_that_it_has_passed(void **state)
{
	static const struct file_ops late_ops = { .poll = be_ready_just_too_late };
	struct task task = { .files = fd_table_new() };
	struct poll_entry entries[] = { { 0, POLLIN }, { 1, POLLIN } };
	scoped_file struct file *late = file_new_anonymous("[late]", &late_ops, NULL, O_RDWR);
	scoped_file struct file *epoll = epoll_new();

	source.fd = eventfd(0, 0);
	assert_int_equal(poller_init() ?: host_events_init(), 0);
	assert_int_equal(host_events_add(&source, EPOLLIN), 0);
	assert_int_equal(fd_replace(task.files, 0, late, false), 0);
	assert_int_equal(fd_replace(task.files, 1, epoll, false), 1);

	assert_int_equal(poll_await(&task, entries, ARRAY_SIZE(entries), 0), 0);
	assert_int_equal(announcements, 0);
	host_events_fetch();
	assert_int_equal(announcements, 1);
	fd_table_put(task.files);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(scan_keeps_news_of_a_file_that_it_has_passed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
