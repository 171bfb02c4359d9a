#include "sentry/net/packet.h"

#include <string.h>

#include "base/alloc.h"
#include "sentry/net/rights.h"

static size_t packet_cost(const struct packet *packet)
{
	return packet->length + PACKET_OVERHEAD;
}

struct packet *packet_new(size_t length, const struct socket_address *source)
{
	socklen_t source_length = source ? source->length : 0;
	struct packet *packet =
		malloc(size_with(packet, bytes, size_of_parts(source_length, length, 1)));

	if (!packet)
		return NULL;
	*packet = (struct packet){ .length = length, .source_length = source_length };
	if (!socket_memory_charge(packet_cost(packet))) {
		free(packet);
		return NULL;
	}
	if (source)
		memcpy(packet->bytes + length, &source->storage, source_length);
	return packet;
}

struct packet *packet_from_message(struct message *message, size_t length)
{
	struct packet *packet = packet_new(length, NULL);

	if (!packet)
		return err_ptr(-ENOBUFS);
	if (message_get_bytes(message, packet->bytes, length)) {
		packet_free(packet);
		return err_ptr(-EFAULT);
	}
	return packet;
}

void packet_charge_sender(struct packet *packet, struct socket *sender)
{
	packet->sender = socket_get(sender);
	sender->send_cost += packet_cost(packet);
}

void packet_free(struct packet *packet)
{
	struct socket *sender = packet->sender;

	if (sender) {
		sender->send_cost -= packet_cost(packet);
		if (socket_has_send_room(sender))
			socket_notify_room(sender);
		socket_put(sender);
	}
	rights_free(packet->rights);
	socket_memory_refund(packet_cost(packet));
	free(packet);
}

void packet_enqueue(struct socket *receiver, struct packet *packet)
{
	list_append(&receiver->packets, &packet->link);
	receiver->packet_count++;
	receiver->packet_bytes += packet->length;
	socket_notify(receiver, POLL_READABLE);
}

void packet_discard(struct socket *receiver, struct packet *packet)
{
	list_remove(&packet->link);
	receiver->packet_count--;
	receiver->packet_bytes -= packet->length;
	packet_free(packet);
}

void packet_purge(struct socket *receiver)
{
	while (receiver->packet_count)
		packet_discard(receiver, packet_first(receiver));
}

bool packet_queue_is_full(const struct socket *receiver)
{
	return receiver->packet_bytes + receiver->packet_count * PACKET_OVERHEAD >=
	       (size_t)socket_number(receiver, OPTION_RECEIVE_BUFFER);
}

static void give_source(const struct packet *packet, struct message *message)
{
	if (!message->address)
		return;
	message->address->length = packet->source_length;
	memcpy(&message->address->storage, packet->bytes + packet->length, packet->source_length);
}

ssize_t packet_give(const struct packet *packet, size_t offset, struct message *message)
{
	give_source(packet, message);
	return message_put_datagram(message, packet->bytes + offset, packet->length - offset);
}

ssize_t packet_receive(struct task *task, struct socket *socket, struct message *message)
{
	struct packet *packet = packet_first(socket);

	if (socket->error)
		return socket_take_error(socket);
	if (!packet)
		return socket->shut & SHUT_RECEIVE && !(message->flags & MSG_DONTWAIT) ? 0
										       : -EAGAIN;

	ssize_t result = packet_give(packet, 0, message);

	if (!(message->flags & MSG_PEEK))
		packet_discard(socket, packet);
	return result;
}

unsigned packet_poll(struct socket *socket)
{
	return socket_poll_state(socket) | POLL_WRITABLE |
	       (socket->packet_count ? POLL_READABLE : 0);
}
