/*
 * Netlink, for asking about interfaces (NETLINK_ROUTE) and sockets (NETLINK_SOCK_DIAG). Each
 * request is answered in full before its send returns. Groups can be joined, but nothing is
 * announced:
 * that is all there is to NETLINK_KOBJECT_UEVENT, since no device ever comes or goes.
 */
#include "sentry/net/netlink.h"

#include <net/if.h>
#include <string.h>

#include "sentry/net/census.h"
#include "sentry/net/interface.h"
#include "sentry/net/packet.h"
#include "sentry/net/socket.h"

/* Answers come in datagrams that fit a page, which is all that some programs offer. */
#define BATCH_SIZE 3776
#define REQUEST_MAX (32UL << 10)
#define FIRST_SPARE_PORT (-4096)
/* The low bits of an rtnetlink type say whether it makes, deletes, gets or sets. */
#define RTM_KIND_MASK 3

struct netlink_socket {
	struct socket socket;
	struct hash_link port_link;
	uint32_t port, groups; /* port 0 is the kernel's, so it means unbound */
};

static struct hash_table ports;

static struct netlink_socket *netlink_of(struct socket *socket)
{
	return container_of(socket, struct netlink_socket, socket);
}

static struct socket_address netlink_address(uint32_t port, uint32_t groups)
{
	return (struct socket_address){ sizeof(struct sockaddr_nl),
					.netlink = { AF_NETLINK, 0, port, groups } };
}

static bool take_port(struct netlink_socket *self, uint32_t port)
{
	hash_for_each_match(struct netlink_socket, holder, &ports, port_link, hash_number(port)) {
		if (holder->port == port && holder->socket.protocol == self->socket.protocol)
			return false;
	}
	self->port = port;
	hash_insert(&ports, &self->port_link, hash_number(port));
	return true;
}

static void need_port(struct task *task, struct netlink_socket *self)
{
	static uint32_t spare;
	uint32_t port = task->process->pid;

	while (!self->port && !take_port(self, port))
		port = FIRST_SPARE_PORT - spare++ % (INT32_MAX / 2);
}

static int check_address(const struct socket_address *address)
{
	return address->length < sizeof(address->netlink) || address->family != AF_NETLINK ? -EINVAL
											   : 0;
}

static int netlink_bind(struct task *task, struct socket *socket,
			const struct socket_address *address)
{
	struct netlink_socket *self = netlink_of(socket);
	uint32_t port = address->netlink.nl_pid;

	if (check_address(address) || (self->port && port != self->port))
		return -EINVAL;
	if (port && !self->port && !take_port(self, port))
		return -EADDRINUSE;
	need_port(task, self);
	self->groups = address->netlink.nl_groups;
	return 0;
}

/* Only the kernel can be spoken to. */
static int check_destination(const struct socket_address *address)
{
	return check_address(address)
		       ?: address->netlink.nl_pid || address->netlink.nl_groups ? -EPERM
										: 0;
}

static int netlink_connect(struct task *task, struct socket *socket,
			   const struct socket_address *address, bool nonblock)
{
	int error = address->family == AF_UNSPEC ? 0 : check_destination(address);

	if (!error)
		need_port(task, netlink_of(socket));
	return error;
}

static int get_one_link(const struct nlmsghdr *request, struct text *answer)
{
	const struct ifinfomsg *query = netlink_body(request, sizeof(*query));
	scoped_text struct text links = { 0 };
	char name[IFNAMSIZ] = "";
	int error = query ? interface_dump(RTM_GETLINK, AF_UNSPEC, &links) : -EINVAL;

	if (error)
		return error;
	netlink_get_attribute(request, sizeof(*query), IFLA_IFNAME, name, sizeof(name) - 1);

	const struct nlmsghdr *link = interface_find(&links, query->ifi_index, name);

	if (!link)
		return -ENODEV;
	text_append(answer, link, link->nlmsg_len);
	return 0;
}

static int answer_route(const struct nlmsghdr *request, struct text *answer)
{
	const struct rtgenmsg *query = netlink_body(request, sizeof(*query));

	if ((request->nlmsg_type & RTM_KIND_MASK) != (RTM_GETLINK & RTM_KIND_MASK))
		return -EPERM;
	if (!query)
		return -EINVAL;
	if (request->nlmsg_flags & NLM_F_DUMP)
		return interface_dump(request->nlmsg_type, query->rtgen_family, answer);
	if (request->nlmsg_type == RTM_GETLINK)
		return get_one_link(request, answer);
	if (request->nlmsg_type == RTM_GETROUTE)
		return interface_get_route(request, answer);
	log_unsupported("rtnetlink request %u for a single object", request->nlmsg_type);
	return -EOPNOTSUPP;
}

static void report_overrun(struct socket *socket)
{
	socket->error = ENOBUFS;
	socket_notify(socket, POLLERR);
}

static void enqueue(struct netlink_socket *self, const void *bytes, size_t length)
{
	struct socket_address kernel = netlink_address(0, 0);
	struct packet *packet = packet_new(length, &kernel);

	if (!packet) {
		report_overrun(&self->socket);
		return;
	}
	memcpy(packet->bytes, bytes, length);
	packet_enqueue(&self->socket, packet);
}

