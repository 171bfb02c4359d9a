/*
 * TCP, without the protocol. A connection to a guest's own listener over loopback is a pair of byte
 * queues in the sentry (tcp_stream.c). Any other is a host socket: a real one, or under a policy
 * one end of a pair whose other end the warden holds. In the gofer's namespace a listener has both
 * faces: a host socket for strangers, and a backlog here for guests.
 */
#pragma once

#include <netinet/tcp.h>

#include "base/poller.h"
#include "base/ring.h"
#include "sentry/net/egress.h"
#include "sentry/net/host_socket.h"
#include "sentry/net/inet.h"

/* The segment size of Linux's loopback. */
#define TCP_LOOPBACK_SEGMENT 65483

enum tcp_phase {
	TCP_PHASE_IDLE,
	TCP_PHASE_CONNECTING, /* connect() has not yet reported the outcome */
	TCP_PHASE_CONNECTED,
	TCP_PHASE_ABANDONED, /* shut down after a failure that connect() had not reported */
};

enum tcp_urgency {
	TCP_URGENT_NONE,
	TCP_URGENT_WAITING,
	TCP_URGENT_TAKEN, /* the mark stays until a read passes it */
};

struct tcp_socket {
	struct inet_socket inet;
	enum tcp_phase phase;
	uint16_t last_port;
	struct mutex setup; /* held by the calls that give it a host socket, or take one away */

	struct egress_wait egress;

	/* Of a listener: connections to accept, and callers that found no room among them. */
	struct list backlog, callers;
	unsigned backlog_length, backlog_limit;
	struct list queue_link; /* on one of a listener's lists */

	/* Of a connection within the sentry. */
	int state;		 /* TCP_CLOSE, TCP_SYN_SENT or TCP_ESTABLISHED */
	struct tcp_socket *peer; /* NULL once the peer has closed */
	bool finished;		 /* the peer has said that it will send no more */
	bool said_finished;	 /* and this end has */
	struct ring received;
	size_t reserved; /* the most that it has held since it was last freed */
	bool starved;	 /* it could not grow */
	size_t corked;	 /* the newest bytes received, which the sender is still holding back */
	struct timer uncork;
	enum tcp_urgency urgency;
	size_t urgent_at; /* how many bytes come before the urgent one */
};

static inline struct tcp_socket *tcp_of(struct socket *socket)
{
	return container_of(socket, struct tcp_socket, inet.socket);
}

static inline struct socket *tcp_base(struct tcp_socket *self)
{
	return &self->inet.socket;
}

static inline bool tcp_is_on_host(const struct tcp_socket *self)
{
	const struct host_socket *host = self->inet.socket.host;

	return host && host->carries_stream;
}

/* TCP_LISTEN, TCP_ESTABLISHED and so on, for any TCP socket. */
int tcp_state(struct tcp_socket *self);

/* A connected socket with a listener's options, or NULL. */
struct tcp_socket *tcp_new_served(struct tcp_socket *listener);
/* Makes it as it was after bind(). */
void tcp_disconnect(struct tcp_socket *self, bool reset);

/* May block. A socket gets its host part only when it needs one, and again after disconnecting. */
int tcp_need_host_socket(struct task *task, struct tcp_socket *self);
/* Learns what the host made of a request for any port. */
void tcp_hold_host_port(struct tcp_socket *self);
/* Has the host carry the connection. Takes over `fd`, and returns 0 or -errno. */
int tcp_carry_on_host(struct tcp_socket *self, int fd, bool stands_in);

/* Three of its operations. */
int tcp_connect(struct task *task, struct socket *socket, const struct socket_address *address,
		bool nonblock);
int tcp_listen(struct task *task, struct socket *socket, unsigned backlog);
struct socket *tcp_accept(struct socket *socket, struct socket_address *peer);

/* Completes as many of the callers' connections as the backlog has room for. */
void tcp_admit_callers(struct tcp_socket *listener);
/* Refuses the callers, and resets the connections that were never accepted. */
void tcp_turn_away_callers(struct tcp_socket *listener);
/* Puts a connection from a published port in the backlog. Takes `*fd` unless there is no room. */
bool tcp_admit_stranger(struct tcp_socket *listener, int *fd, const struct endpoint *from,
			const struct endpoint *to);

/* The rest is for connections within the sentry, and for sockets that have no connection. */

void tcp_stream_join(struct tcp_socket *first, struct tcp_socket *second);
/* Ends it, and leaves `error` to be reported. */
void tcp_stream_fail(struct tcp_socket *self, int error);
/* Leaves the connection, if there is one, and drops what was received. */
void tcp_stream_leave(struct tcp_socket *self, bool reset);
int tcp_stream_shutdown(struct tcp_socket *self, unsigned directions);
/* Lets the peer see what was held back for TCP_CORK or MSG_MORE. */
void tcp_stream_push(struct tcp_socket *self);
ssize_t tcp_stream_send(struct tcp_socket *self, struct message *message);
ssize_t tcp_stream_receive(struct tcp_socket *self, struct message *message);
int tcp_stream_measure(struct tcp_socket *self, unsigned request);
unsigned tcp_stream_poll(struct tcp_socket *self);
