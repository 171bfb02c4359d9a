/* Record locks, flock() and leases. */
#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>

#include "tests/guest/files.h"

static int lock(int fd, int command, short type, off_t start, off_t length)
{
	return fcntl(fd, command,
		     &(struct flock){ .l_type = type, .l_start = start, .l_len = length });
}

/* The first lock that stands in the way of another owner's write lock from `start` on. */
static struct flock obstacle(int other, off_t start)
{
	struct flock found = { .l_type = F_WRLCK, .l_start = start };

	OK(fcntl(other, F_OFD_GETLK, &found));
	return found;
}

#define CHECK_OBSTACLE(other, from, type, start, length)    \
	do {                                                \
		struct flock found = obstacle(other, from); \
		CHECK_EQ(found.l_type, type);               \
		CHECK_EQ(found.l_start, start);             \
		CHECK_EQ(found.l_len, length);              \
	} while (0)

FILE_TEST(records_merge_and_split)
{
	int fd = create_file("file", ""), other = OK(open("file", O_RDWR));

	OK(lock(fd, F_SETLK, F_WRLCK, 0, 10));
	OK(lock(fd, F_SETLK, F_WRLCK, 20, -10));
	CHECK_OBSTACLE(other, 0, F_WRLCK, 0, 20);
	CHECK_EQ(obstacle(other, 0).l_pid, getpid());
	OK(lock(fd, F_SETLK, F_RDLCK, 5, 5));
	CHECK_OBSTACLE(other, 0, F_WRLCK, 0, 5);
	CHECK_OBSTACLE(other, 5, F_RDLCK, 5, 5);
	CHECK_OBSTACLE(other, 10, F_WRLCK, 10, 10);
	OK(lock(other, F_OFD_SETLK, F_RDLCK, 5, 5));
	CHECK_ERRNO(lock(other, F_OFD_SETLK, F_RDLCK, 5, 6), EAGAIN);
	OK(lock(fd, F_SETLK, F_UNLCK, 0, 15));
	CHECK_OBSTACLE(other, 0, F_WRLCK, 15, 5);
}

FILE_TEST(any_close_drops_posix_locks_but_not_ofd_locks)
{
	int fd = create_file("file", ""), other = OK(open("file", O_RDWR));

	OK(lock(fd, F_SETLK, F_WRLCK, 0, 1));
	OK(lock(fd, F_OFD_SETLK, F_WRLCK, 1, 0));
	OK(close(OK(open("file", O_RDONLY))));
	CHECK_OBSTACLE(other, 0, F_WRLCK, 1, 0);
	CHECK_EQ(obstacle(other, 0).l_pid, -1);
	OK(close(fd));
	CHECK_EQ(obstacle(other, 0).l_type, F_UNLCK);
}

FILE_TEST(read_locks_survive_a_later_writable_descriptor)
{
	OK(close(create_file("file", "")));

	int reader = OK(open("file", O_RDONLY));

	OK(lock(reader, F_OFD_SETLK, F_RDLCK, 0, 1));

	int writer = OK(open("file", O_WRONLY));

	OK(lock(writer, F_OFD_SETLK, F_WRLCK, 1, 1));
	CHECK_ERRNO(lock(writer, F_OFD_SETLK, F_WRLCK, 0, 1), EAGAIN);
	OK(close(reader));
	OK(lock(writer, F_OFD_SETLK, F_WRLCK, 0, 1));
}

FILE_TEST(bad_lock_requests_are_refused)
{
	create_file("file", "");

	int fd = OK(open("file", O_RDONLY));

	CHECK_ERRNO(lock(fd, F_SETLK, F_WRLCK, 0, 0), EBADF);
	CHECK_ERRNO(lock(fd, F_SETLK, F_RDLCK, -1, 0), EINVAL);
	CHECK_ERRNO(lock(fd, F_SETLK, F_RDLCK, 2, LONG_MAX), EOVERFLOW);
	CHECK_ERRNO(lock(fd, F_GETLK, F_UNLCK, 0, 0), EINVAL);
	CHECK_ERRNO(flock(fd, LOCK_SH | LOCK_EX), EINVAL);
}

FILE_TEST(circular_wait_is_refused_and_the_other_waiter_goes_on)
{
	int fd = create_file("file", ""), ready[2];
	char byte;

	OK(pipe(ready));
	OK(lock(fd, F_SETLK, F_WRLCK, 0, 1));

	pid_t child = SPAWN({
		OK(lock(fd, F_SETLK, F_WRLCK, 1, 1));
		OK(write(ready[1], "", 1));
		OK(lock(fd, F_SETLKW, F_WRLCK, 0, 1));
	});

	OK(read(ready[0], &byte, 1));
	await_sleep(child);
	CHECK_ERRNO(lock(fd, F_SETLKW, F_WRLCK, 1, 1), EDEADLK);
	OK(lock(fd, F_SETLK, F_UNLCK, 0, 0));
	CHECK_EQ(reap(child), 0);
}

FILE_TEST(flock_belongs_to_the_open_file)
{
	int fd = create_file("file", ""), other = OK(open("file", O_RDONLY));

	OK(flock(fd, LOCK_SH));
	OK(flock(other, LOCK_SH));
	OK(flock(other, LOCK_UN));
	OK(flock(fd, LOCK_EX | LOCK_NB));
	OK(lock(other, F_SETLK, F_RDLCK, 0, 0));

	int copy = OK(dup(fd));

	OK(close(fd));
	CHECK_ERRNO(flock(other, LOCK_SH | LOCK_NB), EWOULDBLOCK);

	pid_t child = SPAWN(OK(flock(other, LOCK_EX)));

	await_sleep(child);
	OK(flock(copy, LOCK_UN));
	CHECK_EQ(reap(child), 0);
}

FILE_TEST(lease_holds_back_a_writer_until_it_is_given_up)
{
	int writer = create_file("file", ""), fd = OK(open("file", O_RDONLY));
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGIO);
	OK(sigprocmask(SIG_BLOCK, &set, NULL));
	CHECK_ERRNO(fcntl(fd, F_SETLEASE, F_RDLCK), EAGAIN);
	OK(close(writer));
	OK(fcntl(fd, F_SETLEASE, F_RDLCK));
	OK(open("file", O_RDONLY));
	CHECK_EQ(fcntl(fd, F_GETLEASE), F_RDLCK);

	pid_t child = SPAWN(OK(open("file", O_WRONLY)));

	CHECK_EQ(sigwaitinfo(&set, NULL), SIGIO);
	CHECK_EQ(fcntl(fd, F_GETLEASE), F_UNLCK);
	CHECK_ERRNO(open("file", O_WRONLY | O_NONBLOCK), EWOULDBLOCK);
	OK(fcntl(fd, F_SETLEASE, F_UNLCK));
	CHECK_EQ(reap(child), 0);
}
