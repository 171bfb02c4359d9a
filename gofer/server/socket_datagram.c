/* What UDP and ping sockets need beyond the sentry's own calls: addresses and ancillary data. */
#include <netinet/in.h>
#include <netinet/udp.h>
#include <string.h>

#include "gofer/server/socket.h"

#define SEND_FLAGS (MSG_MORE | MSG_OOB | MSG_DONTROUTE | MSG_CONFIRM)
#define RECEIVE_FLAGS (MSG_PEEK | MSG_ERRQUEUE)

struct option_name {
	int level, name;
};

/* None chooses a route, needs a capability or loads a program. */
static const struct option_name options[] = {
	{ SOL_SOCKET, SO_TIMESTAMP },
	{ SOL_SOCKET, SO_TIMESTAMPNS },
	{ SOL_SOCKET, SO_RXQ_OVFL },
	{ SOL_SOCKET, SO_DONTROUTE },
	{ SOL_SOCKET, SO_NO_CHECK },
	{ SOL_SOCKET, SO_BINDTODEVICE },
	{ SOL_IP, IP_PKTINFO },
	{ SOL_IP, IP_RECVERR },
	{ SOL_IP, IP_RECVTTL },
	{ SOL_IP, IP_RECVTOS },
	{ SOL_IP, IP_RECVOPTS },
	{ SOL_IP, IP_RETOPTS },
	{ SOL_IP, IP_RECVORIGDSTADDR },
	{ SOL_IP, IP_UNICAST_IF },
	{ SOL_IP, IP_MULTICAST_IF },
	{ SOL_IP, IP_MULTICAST_TTL },
	{ SOL_IP, IP_MULTICAST_LOOP },
	{ SOL_IP, IP_MULTICAST_ALL },
	{ SOL_IP, IP_ADD_MEMBERSHIP },
	{ SOL_IP, IP_DROP_MEMBERSHIP },
	{ SOL_IP, MCAST_JOIN_GROUP },
	{ SOL_IP, MCAST_LEAVE_GROUP },
	{ SOL_IPV6, IPV6_RECVPKTINFO },
	{ SOL_IPV6, IPV6_RECVERR },
	{ SOL_IPV6, IPV6_RECVHOPLIMIT },
	{ SOL_IPV6, IPV6_RECVTCLASS },
	{ SOL_IPV6, IPV6_RECVORIGDSTADDR },
	{ SOL_IPV6, IPV6_DONTFRAG },
	{ SOL_IPV6, IPV6_UNICAST_IF },
	{ SOL_IPV6, IPV6_MULTICAST_IF },
	{ SOL_IPV6, IPV6_MULTICAST_HOPS },
	{ SOL_IPV6, IPV6_MULTICAST_LOOP },
	{ SOL_IPV6, IPV6_MULTICAST_ALL },
	{ SOL_IPV6, IPV6_JOIN_GROUP },
	{ SOL_IPV6, IPV6_LEAVE_GROUP },
	{ SOL_IPV6, MCAST_JOIN_GROUP },
	{ SOL_IPV6, MCAST_LEAVE_GROUP },
	{ SOL_UDP, UDP_CORK },
	{ SOL_UDP, UDP_SEGMENT },
	{ SOL_UDP, UDP_GRO },
	{ 0 },
};

static const struct option_name controls[] = {
	{ SOL_IP, IP_PKTINFO },	     { SOL_IP, IP_TOS },	  { SOL_IP, IP_TTL },
	{ SOL_IPV6, IPV6_PKTINFO },  { SOL_IPV6, IPV6_HOPLIMIT }, { SOL_IPV6, IPV6_TCLASS },
	{ SOL_IPV6, IPV6_DONTFRAG }, { SOL_UDP, UDP_SEGMENT },	  { 0 },
};

static bool is_listed(const struct option_name *list, int level, int name)
{
	for (; list->name; list++) {
		if (list->level == level && list->name == name)
			return true;
	}
	return false;
}

/* Steps through the headers exactly as the host will. */
static bool control_is_allowed(const char *control, size_t length)
{
	struct cmsghdr header;

	for (size_t at = 0; at + sizeof(header) <= length; at += CMSG_ALIGN(header.cmsg_len)) {
		memcpy(&header, control + at, sizeof(header));
		if (header.cmsg_len < sizeof(header) || header.cmsg_len > length - at ||
		    !is_listed(controls, header.cmsg_level, header.cmsg_type))
			return false;
	}
	return true;
}

