/* Unix sockets: names (unix_name.c), connections (unix.c) and messages (unix_io.c). */
#pragma once

#include "base/hash.h"
#include "sentry/net/protocol.h"

/* net.unix.max_dgram_qlen. */
#define UNIX_DATAGRAM_BACKLOG 512

/* A socket's part in the collection of cycles; see rights.c. */
struct flight {
	struct list link;
	size_t count, from_outside; /* of the references to its file that are in queues */
	bool suspect;
};

struct unix_socket {
	struct socket socket;
	struct list link; /* on unix_sockets while it is open */

	struct socket_address name; /* only the family, if it has none */
	struct path node;	    /* the file that it is bound to */
	struct hash_link abstract_link;
	bool abstract;	     /* it holds its name in the abstract namespace */
	struct mutex naming; /* held by bind() and listen() */

	struct unix_socket *peer; /* a reference; the peer may be closed */
	bool bridged; /* its peer is outside the sandbox, and its host part is the connection */
	struct list backlog, backlog_link;
	unsigned backlog_length, backlog_limit;
	struct list stall_link;
	struct flight flight;
};

extern struct list unix_sockets;
extern const struct socket_ops unix_ops;

static inline bool socket_is_unix(const struct socket *socket)
{
	return socket->ops == &unix_ops;
}

static inline struct unix_socket *unix_of(struct socket *socket)
{
	return container_of(socket, struct unix_socket, socket);
}

static inline bool unix_is_named(const struct unix_socket *self)
{
	return self->name.length > sizeof(sa_family_t);
}

int unix_check_address(const struct socket_address *address);
/* May block. */
int unix_bind(struct task *task, struct socket *socket, const struct socket_address *address);
/* Gives a nameless socket that passes credentials an abstract name, for its peer to see. */
int unix_name_for_credentials(struct unix_socket *self);
void unix_unbind(struct unix_socket *self);
/*
 * May block. The socket at `address`, to which `self` may connect or send, or an error pointer. Not
 * a reference. If no guest is bound to a socket file, gives NULL and a reference in `unbound`.
 */
struct unix_socket *unix_find(struct task *task, const struct unix_socket *self,
			      const struct socket_address *address, struct path *unbound);

/* Accepts NULL. A datagram socket forgets what its last peer sent. */
void unix_set_peer(struct unix_socket *self, struct unix_socket *peer);
/* Has `self` told when any full queue or backlog next has room, and returns -EAGAIN. */
int unix_stall(struct unix_socket *self);
void unix_wake_stalled(void);

/* A connected datagram socket hears only from its peer. */
static inline bool unix_may_send(const struct unix_socket *from, const struct unix_socket *to)
{
	return !to->peer || to->peer == from;
}

/* All three may block. Lets strangers reach a new socket file. True if perhaps replaced. */
bool unix_bridge_offer(struct task *task, struct socket *socket, const struct path *path);
/* For a socket file to which no guest is bound. */
int unix_bridge_connect(struct task *task, struct unix_socket *self, const struct path *path);
ssize_t unix_bridge_send(struct task *task, struct unix_socket *self, const struct path *path,
			 struct message *message);

ssize_t unix_send(struct task *task, struct socket *socket, struct message *message);
ssize_t unix_receive(struct task *task, struct socket *socket, struct message *message);
int unix_measure(struct socket *socket, unsigned request);
unsigned unix_poll(struct socket *socket);
