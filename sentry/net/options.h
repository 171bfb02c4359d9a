/* Socket options. Those that are plain numbers are kept in one table, for every protocol. */
#pragma once

#include <sys/socket.h>

#include "base/clock.h"

struct socket;
struct task;

/* The numbers that the sentry acts on. The table has more, which only a host socket heeds. */
enum option_index {
	OPTION_REUSE_ADDRESS,
	OPTION_REUSE_PORT,
	OPTION_SEND_BUFFER,
	OPTION_RECEIVE_BUFFER,
	OPTION_RECEIVE_LOW_WATER,
	OPTION_URGENT_INLINE,
	OPTION_PASS_CREDENTIALS,
	OPTION_PEEK_OFFSET,
	OPTION_V6_ONLY,
	OPTION_FREE_BIND,
	OPTION_TCP_CORK,
	OPTION_UDP_CORK,
	OPTION_V4_PACKET_INFO,
	OPTION_V6_PACKET_INFO,
	OPTION_LIMIT = 56
};

struct socket_options {
	int numbers[OPTION_LIMIT];
	uint64_t changed; /* a bit for each number that the guest has set */
	struct linger linger;
	nanoseconds receive_timeout, send_timeout; /* 0 for none, negative for no wait at all */
};

static inline bool linger_resets(struct linger linger)
{
	return linger.l_onoff && !linger.l_linger;
}

/* net.core.{r,w}mem_default and _max. */
#define SOCKET_BUFFER_DEFAULT 212992
#define SOCKET_BUFFER_MAX 4194304

#define OPTION_VALUE_MAX 512

struct socket_option {
	int level, name;
	socklen_t length; /* of the value; for a query, first the room and then the answer's */
	union {
		int number;
		char bytes[OPTION_VALUE_MAX];
		uint64_t alignment;
	};
};

/* What a protocol returns to leave an option to the common code. */
#define OPTION_IS_COMMON 1

static inline bool option_is(const struct socket_option *option, int level, int name)
{
	return option->level == level && option->name == name;
}

/* These give as much of an answer as there is room for, and return 0. */
int option_answer(struct socket_option *option, const void *value, size_t size);
int option_answer_number(struct socket_option *option, int number);

void socket_options_init(struct socket *socket);
/*
 * Gives a new host socket the options that were set before it existed, but for those that the host
 * refuses. Returns 0 or -ENOBUFS.
 */
int socket_options_replay(struct socket *socket);

/* May block. As the syscalls; they return 0 or -errno. */
int socket_set_option(struct task *task, struct socket *socket, struct socket_option *option);
int socket_get_option(struct task *task, struct socket *socket, struct socket_option *option);
