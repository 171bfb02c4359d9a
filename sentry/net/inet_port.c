/*
 * The ports that guests hold. With a loopback of its own the sentry decides who may bind; in the
 * gofer's namespace the host does, and this table only leads one guest to another's listener.
 */
#include "sentry/net/inet.h"

#define EPHEMERAL_FIRST 32768
#define EPHEMERAL_COUNT 28232

static struct hash_table ports;

static uint64_t port_hash(int protocol, uint16_t port)
{
	return hash_number((uint64_t)protocol << 16 | port);
}

struct inet_socket *inet_next_holder(struct inet_socket *after, int protocol, uint16_t port)
{
	uint64_t hash = port_hash(protocol, port);

	do
		after = hash_entry(hash_match(&ports, after ? &after->port_link : NULL, hash),
				   struct inet_socket, port_link);
	while (after && (after->socket.protocol != protocol || after->local.port != port));
	return after;
}

/* Whether a socket that is bound to `local` hears what is sent to `to`. */
static bool covers(const struct inet_socket *self, const struct endpoint *local,
		   const struct endpoint *to)
{
	if (!endpoint_is_wildcard(local))
		return IN6_ARE_ADDR_EQUAL(&local->address, &to->address);
	if (endpoint_is_v4(local))
		return endpoint_is_v4(to);
	return !endpoint_is_v4(to) || !socket_number(&self->socket, OPTION_V6_ONLY);
}

static bool both_set(const struct inet_socket *a, const struct inet_socket *b,
		     enum option_index option)
{
	return socket_number(&a->socket, option) && socket_number(&b->socket, option);
}

static bool may_share(const struct inet_socket *self, const struct inet_socket *holder)
{
	return (both_set(self, holder, OPTION_REUSE_ADDRESS) && !holder->socket.listening) ||
	       (both_set(self, holder, OPTION_REUSE_PORT) && self->owner == holder->owner);
}

bool inet_port_conflicts(const struct inet_socket *self, const struct endpoint *local)
{
	struct inet_socket *holder = NULL;

	while ((holder = inet_next_holder(holder, self->socket.protocol, local->port))) {
		if (holder != self && !may_share(self, holder) &&
		    (covers(self, local, &holder->local) || covers(holder, &holder->local, local)))
			return true;
	}
	return false;
}

/* 0 if there is none. */
static uint16_t free_port(int protocol)
{
	static uint64_t draws;
	uint64_t start = hash_number(++draws) % EPHEMERAL_COUNT;

	for (unsigned i = 0; i < EPHEMERAL_COUNT; i++) {
		uint16_t port = EPHEMERAL_FIRST + (start + i) % EPHEMERAL_COUNT;

		if (!inet_next_holder(NULL, protocol, port))
			return port;
	}
	return 0;
}

static void release_port(struct inet_socket *self)
{
	if (self->holds_port)
		hash_remove(&ports, &self->port_link);
	self->holds_port = false;
}

void inet_hold_port(struct inet_socket *self, const struct endpoint *local)
{
	static uint64_t bindings;

	if (!self->holds_port || !endpoint_equal(&self->local, local))
		self->held_since = ++bindings;
	release_port(self);
	self->local = *local;
	self->holds_port = local->port != 0;
	if (self->holds_port)
		hash_insert(&ports, &self->port_link,
			    port_hash(self->socket.protocol, local->port));
}

int inet_bind(struct inet_socket *self, const struct endpoint *local)
{
	struct endpoint chosen = *local;

	if (!endpoint_is_wildcard(local) && !endpoint_is_own(local) &&
	    !socket_number(&self->socket, OPTION_FREE_BIND))
		return -EADDRNOTAVAIL;
	if (self->holds_port)
		return -EINVAL;
	if (!chosen.port)
		chosen.port = free_port(self->socket.protocol);
	if (!chosen.port || inet_port_conflicts(self, &chosen))
		return -EADDRINUSE;
	inet_hold_port(self, &chosen);
	return 0;
}

void inet_disconnect(struct inet_socket *self)
{
	self->remote.port = 0;
	inet_hold_port(self, &self->bound);
}

/* How well a holder fits; 0 if it does not hear this at all. */
static unsigned fitness(const struct inet_socket *holder, const struct endpoint *from,
			const struct endpoint *to)
{
	bool connected = holder->remote.port != 0;

	if (!covers(holder, &holder->local, to))
		return 0;
	if (holder->socket.type == SOCK_STREAM && !holder->socket.listening)
		return 0;
	if (connected && !endpoint_equal(&holder->remote, from))
		return 0;
	return 1 + (holder->socket.family == AF_INET) + 2 * !endpoint_is_wildcard(&holder->local) +
	       4 * connected;
}

struct inet_socket *inet_find(int protocol, const struct endpoint *from, const struct endpoint *to)
{
	struct inet_socket *best = NULL, *holder = NULL;
	unsigned best_fitness = 0;
	uint64_t best_lot = 0;

	while ((holder = inet_next_holder(holder, protocol, to->port))) {
		unsigned fit = fitness(holder, from, to);
		/* Of equals the newest wins, unless SO_REUSEPORT spreads the senders over them. */
		uint64_t lot = socket_number(&holder->socket, OPTION_REUSE_PORT)
				       ? hash_number((uintptr_t)holder ^ from->port)
				       : holder->held_since;

		if (fit > best_fitness || (fit && fit == best_fitness && lot > best_lot)) {
			best = holder;
			best_fitness = fit;
			best_lot = lot;
		}
	}
	return best;
}