static struct kept_socket *use_datagram_socket(gofer_handle handle)
{
	scoped_kept struct kept_socket *socket = kept_socket_use_ip(handle);

	return socket && socket->type == SOCK_DGRAM ? take(socket) : NULL;
}

static long handle_send(struct gofer_exchange *exchange)
{
	const struct gofer_socket_send *request = exchange->body;
	scoped_kept struct kept_socket *socket = use_datagram_socket(request->to.socket);

	if (!socket || request->to.length > sizeof(request->to.address) ||
	    request->control_length > exchange->data_size ||
	    !control_is_allowed(exchange->data, request->control_length))
		return -EINVAL;

	struct iovec bytes = { (void *)(exchange->data + request->control_length),
			       exchange->data_size - request->control_length };
	struct msghdr message = {
		.msg_name = request->to.length ? (void *)&request->to.address : NULL,
		.msg_namelen = request->to.length,
		.msg_iov = &bytes,
		.msg_iovlen = 1,
		.msg_control = (void *)exchange->data,
		.msg_controllen = request->control_length,
	};
	int flags = (int)(request->flags & SEND_FLAGS) | MSG_DONTWAIT | MSG_NOSIGNAL;

	return host_result(sendmsg(socket->fd, &message, flags));
}

static long handle_receive(struct gofer_exchange *exchange)
{
	const struct gofer_socket_receive *request = exchange->body;
	scoped_kept struct kept_socket *socket = use_datagram_socket(request->socket);

	if (!socket)
		return -EINVAL;

	struct gofer_socket_received *received = gofer_reply(exchange, sizeof(*received));
	struct iovec bytes = { received->bytes, min_t(size_t, request->size, GOFER_DATAGRAM_MAX) };
	struct msghdr message = {
		.msg_name = &received->source,
		.msg_namelen = sizeof(received->source),
		.msg_iov = &bytes,
		.msg_iovlen = 1,
		.msg_control = received->control,
		.msg_controllen = min(request->control_capacity, sizeof(received->control)),
	};
	int flags = (int)(request->flags & RECEIVE_FLAGS) | MSG_DONTWAIT | MSG_TRUNC;
	ssize_t length = recvmsg(socket->fd, &message, flags);

	if (length < 0)
		return -errno;
	received->source_length = message.msg_namelen;
	received->flags = message.msg_flags;
	received->control_length = message.msg_controllen;
	exchange->reply_size += min_t(size_t, length, bytes.iov_len);
	return length;
}

static long handle_set_option(struct gofer_exchange *exchange)
{
	const struct gofer_socket_option *option = exchange->body;
	scoped_kept struct kept_socket *socket = use_datagram_socket(option->socket);

	if (!socket || !is_listed(options, option->level, option->name))
		return -ENOPROTOOPT;
	return host_result(setsockopt(socket->fd, option->level, option->name, exchange->data,
				      exchange->data_size));
}

static long handle_get_option(struct gofer_exchange *exchange)
{
	const struct gofer_socket_option *option = exchange->body;
	scoped_kept struct kept_socket *socket = use_datagram_socket(option->socket);
	socklen_t length = min_t(size_t, option->room, GOFER_CONTROL_MAX);

	if (!socket || !is_listed(options, option->level, option->name))
		return -ENOPROTOOPT;

	void *value = gofer_reply(exchange, length);

	if (getsockopt(socket->fd, option->level, option->name, value, &length) < 0)
		return -errno;
	exchange->reply_size = min_t(size_t, exchange->reply_size, length);
	return 0;
}

const struct gofer_operation gofer_datagram_operations[] = {
	{ GOFER_SOCKET_SEND, sizeof(struct gofer_socket_send), handle_send },
	{ GOFER_SOCKET_RECEIVE, sizeof(struct gofer_socket_receive), handle_receive },
	{ GOFER_SOCKET_SET_OPTION, sizeof(struct gofer_socket_option), handle_set_option },
	{ GOFER_SOCKET_GET_OPTION, sizeof(struct gofer_socket_option), handle_get_option },
	{ 0 },
};
