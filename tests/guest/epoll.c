#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "tests/guest/streams.h"

static int control(int epoll, int operation, int fd, unsigned events)
{
	return epoll_ctl(epoll, operation, fd, &(struct epoll_event){ events, { .fd = fd } });
}

static int watching(int fd, unsigned events)
{
	int epoll = OK(epoll_create1(0));

	OK(control(epoll, EPOLL_CTL_ADD, fd, events));
	return epoll;
}

/* A zeroed event if there is none. */
static struct epoll_event next_event(int epoll, int timeout)
{
	struct epoll_event event = { 0 };

	OK(epoll_wait(epoll, &event, 1, timeout));
	return event;
}

TEST(level_triggered_watches_take_turns)
{
	int first = OK(eventfd(1, 0)), second = OK(eventfd(1, 0)), epoll = watching(first, EPOLLIN);

	OK(control(epoll, EPOLL_CTL_ADD, second, EPOLLIN));
	CHECK_EQ(next_event(epoll, 0).data.fd, first);
	CHECK_EQ(next_event(epoll, 0).data.fd, second);
	CHECK_EQ(next_event(epoll, 0).data.fd, first);
}

TEST(edge_triggered_watch_fires_once_per_write)
{
	struct pipe_ends ends = make_pipe(0);
	int epoll = watching(ends.reader, EPOLLIN | EPOLLET);

	for (int round = 0; round < 2; round++) {
		put_text(ends.writer, "ab");
		CHECK_EQ(next_event(epoll, 0).events, EPOLLIN);
		CHECK_STR(get_some(ends.reader, 1), round ? "b" : "a");
		CHECK_EQ(next_event(epoll, 0).events, 0);
	}
	OK(close(ends.writer));
	CHECK_EQ(next_event(epoll, 0).events, EPOLLIN | EPOLLHUP);
}

TEST(one_shot_watch_is_silent_until_changed)
{
	struct pipe_ends ends = make_pipe(0);
	int epoll = watching(ends.reader, EPOLLIN | EPOLLONESHOT);

	put_text(ends.writer, "x");
	CHECK_EQ(next_event(epoll, 0).events, EPOLLIN);
	OK(close(ends.writer));
	CHECK_EQ(next_event(epoll, 0).events, 0);
	OK(control(epoll, EPOLL_CTL_MOD, ends.reader, 0));
	CHECK_EQ(next_event(epoll, 0).events, EPOLLHUP);
}

TEST(watch_lasts_as_long_as_the_open_file)
{
	int fd = OK(eventfd(1, 0)), copy = OK(dup(fd)), epoll = watching(fd, EPOLLIN);

	OK(close(fd));
	CHECK_EQ(next_event(epoll, 0).data.fd, fd);
	OK(close(copy));
	CHECK_EQ(next_event(epoll, 0).events, 0);
}

TEST(epoll_reports_many_files_once_each)
{
	enum {
		COUNT = 100
	};
	struct epoll_event events[2 * COUNT];
	int epoll = OK(epoll_create(1));

	for (int index = 0; index < COUNT; index++)
		OK(control(epoll, EPOLL_CTL_ADD, OK(eventfd(index % 4, 0)), EPOLLIN));
	CHECK_EQ(epoll_wait(epoll, events, 2 * COUNT, 0), COUNT * 3 / 4);
}

TEST(epoll_keeps_an_event_that_it_cannot_store)
{
	int epoll = watching(OK(eventfd(1, 0)), EPOLLIN | EPOLLET);

	CHECK_ERRNO(syscall(SYS_epoll_wait, epoll, 8, 1, 0), EFAULT);
	CHECK_EQ(next_event(epoll, 0).events, EPOLLIN);
}

