#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "tests/guest/streams.h"

enum {
	PAGE = 4096,
	CAPACITY = 16 * PAGE
};

static char bulk[4 * CAPACITY];

TEST(read_after_last_writer_closes_returns_zero)
{
	struct pipe_ends ends = make_pipe(0);

	put_text(ends.writer, "last");
	OK(close(ends.writer));
	CHECK_EQ(events_now(ends.reader), POLLIN | POLLHUP);
	CHECK_STR(get_text(ends.reader), "last");
	CHECK_STR(get_text(ends.reader), "");
}

TEST(write_without_reader_raises_sigpipe)
{
	struct pipe_ends ends = make_pipe(0);

	OK(close(ends.reader));
	CHECK_EQ(events_now(ends.writer), POLLOUT | POLLERR);
	CHECK_EQ(write(ends.writer, "", 0), 0);
	CHECK_EQ(reap(SPAWN(signal(SIGPIPE, SIG_DFL); put_text(ends.writer, "x"))), -SIGPIPE);
	signal(SIGPIPE, SIG_IGN);
	CHECK_ERRNO(write(ends.writer, "x", 1), EPIPE);
}

TEST(pipe_has_room_again_only_when_a_page_is_empty)
{
	struct pipe_ends ends = make_pipe(O_NONBLOCK);

	CHECK_ERRNO(read(ends.reader, bulk, 1), EAGAIN);
	CHECK_EQ(write(ends.writer, bulk, sizeof(bulk)), CAPACITY);
	CHECK_EQ(read(ends.reader, bulk, PAGE - 1), PAGE - 1);
	CHECK_EQ(events_now(ends.writer), 0);
	CHECK_ERRNO(write(ends.writer, bulk, 1), EAGAIN);
	CHECK_EQ(read(ends.reader, bulk, 1), 1);
	CHECK_EQ(events_now(ends.writer), POLLOUT);
}

TEST(small_pipe_write_is_all_or_nothing)
{
	struct pipe_ends ends = make_pipe(O_NONBLOCK);

	CHECK_EQ(write(ends.writer, bulk, CAPACITY - 10), CAPACITY - 10);
	CHECK_ERRNO(write(ends.writer, bulk, 11), EAGAIN);
	CHECK_EQ(write(ends.writer, bulk, 10), 10);
	CHECK_EQ(bytes_queued(ends.reader), CAPACITY);
}

TEST(large_pipe_write_arrives_whole_and_in_order)
{
	struct pipe_ends ends = make_pipe(0);
	unsigned char piece[5000];

	for (size_t index = 0; index < sizeof(bulk); index++)
		bulk[index] = index % 251;

	pid_t writer = SPAWN(CHECK_EQ(write(ends.writer, bulk, sizeof(bulk)), sizeof(bulk)));

	for (size_t done = 0; done < sizeof(bulk);) {
		ssize_t count = OK(read(ends.reader, piece, sizeof(piece)));

		CHECK(memcmp(piece, bulk + done, count) == 0);
		done += count;
	}
	CHECK_EQ(reap(writer), 0);
}

TEST(interrupted_pipe_write_is_short)
{
	struct pipe_ends ends = make_pipe(0);

	catch_signal(SIGUSR1, SA_RESTART);
	ONCE_ASLEEP(kill(getppid(), SIGUSR1));
	CHECK_EQ(write(ends.writer, bulk, sizeof(bulk)), CAPACITY);
}

TEST(pipe_fault_loses_no_bytes)
{
	struct pipe_ends ends = make_pipe(0);
	char *hole = OK(mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));

	CHECK_ERRNO(write(ends.writer, hole, 3), EFAULT);
	put_text(ends.writer, "kept");
	CHECK_ERRNO(read(ends.reader, hole, 3), EFAULT);
	CHECK_STR(get_text(ends.reader), "kept");
}

TEST(pipe_packets_are_read_one_at_a_time)
{
	struct pipe_ends ends = make_pipe(O_DIRECT);

	put_text(ends.writer, "first");
	put_text(ends.writer, "second");
	put_text(ends.writer, "third");
	CHECK_STR(get_text(ends.reader), "first");
	CHECK_STR(get_some(ends.reader, 3), "sec");
	CHECK_STR(get_text(ends.reader), "third");
}

