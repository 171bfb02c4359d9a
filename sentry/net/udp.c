/* UDP on a loopback interface that is the sentry's alone. Only DNS queries get any further. */
#include <linux/sockios.h>
#include <netinet/udp.h>
#include <string.h>
#include <sys/ioctl.h>

#include "sentry/fs/ring_io.h"
#include "sentry/net/egress.h"
#include "sentry/net/net.h"
#include "sentry/net/packet.h"

#define PAYLOAD_MAX_V4 65507
#define PAYLOAD_MAX_V6 65527
/* The most that a draft can grow to. */
#define DRAFT_COST (64UL << 10)

struct udp_socket {
	struct inet_socket inet;
	struct ring draft; /* the datagram that is being written, over several sends if corked */
	struct endpoint draft_from, draft_to;
	bool draft_kept; /* it has outlasted a send, and is charged for */
};

static struct udp_socket *udp_of(struct socket *socket)
{
	return container_of(socket, struct udp_socket, inet.socket);
}

static int udp_bind(struct task *task, struct socket *socket, const struct socket_address *address)
{
	struct inet_socket *inet = inet_of(socket);
	struct endpoint local;
	int error = inet_parse_local(task, inet, address, &local) ?: inet_bind(inet, &local);

	if (!error)
		inet->bound = local;
	return error;
}

/* A connect or a send does this first, even if it then fails. */
static int need_port(struct inet_socket *inet)
{
	return !inet->holds_port && inet_bind(inet, &inet->bound) ? -EAGAIN : 0;
}

static int route(struct inet_socket *inet, const struct socket_address *address,
		 struct endpoint *remote)
{
	/* An IPv6 socket takes IPv4 addresses in either form. */
	int family = address->family == AF_INET ? AF_INET : inet->socket.family;
	int error = inet_parse_remote(inet, family, address, remote);

	if (error)
		return error;
	return endpoint_is_own(remote) || net_offers(GOFER_NET_EGRESS) ? 0 : -ENETUNREACH;
}

static int udp_connect(struct task *task, struct socket *socket,
		       const struct socket_address *address, bool nonblock)
{
	struct inet_socket *inet = inet_of(socket);
	struct endpoint remote;

	if (address->length < sizeof(sa_family_t))
		return -EINVAL;
	if (address->family == AF_UNSPEC) {
		inet_disconnect(inet);
		return 0;
	}

	int error = need_port(inet) ?: route(inet, address, &remote);

	if (error)
		return error;

	struct endpoint local = inet_source_for(inet, &remote);

	inet_hold_port(inet, &local);
	inet->remote = remote;
	return 0;
}

static int udp_shutdown(struct task *task, struct socket *socket, unsigned directions)
{
	socket->shut |= directions;
	socket_notify(socket, WAIT_ANY_EVENT);
	return inet_of(socket)->remote.port ? 0 : -ENOTCONN;
}

void udp_deliver(struct socket *receiver, const struct endpoint *from, const struct endpoint *to,
		 const void *bytes, size_t size)
{
	struct socket_address source;

	endpoint_format(from, receiver->family, &source);

	struct packet *packet = packet_queue_is_full(receiver) ? NULL : packet_new(size, &source);

	if (!packet)
		return;
	if (size)
		memcpy(packet->bytes, bytes, size);
	packet->destination = to->address;
	packet_enqueue(receiver, packet);
}

static struct ring take_draft(struct udp_socket *self)
{
	struct ring draft = self->draft;

	if (self->draft_kept)
		socket_memory_refund(DRAFT_COST);
	self->draft_kept = false;
	self->draft = (struct ring){ 0 };
	return draft;
}

static void discard_draft(struct udp_socket *self)
{
	struct ring draft = take_draft(self);

	ring_release(&draft);
}

static int keep_draft(struct udp_socket *self)
{
	self->draft_kept = self->draft_kept || socket_memory_charge(DRAFT_COST);
	if (self->draft_kept)
		return 0;
	discard_draft(self);
	return -ENOBUFS;
}

/* It goes where an answer would, and only a connected socket takes note. */
static void report_refusal(const struct endpoint *from, const struct endpoint *to)
{
	struct inet_socket *told = inet_find(IPPROTO_UDP, to, from);

	if (!told || !told->remote.port)
		return;
	told->socket.error = ECONNREFUSED;
	socket_notify(&told->socket, POLLERR);
}

/* May block. Sends the draft, which is in one piece since nothing was ever taken from it. */
static int transmit(struct task *task, struct udp_socket *self)
{
	struct socket *socket = &self->inet.socket;
	struct endpoint to = self->draft_to, from = self->draft_from;
	struct inet_socket *receiver =
		endpoint_is_own(&to) ? inet_find(IPPROTO_UDP, &from, &to) : NULL;
	struct ring draft = take_draft(self);
	struct ring_span datagram = ring_data(&draft, 0);
	int error = 0;

	if (receiver) {
		udp_deliver(&receiver->socket, &from, &to, datagram.bytes, datagram.length);
	} else if (to.port == DNS_PORT && net_offers(GOFER_NET_EGRESS)) {
		dns_serve(task, socket, &to, datagram.bytes, datagram.length);
	} else if (!endpoint_is_own(&to)) {
		error = -EPERM;
	} else {
		report_refusal(&from, &to);
	}
	ring_release(&draft);
	return error;
}