TEST(epoll_ctl_refuses_bad_requests)
{
	int fd = OK(eventfd(0, 0)), other = OK(eventfd(0, 0)), epoll = watching(fd, EPOLLIN);

	CHECK_ERRNO(control(epoll, EPOLL_CTL_ADD, fd, EPOLLIN), EEXIST);
	CHECK_ERRNO(control(epoll, EPOLL_CTL_DEL, other, 0), ENOENT);
	CHECK_ERRNO(control(epoll, EPOLL_CTL_ADD, epoll, EPOLLIN), EINVAL);
	CHECK_ERRNO(control(fd, EPOLL_CTL_ADD, other, EPOLLIN), EINVAL);
	CHECK_ERRNO(control(epoll, EPOLL_CTL_MOD, fd, EPOLLIN | EPOLLEXCLUSIVE), EINVAL);
	CHECK_ERRNO(control(epoll, EPOLL_CTL_ADD, create_file("file", ""), EPOLLIN), EPERM);
	CHECK_ERRNO(control(epoll, EPOLL_CTL_ADD, OK(open("/dev/null", 0)), EPOLLIN), EPERM);
	OK(control(epoll, EPOLL_CTL_DEL, fd, 0));
	CHECK_ERRNO(control(epoll, EPOLL_CTL_MOD, fd, EPOLLIN), ENOENT);
}

TEST(epolls_nest_five_deep_without_cycles)
{
	int fd = OK(eventfd(0, 0)), inner = watching(fd, EPOLLIN), outer = watching(inner, EPOLLIN);

	CHECK_ERRNO(control(inner, EPOLL_CTL_ADD, outer, EPOLLIN), ELOOP);
	for (int depth = 2; depth < 5; depth++)
		outer = watching(outer, EPOLLIN);
	CHECK_ERRNO(control(OK(epoll_create1(0)), EPOLL_CTL_ADD, outer, EPOLLIN), ELOOP);
	CHECK_EQ(events_now(outer), 0);
	ONCE_ASLEEP(OK(eventfd_write(fd, 1)));
	CHECK_EQ(next_event(outer, -1).events, EPOLLIN);
}

TEST(level_triggered_event_reaches_every_waiter)
{
	int fd = OK(eventfd(0, 0)), epoll = watching(fd, EPOLLIN);
	pid_t children[3];

	for (int index = 0; index < 3; index++) {
		children[index] = SPAWN(CHECK_EQ(next_event(epoll, -1).events, EPOLLIN));
		await_sleep(children[index]);
	}
	OK(eventfd_write(fd, 1));
	for (int index = 0; index < 3; index++)
		CHECK_EQ(reap(children[index]), 0);
}

TEST(exclusive_watches_stop_at_the_first_waiter)
{
	int fd = OK(eventfd(0, 0));
	int first = watching(fd, EPOLLIN | EPOLLEXCLUSIVE);
	int second = watching(fd, EPOLLIN | EPOLLEXCLUSIVE);

	pid_t writer = ONCE_ASLEEP(OK(eventfd_write(fd, 1)));

	CHECK_EQ(next_event(first, -1).events, EPOLLIN);
	CHECK_EQ(reap(writer), 0);
	CHECK_EQ(next_event(second, 0).events, 0);
}

TEST(epoll_wait_is_not_restarted)
{
	struct epoll_event event;
	int epoll = OK(epoll_create1(0));

	CHECK_EQ(syscall(SYS_epoll_pwait2, epoll, &event, 1, &(struct timespec){ 0, 1 }, 0, 0), 0);
	catch_signal(SIGUSR1, SA_RESTART);
	ONCE_ASLEEP(kill(getppid(), SIGUSR1));
	CHECK_ERRNO(epoll_wait(epoll, &event, 1, -1), EINTR);
}

/* As an event loop does, so that a stub takes the calls over. The file is left unwatched. */
static int well_used_epoll(int fd)
{
	int epoll = OK(epoll_create1(0));

	for (int i = 0; i < 200; i++) {
		OK(control(epoll, EPOLL_CTL_ADD, fd, EPOLLIN));
		OK(control(epoll, EPOLL_CTL_DEL, fd, 0));
	}
	return epoll;
}