TEST(pipe_size_is_rounded_and_bounded)
{
	struct pipe_ends ends = make_pipe(0);

	CHECK_EQ(fcntl(ends.reader, F_GETPIPE_SZ), CAPACITY);
	CHECK_EQ(fcntl(ends.writer, F_SETPIPE_SZ, 2 * PAGE + 1), 4 * PAGE);
	CHECK_EQ(write(ends.writer, bulk, PAGE + 1), PAGE + 1);
	CHECK_ERRNO(fcntl(ends.writer, F_SETPIPE_SZ, 0), EBUSY);
	CHECK_ERRNO(fcntl(ends.writer, F_SETPIPE_SZ, 1 << 30), EPERM);
	CHECK_ERRNO(fcntl(ends.writer, F_SETPIPE_SZ, -1), EINVAL);
	CHECK_ERRNO(fcntl(create_file("file", ""), F_GETPIPE_SZ), EBADF);
}

TEST(failed_pipe_call_leaves_no_descriptor)
{
	int next = OK(dup(0)), fds[2];

	OK(close(next));
	CHECK_ERRNO(syscall(SYS_pipe2, 8, 0), EFAULT);
	CHECK_ERRNO(pipe2(fds, O_APPEND), EINVAL);
	OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ next + 1, next + 1 }));
	CHECK_ERRNO(pipe(fds), EMFILE);
	CHECK_EQ(dup(0), next);
}

TEST(pipe_reopens_through_proc_without_waiting)
{
	struct pipe_ends ends = make_pipe(0);
	char path[32];

	put_text(ends.writer, "again");
	OK(close(ends.writer));
	snprintf(path, sizeof(path), "/dev/fd/%d", ends.reader);

	int reader = OK(open(path, O_RDONLY));

	CHECK_STR(get_text(reader), "again");
	CHECK_EQ(events_now(reader), POLLHUP);
}

TEST(fifo_open_waits_for_the_other_end)
{
	OK(mkfifo("fifo", 0600));
	CHECK_ERRNO(open("fifo", O_WRONLY | O_NONBLOCK), ENXIO);
	ONCE_ASLEEP(put_text(OK(open("fifo", O_WRONLY)), "hello"));
	CHECK_STR(get_text(OK(open("fifo", O_RDONLY))), "hello");
}

TEST(fifo_hangs_up_only_after_a_writer_has_left)
{
	OK(mkfifo("/tmp/hang-up", 0600));

	int reader = OK(open("/tmp/hang-up", O_RDONLY | O_NONBLOCK));

	CHECK_EQ(events_now(reader), 0);
	OK(close(OK(open("/tmp/hang-up", O_WRONLY))));
	CHECK_EQ(events_now(reader), POLLHUP);
	CHECK_EQ(events_now(OK(open("/tmp/hang-up", O_RDONLY | O_NONBLOCK))), 0);
	OK(unlink("/tmp/hang-up"));
}

TEST(interrupted_fifo_open_leaves_no_reader)
{
	OK(mkfifo("fifo", 0600));
	catch_signal(SIGUSR1, 0);
	ONCE_ASLEEP(kill(getppid(), SIGUSR1));
	CHECK_ERRNO(open("fifo", O_RDONLY), EINTR);
	CHECK_ERRNO(open("fifo", O_WRONLY | O_NONBLOCK), ENXIO);
}

TEST(pipe_end_takes_no_edge_from_its_own_writes)
{
	struct pipe_ends ends = make_pipe(0);
	struct epoll_event event = { EPOLLIN | EPOLLOUT | EPOLLET };
	int epoll = OK(epoll_create1(0));

	OK(epoll_ctl(epoll, EPOLL_CTL_ADD, ends.writer, &event));
	CHECK_EQ(epoll_wait(epoll, &event, 1, 0), 1);
	put_text(ends.writer, "a");
	CHECK_EQ(epoll_wait(epoll, &event, 1, 0), 0);
	close(ends.reader);
	CHECK_EQ(epoll_wait(epoll, &event, 1, 0), 1);
	CHECK(event.events & EPOLLERR);
}

TEST(tmpfs_fifo_open_waits_for_the_other_end)
{
	char name[] = "/tmp/fifo-XXXXXX";

	CHECK(mkdtemp(name));
	OK(chdir(name));
	OK(mkfifo("fifo", 0600));

	pid_t writer = ONCE_ASLEEP(put_text(OK(open("fifo", O_WRONLY)), "late"));

	CHECK_STR(get_text(OK(open("fifo", O_RDONLY))), "late");
	CHECK_EQ(reap(writer), 0);
}
