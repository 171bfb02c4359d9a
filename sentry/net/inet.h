/* What TCP, UDP and ping sockets share: addresses, and the ports that the sentry keeps track of. */
#pragma once

#include "base/hash.h"
#include "sentry/net/protocol.h"

#define LOOPBACK_INDEX 1
#define LOOPBACK_MTU 65536

/* An IPv4 address is kept in its IPv6 form, ::ffff:a.b.c.d. */
struct endpoint {
	struct in6_addr address;
	uint16_t port; /* in host order */
};

struct inet_socket {
	struct socket socket;
	struct list link; /* on inet_sockets while it is open */
	uid_t owner;
	struct endpoint local, remote;
	struct endpoint bound; /* what bind() asked for, which outlasts a connection */
	struct hash_link port_link;
	bool holds_port;
	uint64_t held_since; /* in the order of binding */
};

extern struct list inet_sockets;

static inline struct inet_socket *inet_of(struct socket *socket)
{
	return container_of(socket, struct inet_socket, socket);
}

/* As socket_new(), for a structure that begins with an inet_socket. */
void *inet_new(size_t size, const struct socket_ops *ops, int family, int protocol, uid_t owner);
/* Undoes it, as the socket closes. */
void inet_close(struct socket *socket);

struct socket *tcp_create(struct task *task, int family);
struct socket *udp_create(struct task *task, int family);
/* Queues a datagram on a socket from udp_create(), or drops it if there is no room. */
void udp_deliver(struct socket *receiver, const struct endpoint *from, const struct endpoint *to,
		 const void *bytes, size_t size);
/* May block. A UDP or ping socket in the gofer's namespace. */
struct socket *host_datagram_create(struct task *task, int family, int protocol);

static inline bool endpoint_is_v4(const struct endpoint *endpoint)
{
	return IN6_IS_ADDR_V4MAPPED(&endpoint->address);
}

static inline bool endpoint_equal(const struct endpoint *a, const struct endpoint *b)
{
	return a->port == b->port && IN6_ARE_ADDR_EQUAL(&a->address, &b->address);
}

/* Where an IPv4 address lies within its IPv6 form. */
#define endpoint_v4(endpoint) ((endpoint)->address.s6_addr32[3])

struct endpoint endpoint_from_v4(in_addr_t address, uint16_t port);
bool endpoint_is_wildcard(const struct endpoint *endpoint);
/* A loopback address or, under a policy, the one that the sandbox seems to have. */
bool endpoint_is_own(const struct endpoint *endpoint);
/* Checks an address as one of `family`. Returns 0 or -errno. */
int endpoint_parse(struct endpoint *endpoint, int family, const struct socket_address *address);
void endpoint_format(const struct endpoint *endpoint, int family, struct socket_address *address);

/* May block. Parses the address of a bind(), and checks that the task may have its port. */
int inet_parse_local(struct task *task, const struct inet_socket *self,
		     const struct socket_address *address, struct endpoint *local);
/* Parses a destination. The wildcard stands for the loopback address. */
int inet_parse_remote(const struct inet_socket *self, int family,
		      const struct socket_address *address, struct endpoint *remote);
/* The local end of traffic from `self` that the sentry or the warden carries. */
struct endpoint inet_source_for(const struct inet_socket *self, const struct endpoint *remote);

/* Binds within the sentry. Port 0 asks for a free one. Returns 0 or -errno. */
int inet_bind(struct inet_socket *self, const struct endpoint *local);
/* The socket after `after` (or the first) that holds this port, or NULL. */
struct inet_socket *inet_next_holder(struct inet_socket *after, int protocol, uint16_t port);
/* Whether another socket's binding stands in the way of this one. */
bool inet_port_conflicts(const struct inet_socket *self, const struct endpoint *local);
/* Records a binding with no check, as when the host has granted it. */
void inet_hold_port(struct inet_socket *self, const struct endpoint *local);
/* Ends a connection's use of addresses, and keeps only what bind() asked for. */
void inet_disconnect(struct inet_socket *self);
/* The listener or UDP socket that gets what `from` sends to `to`, or NULL. */
struct inet_socket *inet_find(int protocol, const struct endpoint *from, const struct endpoint *to);
