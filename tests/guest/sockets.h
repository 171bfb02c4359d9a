/* What the socket tests share. */
#pragma once

#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "tests/guest/harness.h"

#define NOBODY 65534
#define ALL_EVENTS (POLLIN | POLLOUT | POLLPRI | POLLRDHUP)

struct address {
	socklen_t length;
	union {
		struct sockaddr any;
		struct sockaddr_un un;
		struct sockaddr_in in;
		struct sockaddr_in6 in6;
	};
};

struct pair {
	int near, far;
};

static inline struct address ip_address(const char *text, int port)
{
	struct address v4 = { sizeof(v4.in), .in = { AF_INET, htons(port) } };
	struct address v6 = { sizeof(v6.in6), .in6 = { AF_INET6, htons(port) } };

	if (inet_pton(AF_INET, text, &v4.in.sin_addr))
		return v4;
	CHECK(inet_pton(AF_INET6, text, &v6.in6.sin6_addr));
	return v6;
}

/* A leading @ makes it abstract. */
static inline struct address unix_address(const char *name)
{
	struct address address = { sizeof(sa_family_t) + strlen(name), .un = { AF_UNIX } };

	memcpy(address.un.sun_path, name, strlen(name));
	if (name[0] == '@')
		address.un.sun_path[0] = '\0';
	return address;
}

static inline struct address name_of(int fd)
{
	struct address address = { sizeof(address.un) };

	OK(getsockname(fd, &address.any, &address.length));
	return address;
}

static inline int port_of(int fd)
{
	return ntohs(name_of(fd).in.sin_port);
}

static inline int bind_to(int fd, struct address address)
{
	return bind(fd, &address.any, address.length);
}

static inline int connect_to(int fd, struct address address)
{
	return connect(fd, &address.any, address.length);
}

static inline ssize_t send_to(int fd, const char *text, struct address address)
{
	return sendto(fd, text, strlen(text), 0, &address.any, address.length);
}

static inline int bound_socket(int type, struct address address)
{
	int fd = OK(socket(address.any.sa_family, type, 0));

	OK(bind_to(fd, address));
	return fd;
}

static inline int listener_at(struct address address, int backlog)
{
	int fd = bound_socket(SOCK_STREAM, address);

	OK(listen(fd, backlog));
	return fd;
}

static inline int connected_socket(int type, struct address address)
{
	int fd = OK(socket(address.any.sa_family, type, 0));

	OK(connect_to(fd, address));
	return fd;
}

static inline void set_option(int fd, int level, int name, int value)
{
	OK(setsockopt(fd, level, name, &value, sizeof(value)));
}

static inline int get_option(int fd, int level, int name)
{
	int value = -1;
	socklen_t size = sizeof(value);

	OK(getsockopt(fd, level, name, &value, &size));
	return value;
}

static inline int measure(int fd, unsigned request)
{
	int answer = -1;

	OK(ioctl(fd, request, &answer));
	return answer;
}

static inline int events_now(int fd)
{
	struct pollfd query = { fd, ALL_EVENTS };

	OK(poll(&query, 1, 0));
	return query.revents;
}

/* Also ends at an error or a hang-up. */
static inline void await_events(int fd, short events)
{
	OK(poll(&(struct pollfd){ fd, events }, 1, -1));
}

static inline void put(int fd, const char *text)
{
	CHECK_EQ(send(fd, text, strlen(text), 0), strlen(text));
}

/* Receives up to `size` bytes, into a buffer that the next call reuses. */
static inline const char *get_some(int fd, size_t size, int flags)
{
	static char text[256];

	text[OK(recv(fd, text, size, flags))] = '\0';
	return text;
}

static inline const char *get(int fd)
{
	return get_some(fd, 255, 0);
}

/* Sends until it would have to wait. Gives the count. */
static inline size_t fill(int fd)
{
	static const char block[4096];
	size_t total = 0;

	for (ssize_t sent; (sent = send(fd, block, sizeof(block), MSG_DONTWAIT)) > 0;)
		total += sent;
	CHECK_EQ(errno, EAGAIN);
	return total;
}

/* Sends more than any buffer holds in one call, and checks that it all arrives in order. */
static inline void check_bulk_transfer(struct pair pair)
{
	size_t count = 2 << 20, size = count * sizeof(unsigned);
	unsigned *sent = malloc(size), *received = malloc(size);

	CHECK(sent && received);
	for (size_t i = 0; i < count; i++)
		sent[i] = i;

	pid_t writer = SPAWN(CHECK_EQ(write(pair.near, sent, size), size));

	CHECK_EQ(recv(pair.far, received, size, MSG_WAITALL), size);
	CHECK(memcmp(sent, received, size) == 0);
	CHECK_EQ(reap(writer), 0);
	free(sent);
	free(received);
}