TEST(a_run_of_changes_keeps_its_order_and_its_errors)
{
	int fd = OK(eventfd(1, 0)), epoll = well_used_epoll(fd);

	for (int length = 0; length < 20; length++) {
		CHECK_ERRNO(control(epoll, EPOLL_CTL_MOD, fd, EPOLLIN), ENOENT);
		CHECK_ERRNO(epoll_ctl(epoll, EPOLL_CTL_ADD, fd, (void *)8), EFAULT);
		OK(control(epoll, EPOLL_CTL_ADD, fd, EPOLLIN));
		for (int i = 1; i <= length; i++)
			OK(control(epoll, EPOLL_CTL_MOD, fd, i % 2 ? EPOLLOUT : EPOLLIN));
		CHECK_EQ(next_event(epoll, 0).events, length % 2 ? EPOLLOUT : EPOLLIN);
		CHECK_ERRNO(control(epoll, EPOLL_CTL_ADD, fd, EPOLLIN), EEXIST);
		CHECK_ERRNO(control(epoll, EPOLL_CTL_MOD, fd, EPOLLIN | EPOLLEXCLUSIVE), EINVAL);
		OK(control(epoll, EPOLL_CTL_DEL, fd, 0));
		CHECK_EQ(next_event(epoll, 0).events, 0);
	}
	OK(control(epoll, EPOLL_CTL_ADD, fd, EPOLLIN | EPOLLEXCLUSIVE));
	CHECK_ERRNO(control(epoll, EPOLL_CTL_MOD, fd, EPOLLIN), EINVAL);
}

TEST(a_run_of_changes_ends_with_either_descriptor)
{
	int fd = OK(eventfd(1, 0)), epoll = well_used_epoll(fd);

	OK(dup2(create_file("file", ""), fd));
	CHECK_ERRNO(control(epoll, EPOLL_CTL_ADD, fd, EPOLLIN), EPERM);

	fd = OK(eventfd(1, 0));
	epoll = well_used_epoll(fd);
	OK(control(epoll, EPOLL_CTL_ADD, fd, EPOLLIN));
	OK(dup2(OK(epoll_create1(0)), epoll));
	CHECK_ERRNO(control(epoll, EPOLL_CTL_DEL, fd, 0), ENOENT);

	epoll = well_used_epoll(fd);
	OK(dup2(fd, 100));
	OK(dup2(fd, 101));
	OK(control(epoll, EPOLL_CTL_ADD, 100, EPOLLIN));
	OK(syscall(SYS_close_range, 100, 101, 0));
	CHECK_ERRNO(control(epoll, EPOLL_CTL_DEL, 100, 0), EBADF);
}

/* Makes no syscall while it waits. */
static void add_and_await(int epoll, int fd, const volatile int *seen)
{
	OK(control(epoll, EPOLL_CTL_ADD, fd, EPOLLIN));
	while (!*seen)
		continue;
}

TEST(a_change_is_seen_at_once_by_whoever_else_has_the_epoll)
{
	int *seen = mmap(NULL, 2 * sizeof(int), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
			 -1, 0);
	int fd = OK(eventfd(1, 0)), epoll = well_used_epoll(fd);
	pid_t child = SPAWN(seen[0] = next_event(epoll, -1).events);

	add_and_await(epoll, fd, &seen[0]);
	CHECK_EQ(reap(child), 0);

	int outer = watching(epoll = well_used_epoll(fd), EPOLLIN);

	child = SPAWN(OK(close(epoll)); seen[1] = next_event(outer, -1).events);
	await_sleep(child);
	OK(control(epoll, EPOLL_CTL_ADD, fd, 0));
	OK(control(epoll, EPOLL_CTL_DEL, fd, 0));
	add_and_await(epoll, fd, &seen[1]);
	CHECK_EQ(reap(child), 0);
}

TEST(a_change_is_seen_by_whoever_takes_the_epoll)
{
	volatile int *steps = mmap(NULL, 2 * sizeof(int), PROT_READ | PROT_WRITE,
				   MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	int fd = OK(eventfd(1, 0));
	pid_t child = SPAWN(int epoll = well_used_epoll(fd);
			    OK(control(epoll, EPOLL_CTL_ADD, fd, EPOLLIN)); steps[0] = epoll;
			    while (!steps[1]) continue;
			    CHECK_ERRNO(control(epoll, EPOLL_CTL_DEL, fd, 0), ENOENT));

	while (!steps[0])
		usleep(1000);

	int taken =
		OK(syscall(SYS_pidfd_getfd, OK(syscall(SYS_pidfd_open, child, 0)), steps[0], 0));

	OK(control(taken, EPOLL_CTL_DEL, fd, 0));
	steps[1] = true;
	CHECK_EQ(reap(child), 0);
}
