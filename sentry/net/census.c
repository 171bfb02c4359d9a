#include "sentry/net/census.h"

#include <linux/inet_diag.h>
#include <linux/sock_diag.h>
#include <linux/sockios.h>
#include <linux/unix_diag.h>
#include <string.h>
#include <sys/ioctl.h>

#include "sentry/net/tcp.h"

static uint64_t inode_number(const struct socket *socket)
{
	return socket->file ? socket->file->inode->attr.number : 0;
}

static void describe_common(struct socket *socket, struct socket_facts *facts)
{
	*facts = (struct socket_facts){
		.inode = inode_number(socket),
		.received = max(socket->ops->measure(socket, SIOCINQ), 0),
		.unsent = max(socket->ops->measure(socket, SIOCOUTQ), 0),
	};
}

static bool get_endpoint(struct socket *socket, bool peer, struct endpoint *endpoint)
{
	struct socket_address address;

	return !socket->ops->name(socket, &address, peer) &&
	       !endpoint_parse(endpoint, socket->family, &address);
}

bool census_describe_inet(struct inet_socket *inet, int family, int protocol,
			  struct socket_facts *facts)
{
	struct socket *socket = &inet->socket;

	if (socket->family != family || socket->protocol != protocol)
		return false;
	/* A datagram socket is still being made while it waits for its host part. */
	if (protocol != IPPROTO_TCP && !socket->file)
		return false;
	describe_common(socket, facts);
	get_endpoint(socket, false, &facts->local);
	facts->state = get_endpoint(socket, true, &facts->remote) ? TCP_ESTABLISHED : TCP_CLOSE;
	if (protocol != IPPROTO_TCP)
		return facts->local.port;
	facts->state = tcp_state(tcp_of(socket));
	if (socket->listening) {
		facts->received = tcp_of(socket)->backlog_length;
		facts->unsent = tcp_of(socket)->backlog_limit;
	}
	return facts->state != TCP_CLOSE;
}

void census_describe_unix(struct unix_socket *self, struct socket_facts *facts)
{
	describe_common(&self->socket, facts);
	facts->state = self->peer ? TCP_ESTABLISHED : TCP_CLOSE;
	if (self->socket.listening) {
		facts->state = TCP_LISTEN;
		facts->received = self->backlog_length;
		facts->unsent = self->backlog_limit;
	}
}

static void put_diag_address(uint32_t *words, const struct endpoint *endpoint, int family)
{
	if (family == AF_INET)
		words[0] = endpoint_v4(endpoint);
	else
		memcpy(words, &endpoint->address, sizeof(endpoint->address));
}

static void add_inet_diag(struct text *messages, const struct inet_socket *inet,
			  const struct socket_facts *facts)
{
	struct inet_diag_msg entry = {
		.idiag_family = inet->socket.family,
		.idiag_state = facts->state,
		.id = { htons(facts->local.port), htons(facts->remote.port),
			.idiag_cookie = { facts->inode } },
		.idiag_rqueue = facts->received,
		.idiag_wqueue = facts->unsent,
		.idiag_uid = inet->owner,
		.idiag_inode = facts->inode,
	};
	uint8_t v6_only = socket_number(&inet->socket, OPTION_V6_ONLY);

	put_diag_address(entry.id.idiag_src, &facts->local, entry.idiag_family);
	put_diag_address(entry.id.idiag_dst, &facts->remote, entry.idiag_family);

	size_t start = netlink_add_message(messages, SOCK_DIAG_BY_FAMILY, &entry, sizeof(entry));

	if (entry.idiag_family == AF_INET6)
		netlink_add_attribute(messages, start, INET_DIAG_SKV6ONLY, &v6_only, 1);
}

static int dump_inet(const struct nlmsghdr *request, struct text *messages)
{
	const struct inet_diag_req_v2 *query = netlink_body(request, sizeof(*query));
	struct socket_facts facts;

	if (!query)
		return -EINVAL;
	list_for_each(struct inet_socket, inet, &inet_sockets, link) {
		if (census_describe_inet(inet, query->sdiag_family, query->sdiag_protocol,
					 &facts) &&
		    query->idiag_states & BIT(facts.state))
			add_inet_diag(messages, inet, &facts);
	}
	return 0;
}

static void add_unix_diag(struct text *messages, const struct unix_socket *self,
			  const struct socket_facts *facts, unsigned shown)
{
	struct unix_diag_msg entry = { AF_UNIX, self->socket.type, facts->state,
				       0,	facts->inode,	   { facts->inode } };
	struct unix_diag_rqlen queues = { facts->received, facts->unsent };
	size_t start = netlink_add_message(messages, SOCK_DIAG_BY_FAMILY, &entry, sizeof(entry));

	if (shown & UDIAG_SHOW_NAME && unix_is_named(self))
		netlink_add_attribute(messages, start, UNIX_DIAG_NAME, self->name.un.sun_path,
				      self->name.length - sizeof(sa_family_t));
	if (shown & UDIAG_SHOW_PEER && self->peer)
		netlink_add_number(messages, start, UNIX_DIAG_PEER,
				   inode_number(&self->peer->socket));
	if (shown & UDIAG_SHOW_RQLEN)
		netlink_add_attribute(messages, start, UNIX_DIAG_RQLEN, &queues, sizeof(queues));
}

static int dump_unix(const struct nlmsghdr *request, struct text *messages)
{
	const struct unix_diag_req *query = netlink_body(request, sizeof(*query));
	struct socket_facts facts;

	if (!query)
		return -EINVAL;
	list_for_each(struct unix_socket, self, &unix_sockets, link) {
		census_describe_unix(self, &facts);
		if (query->udiag_states & BIT(facts.state))
			add_unix_diag(messages, self, &facts, query->udiag_show);
	}
	return 0;
}

int census_answer_diag(const struct nlmsghdr *request, struct text *messages)
{
	const struct sock_diag_req *query = netlink_body(request, sizeof(*query));

	if (request->nlmsg_type != SOCK_DIAG_BY_FAMILY || !(request->nlmsg_flags & NLM_F_DUMP))
		return -EOPNOTSUPP;
	if (!query)
		return -EINVAL;
	if (family_is_inet(query->sdiag_family))
		return dump_inet(request, messages);
	if (query->sdiag_family == AF_UNIX)
		return dump_unix(request, messages);
	/* A guest can have no packet sockets, and its netlink ones go unlisted. */
	return query->sdiag_family == AF_PACKET || query->sdiag_family == AF_NETLINK ? 0 : -ENOENT;
}
