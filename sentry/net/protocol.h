/*
 * A socket, and what a protocol provides to make one work.
 *
 * A protocol never waits for a peer. It answers -EAGAIN and later calls socket_notify(); the common
 * code in calls.c sleeps and asks again, so timeouts, restarts, MSG_WAITALL and SIGPIPE are the
 * same for all.
 */
#pragma once

#include "sentry/fs/file.h"
#include "sentry/net/message.h"
#include "sentry/net/options.h"
#include "sentry/task/task.h"

#define POLL_READABLE (POLLIN | POLLRDNORM)
#define POLL_WRITABLE (POLLOUT | POLLWRNORM | POLLWRBAND)

/* Of net.core.somaxconn. */
#define BACKLOG_DEFAULT 4096

enum {
	SHUT_RECEIVE = 1 << 0,
	SHUT_SEND = 1 << 1,
	SHUT_BOTH = SHUT_RECEIVE | SHUT_SEND,
};

/* A missing operation gives EOPNOTSUPP. All may block, briefly, but the last four. */
struct socket_ops {
	int (*bind)(struct task *task, struct socket *socket, const struct socket_address *address);
	/* -EINPROGRESS or -EALREADY while a connection is being made. */
	int (*connect)(struct task *task, struct socket *socket,
		       const struct socket_address *address, bool nonblock);
	int (*listen)(struct task *task, struct socket *socket, unsigned backlog);
	/* Gives a socket that has no file yet, or an error pointer. */
	struct socket *(*accept)(struct socket *socket, struct socket_address *peer);
	int (*shutdown)(struct task *task, struct socket *socket, unsigned directions);
	ssize_t (*send)(struct task *task, struct socket *socket, struct message *message);
	ssize_t (*receive)(struct task *task, struct socket *socket, struct message *message);
	/* These may be missing, or return OPTION_IS_COMMON. */
	int (*set_option)(struct task *task, struct socket *socket, struct socket_option *option);
	int (*get_option)(struct task *task, struct socket *socket, struct socket_option *option);

	int (*name)(struct socket *socket, struct socket_address *address, bool peer);
	/* The answer to SIOCINQ, SIOCOUTQ or SIOCATMARK, or -errno. */
	int (*measure)(struct socket *socket, unsigned request);
	unsigned (*poll)(struct socket *socket);
	/* Lets go of all that the protocol holds. The memory stays until the last reference. */
	void (*close)(struct socket *socket);
};

/* The first member of each protocol's own structure. */
struct socket {
	struct ref ref;
	const struct socket_ops *ops;
	struct file *file; /* not a reference; NULL until it is accepted, and once it is closed */
	int family, type, protocol;
	bool listening, closed;
	bool lacked_room; /* a send or a poll has found none since room was last announced */
	unsigned shut;	  /* SHUT_* */
	int error;	  /* a positive errno that waits to be reported */
	struct socket_options options;

	struct waitq changed;
	uint64_t change_count;

	struct list packets; /* received, for the protocols that use packet.h */
	size_t packet_count, packet_bytes;
	size_t send_cost; /* of its packets that others have yet to read */

	struct cred *peer_cred; /* NULL if unknown */
	pid_t peer_pid;

	struct host_socket *host; /* NULL if the host has no part in it */
};

/* Allocates `size` zeroed bytes that begin with an open socket. NULL without memory. */
void *socket_new(size_t size, const struct socket_ops *ops, int family, int type, int protocol);
/* Closes a socket that has no file, and drops the reference that socket_new() gave. */
void socket_close(struct socket *socket);
/* Accepts NULL. */
void socket_put(struct socket *socket);

static inline struct socket *socket_get(struct socket *socket)
{
	ref_get(&socket->ref);
	return socket;
}

/* Takes over `socket`, even if it fails, and passes on an error pointer. */
struct file *socket_open_file(struct task *task, struct socket *socket, bool nonblock);
/* NULL for any other file. */
struct socket *socket_of_file(const struct file *file);

static inline void socket_notify(struct socket *socket, unsigned events)
{
	socket->change_count++;
	waitq_notify(&socket->changed, events);
}

/*
 * The events by which to announce room to send. Linux signals the file's owner only for room that
 * was lacked, and an owner heeds only POLLOUT, where those who wait take either name.
 */
static inline unsigned socket_room_events(struct socket *socket)
{
	bool lacked = socket->lacked_room;

	socket->lacked_room = false;
	return lacked ? POLL_WRITABLE : POLL_WRITABLE & ~POLLOUT;
}

static inline void socket_notify_room(struct socket *socket)
{
	socket_notify(socket, socket_room_events(socket));
}

/* Gives the pending error, as -errno or 0, and forgets it. */
static inline int socket_take_error(struct socket *socket)
{
	int error = socket->error;

	socket->error = 0;
	return -error;
}

static inline int socket_number(const struct socket *socket, enum option_index index)
{
	return socket->options.numbers[index];
}

/* The poll events that follow from its error and its shutdown. */
unsigned socket_poll_state(const struct socket *socket);

static inline bool family_is_inet(int family)
{
	return family == AF_INET || family == AF_INET6;
}

/* Buffered bytes are limited for the sandbox as a whole too. False if these would be too many. */
bool socket_memory_charge(size_t size);
void socket_memory_refund(size_t size);
/* For a sender that could wait instead: half of the limit is kept for those that cannot. */
bool socket_memory_can_spare(size_t size);

/* Each family's way to make a socket, or an error pointer. May block. */
struct socket *unix_create(struct task *task, int type, int protocol);
struct socket *inet_create(struct task *task, int family, int type, int protocol);
struct socket *netlink_create(int type, int protocol);
/* Connects two new Unix sockets. */
void unix_pair(struct task *task, struct socket *first, struct socket *second);
