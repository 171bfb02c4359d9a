#include <sys/eventfd.h>
#include <sys/select.h>
#include <sys/wait.h>

#include "tests/guest/streams.h"

enum {
	CLOSED_FD = 40
};

TEST(poll_reports_each_entry)
{
	struct pipe_ends ends = make_pipe(0);
	struct pollfd entries[] = { { ends.reader, POLLIN, -1 },
				    { ends.writer, POLLIN | POLLWRNORM },
				    { -1, POLLIN, -1 },
				    { CLOSED_FD },
				    { create_file("file", ""), POLLIN | POLLPRI } };
	const short expected[] = { 0, POLLWRNORM, 0, POLLNVAL, POLLIN };

	CHECK_EQ(poll(entries, 5, -1), 3);
	for (int index = 0; index < 5; index++)
		CHECK_EQ(entries[index].revents, expected[index]);
	CHECK_EQ(poll(entries, 1, 1), 0);
	CHECK_ERRNO(syscall(SYS_poll, entries, -1, 0), EINVAL);
	CHECK_ERRNO(syscall(SYS_poll, 8, 1, 0), EFAULT);
}

TEST(poll_is_not_restarted_after_a_handler)
{
	catch_signal(SIGUSR1, SA_RESTART);
	ONCE_ASLEEP(kill(getppid(), SIGUSR1));
	CHECK_ERRNO(poll(NULL, 0, -1), EINTR);
}

TEST(poll_carries_on_after_a_stop)
{
	struct pipe_ends ends = make_pipe(0);
	pid_t child = SPAWN(CHECK_EQ(poll(&(struct pollfd){ ends.reader, POLLRDNORM }, 1, -1), 1));

	await_sleep(child);
	OK(kill(child, SIGSTOP));
	OK(waitpid(child, NULL, WUNTRACED));
	OK(kill(child, SIGCONT));
	await_sleep(child);
	put_text(ends.writer, "x");
	CHECK_EQ(reap(child), 0);
}

TEST(ppoll_and_pselect_unblock_only_while_they_wait)
{
	sigset_t blocked, none;

	sigemptyset(&none);
	sigemptyset(&blocked);
	sigaddset(&blocked, SIGUSR1);
	catch_signal(SIGUSR1, 0);
	OK(sigprocmask(SIG_BLOCK, &blocked, NULL));
	raise(SIGUSR1);
	CHECK_ERRNO(ppoll(NULL, 0, NULL, &none), EINTR);
	raise(SIGUSR1);
	CHECK_ERRNO(pselect(0, NULL, NULL, NULL, NULL, &none), EINTR);
	OK(sigprocmask(SIG_BLOCK, NULL, &blocked));
	CHECK(sigismember(&blocked, SIGUSR1));
	CHECK_ERRNO(ppoll(NULL, 0, &(struct timespec){ 0, -1 }, NULL), EINVAL);
}

TEST(select_counts_and_keeps_only_ready_bits)
{
	struct pipe_ends ends = make_pipe(0);
	int file = OK(dup2(create_file("file", ""), 130));
	fd_set readers, writers;

	FD_ZERO(&readers);
	FD_SET(ends.reader, &readers);
	FD_SET(file, &readers);
	FD_SET(file + 1, &readers);
	writers = readers;
	FD_SET(ends.writer, &writers);
	CHECK_EQ(select(file + 1, &readers, &writers, NULL, NULL), 3);
	CHECK(!FD_ISSET(ends.reader, &readers) && FD_ISSET(file, &readers));
	CHECK(FD_ISSET(ends.writer, &writers) && !FD_ISSET(file + 1, &writers));
	FD_SET(CLOSED_FD, &readers);
	CHECK_ERRNO(select(file + 1, &readers, NULL, NULL, NULL), EBADF);
	CHECK_ERRNO(select(-1, NULL, NULL, NULL, NULL), EINVAL);
}

TEST(select_stores_the_time_left)
{
	struct pipe_ends ends = make_pipe(0);
	struct timeval timeout = { 0, 1000 };
	fd_set readers;

	FD_ZERO(&readers);
	FD_SET(ends.reader, &readers);
	CHECK_EQ(select(ends.reader + 1, &readers, NULL, NULL, &timeout), 0);
	CHECK(!FD_ISSET(ends.reader, &readers) && !timeout.tv_usec);
	FD_SET(ends.reader, &readers);
	timeout.tv_sec = 1000;
	ONCE_ASLEEP(put_text(ends.writer, "x"));
	CHECK_EQ(select(ends.reader + 1, &readers, NULL, NULL, &timeout), 1);
	CHECK(timeout.tv_sec > 0 && timeout.tv_sec < 1000);
}

TEST(eventfd_adds_up_to_its_ceiling)
{
	int fd = OK(eventfd(2, EFD_NONBLOCK));
	eventfd_t value;

	OK(eventfd_write(fd, UINT64_MAX - 3));
	CHECK_EQ(events_now(fd), POLLIN);
	CHECK_ERRNO(eventfd_write(fd, 1), EAGAIN);
	CHECK_ERRNO(eventfd_write(fd, UINT64_MAX), EINVAL);
	CHECK_ERRNO(read(fd, &value, 4), EINVAL);
	OK(eventfd_read(fd, &value));
	CHECK(value == UINT64_MAX - 1);
	CHECK_ERRNO(eventfd_read(fd, &value), EAGAIN);
}

TEST(eventfd_semaphore_waits_and_takes_one)
{
	int fd = OK(eventfd(0, EFD_SEMAPHORE));
	eventfd_t value;

	ONCE_ASLEEP(OK(eventfd_write(fd, 2)));
	OK(eventfd_read(fd, &value));
	CHECK_EQ(value, 1);
	CHECK_EQ(events_now(fd), POLLIN | POLLOUT);
}
