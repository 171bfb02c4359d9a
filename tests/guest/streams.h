/* Helpers for the tests of pipes, polling and terminals. */
#pragma once

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>

#include "tests/guest/harness.h"

struct pipe_ends {
	int reader, writer;
};

static inline struct pipe_ends make_pipe(int flags)
{
	int fds[2];

	OK(pipe2(fds, flags));
	return (struct pipe_ends){ fds[0], fds[1] };
}

static inline void put_text(int fd, const char *text)
{
	CHECK_EQ(write(fd, text, strlen(text)), strlen(text));
}

/* The result of one read of up to `size` bytes, in a buffer that the next call reuses. */
static inline const char *get_some(int fd, size_t size)
{
	static char text[8192];

	CHECK(size < sizeof(text));
	text[OK(read(fd, text, size))] = '\0';
	return text;
}

static inline const char *get_text(int fd)
{
	return get_some(fd, 8191);
}

static inline int events_now(int fd)
{
	struct pollfd entry = { fd, POLLIN | POLLOUT | POLLPRI };

	OK(poll(&entry, 1, 0));
	return entry.revents;
}

static inline void await_readable(int fd)
{
	CHECK_EQ(poll(&(struct pollfd){ fd, POLLIN }, 1, -1), 1);
}

static inline int bytes_queued(int fd)
{
	int count;

	OK(ioctl(fd, FIONREAD, &count));
	return count;
}

static inline void do_nothing(int signal)
{
}

static inline void catch_signal(int signal, int flags)
{
	OK(sigaction(signal, &(struct sigaction){ .sa_handler = do_nothing, .sa_flags = flags },
		     NULL));
}

/* Runs the statements in a child once the calling process is asleep. Gives the child's pid. */
#define ONCE_ASLEEP(...) SPAWN(await_sleep(getppid()); __VA_ARGS__)
