/* Messages that wait in a socket of the sentry's own to be received. Nothing here blocks. */
#pragma once

#include "sentry/net/protocol.h"

/* What a packet counts for beyond its bytes, much as in Linux, so that small ones add up. */
#define PACKET_OVERHEAD 768

struct packet {
	struct list link;
	size_t length, consumed;
	struct socket *sender;	     /* a reference, if the sender pays for it */
	struct ucred credentials;    /* of Unix and netlink packets */
	struct rights *rights;	     /* or NULL */
	struct in6_addr destination; /* of UDP packets */
	socklen_t source_length;     /* the source's address follows the bytes */
	char bytes[];
};

/* Its bytes are not set. `source` may be NULL. Gives NULL if there is no room. */
struct packet *packet_new(size_t length, const struct socket_address *source);
/* One with the next `length` bytes of a send and no source, or an error pointer. */
struct packet *packet_from_message(struct message *message, size_t length);
/* For a packet that is on no queue. */
void packet_free(struct packet *packet);

/* Counts the packet against the sender's buffer until it is freed. */
void packet_charge_sender(struct packet *packet, struct socket *sender);

/* Takes over `packet`, and announces it. */
void packet_enqueue(struct socket *receiver, struct packet *packet);
/* Takes it off the queue and frees it. */
void packet_discard(struct socket *receiver, struct packet *packet);
void packet_purge(struct socket *receiver);

static inline struct packet *packet_first(const struct socket *socket)
{
	return list_first(&socket->packets, struct packet, link);
}

/* For protocols that drop what does not fit in the receive buffer. */
bool packet_queue_is_full(const struct socket *receiver);

/* Gives a receive the source and the bytes from `offset` on, as message_put_datagram() does. */
ssize_t packet_give(const struct packet *packet, size_t offset, struct message *message);

/* The `receive` and `poll` operations of a plain datagram socket, whose sends never wait. */
ssize_t packet_receive(struct task *task, struct socket *socket, struct message *message);
unsigned packet_poll(struct socket *socket);

/* A sender is called writable only once three quarters of its buffer are free. */
static inline bool socket_has_send_room(const struct socket *sender)
{
	return sender->send_cost <= (size_t)socket_number(sender, OPTION_SEND_BUFFER) / 4;
}