static void deliver(struct netlink_socket *self, const struct nlmsghdr *request,
		    const struct text *answer, unsigned flags)
{
	struct nlmsghdr *message = NULL;
	size_t start = 0;

	if (answer->failed)
		report_overrun(&self->socket);
	if (answer->failed || !answer->bytes)
		return;
	while ((message = netlink_next(answer, message))) {
		size_t offset = (char *)message - answer->bytes;

		message->nlmsg_flags = flags;
		message->nlmsg_seq = request->nlmsg_seq;
		message->nlmsg_pid = self->port;
		if (offset > start && offset + message->nlmsg_len - start > BATCH_SIZE) {
			enqueue(self, answer->bytes + start, offset - start);
			start = offset;
		}
	}
	if (start < answer->length)
		enqueue(self, answer->bytes + start, answer->length - start);
}

static void serve(struct netlink_socket *self, const struct nlmsghdr *request)
{
	scoped_text struct text answer = { 0 };
	scoped_text struct text ending = { 0 };
	bool wanted = request->nlmsg_flags & NLM_F_REQUEST && request->nlmsg_type >= NLMSG_MIN_TYPE;
	bool dump = wanted && request->nlmsg_flags & NLM_F_DUMP;
	struct nlmsgerr outcome = { .msg = *request };

	if (wanted && self->socket.protocol == NETLINK_ROUTE)
		outcome.error = answer_route(request, &answer);
	else if (wanted && self->socket.protocol == NETLINK_SOCK_DIAG)
		outcome.error = census_answer_diag(request, &answer);
	else if (wanted)
		outcome.error = -EPERM;
	if (!outcome.error && answer.failed)
		outcome.error = -ENOBUFS;
	if (!outcome.error)
		deliver(self, request, &answer, dump ? NLM_F_MULTI : 0);

	if (dump && !outcome.error) {
		netlink_add_message(&ending, NLMSG_DONE, &outcome.error, sizeof(outcome.error));
		deliver(self, request, &ending, NLM_F_MULTI);
	} else if (outcome.error || request->nlmsg_flags & NLM_F_ACK) {
		netlink_add_message(&ending, NLMSG_ERROR, &outcome, sizeof(outcome));
		deliver(self, request, &ending, NLM_F_CAPPED);
	}
}

static ssize_t netlink_send(struct task *task, struct socket *socket, struct message *message)
{
	scoped_text struct text requests = { .length = message->iov->left };
	const struct nlmsghdr *request = NULL;
	int error = message->address ? check_destination(message->address) : 0;

	if (error)
		return error;
	if (message->flags & MSG_OOB)
		return -EOPNOTSUPP;
	if (!requests.length || requests.length > REQUEST_MAX)
		return requests.length ? -EMSGSIZE : -ENODATA;
	requests.bytes = malloc(requests.length);
	error = requests.bytes ? message_get_bytes(message, requests.bytes, requests.length)
			       : -ENOBUFS;
	if (error)
		return error;
	need_port(task, netlink_of(socket));
	while ((request = netlink_next(&requests, request))) {
		if (packet_queue_is_full(socket))
			return -ENOBUFS;
		serve(netlink_of(socket), request);
	}
	return (ssize_t)requests.length;
}

static int netlink_set_option(struct task *task, struct socket *socket,
			      struct socket_option *option)
{
	uint32_t *groups = &netlink_of(socket)->groups;
	bool join = option_is(option, SOL_NETLINK, NETLINK_ADD_MEMBERSHIP);

	if (!join && !option_is(option, SOL_NETLINK, NETLINK_DROP_MEMBERSHIP))
		return OPTION_IS_COMMON;
	if (option->number < 1 || option->number > RTNLGRP_MAX)
		return -EINVAL;

	uint32_t bit = BIT(option->number - 1);

	*groups = join ? *groups | bit : *groups & ~bit;
	return 0;
}

static int netlink_name(struct socket *socket, struct socket_address *address, bool peer)
{
	struct netlink_socket *self = netlink_of(socket);

	*address = peer ? netlink_address(0, 0) : netlink_address(self->port, self->groups);
	return 0;
}

static void netlink_close(struct socket *socket)
{
	if (netlink_of(socket)->port)
		hash_remove(&ports, &netlink_of(socket)->port_link);
}

static const struct socket_ops netlink_ops = {
	.bind = netlink_bind,
	.connect = netlink_connect,
	.send = netlink_send,
	.receive = packet_receive,
	.set_option = netlink_set_option,
	.name = netlink_name,
	.poll = packet_poll,
	.close = netlink_close,
};

struct socket *netlink_create(int type, int protocol)
{
	if (type != SOCK_RAW && type != SOCK_DGRAM)
		return err_ptr(-ESOCKTNOSUPPORT);
	if (protocol != NETLINK_ROUTE && protocol != NETLINK_SOCK_DIAG &&
	    protocol != NETLINK_KOBJECT_UEVENT) {
		log_unsupported("netlink protocol %d", protocol);
		return err_ptr(-EPROTONOSUPPORT);
	}
	return socket_new(sizeof(struct netlink_socket), &netlink_ops, AF_NETLINK, type, protocol)
		       ?: err_ptr(-ENOBUFS);
}

bool netlink_is(const struct file *file)
{
	return file_is_socket(file) && socket_of_file(file)->ops == &netlink_ops;
}

void netlink_deliver(struct file *file, const void *bytes, size_t size)
{
	struct socket *socket = socket_of_file(file);

	if (packet_queue_is_full(socket))
		report_overrun(socket);
	else
		enqueue(netlink_of(socket), bytes, size);
}