static int address_draft(struct udp_socket *self, const struct socket_address *address)
{
	if (!address) {
		self->draft_to = self->inet.remote;
		return self->draft_to.port ? 0 : -EDESTADDRREQ;
	}

	struct socket_address given = *address;

	if (self->inet.socket.family == AF_INET && given.family == AF_UNSPEC)
		given.family = AF_INET;
	return route(&self->inet, &given, &self->draft_to) ?: self->draft_to.port ? 0 : -EINVAL;
}

static int check_size(const struct udp_socket *self, size_t size)
{
	size_t limit = endpoint_is_v4(&self->draft_to) ? PAYLOAD_MAX_V4 : PAYLOAD_MAX_V6;

	return self->draft.length + size > limit ? -EMSGSIZE : 0;
}

static int start_draft(struct udp_socket *self, const struct message *message)
{
	struct socket *socket = &self->inet.socket;
	int error = address_draft(self, message->address) ?: check_size(self, message->iov->left);

	self->draft_from = inet_source_for(&self->inet, &self->draft_to);
	return error ?: socket_take_error(socket) ?: socket->shut & SHUT_SEND ? -EPIPE : 0;
}

static ssize_t udp_send(struct task *task, struct socket *socket, struct message *message)
{
	struct udp_socket *self = udp_of(socket);
	size_t size = message->iov->left;

	if (message->flags & MSG_OOB)
		return -EOPNOTSUPP;

	int error = need_port(&self->inet);

	if (!error)
		error = self->draft_kept ? check_size(self, size) : start_draft(self, message);
	if (!error && size && !ring_reserve(&self->draft, size))
		error = -ENOBUFS;
	if (!error && size && ring_append_iov(&self->draft, message->iov, size) != (ssize_t)size)
		error = -EFAULT;
	if (error) {
		discard_draft(self);
		return error;
	}
	if (!(message->flags & MSG_MORE) && !socket_number(socket, OPTION_UDP_CORK))
		error = transmit(task, self);
	else
		error = keep_draft(self);
	return error ?: (ssize_t)size;
}

static void give_destination(const struct socket *socket, const struct packet *packet,
			     struct message *message)
{
	struct endpoint to = { packet->destination };
	struct in_pktinfo v4 = { LOOPBACK_INDEX, { endpoint_v4(&to) }, { endpoint_v4(&to) } };
	struct in6_pktinfo v6 = { to.address, LOOPBACK_INDEX };

	if (socket_number(socket, OPTION_V6_PACKET_INFO))
		message_add_control(message, SOL_IPV6, IPV6_PKTINFO, &v6, sizeof(v6));
	if (socket_number(socket, OPTION_V4_PACKET_INFO) && endpoint_is_v4(&to))
		message_add_control(message, SOL_IP, IP_PKTINFO, &v4, sizeof(v4));
}

static ssize_t udp_receive(struct task *task, struct socket *socket, struct message *message)
{
	struct packet *packet = packet_first(socket);

	if (message->flags & MSG_ERRQUEUE)
		return -EAGAIN;
	if (packet && !socket->error)
		give_destination(socket, packet, message);
	return packet_receive(task, socket, message);
}

static int udp_set_option(struct task *task, struct socket *socket, struct socket_option *option)
{
	if (option_is(option, SOL_UDP, UDP_CORK) && !option->number && udp_of(socket)->draft_kept)
		transmit(task, udp_of(socket));
	return OPTION_IS_COMMON;
}

static int udp_name(struct socket *socket, struct socket_address *address, bool peer)
{
	struct inet_socket *inet = inet_of(socket);

	if (peer && !inet->remote.port)
		return -ENOTCONN;
	endpoint_format(peer ? &inet->remote : &inet->local, socket->family, address);
	return 0;
}

static int udp_measure(struct socket *socket, unsigned request)
{
	if (request == SIOCATMARK)
		return -ENOTTY;
	if (request == SIOCOUTQ)
		return (int)udp_of(socket)->draft.length;
	return socket->packet_count ? (int)packet_first(socket)->length : 0;
}

static void udp_close(struct socket *socket)
{
	discard_draft(udp_of(socket));
	inet_close(socket);
}

static const struct socket_ops udp_ops = {
	.bind = udp_bind,
	.connect = udp_connect,
	.shutdown = udp_shutdown,
	.send = udp_send,
	.receive = udp_receive,
	.set_option = udp_set_option,
	.name = udp_name,
	.measure = udp_measure,
	.poll = packet_poll,
	.close = udp_close,
};

struct socket *udp_create(struct task *task, int family)
{
	return inet_new(sizeof(struct udp_socket), &udp_ops, family, IPPROTO_UDP, task->cred->fsuid)
		       ?: err_ptr(-ENOBUFS);
}
