/* Making IP sockets and giving them addresses. */
#include "gofer/server/socket.h"

#include <netinet/in.h>
#include <string.h>

#include "gofer/server/net.h"

static unsigned offered;

static bool is_offered(const struct gofer_socket_create *kind)
{
	int echo = kind->family == AF_INET ? IPPROTO_ICMP : IPPROTO_ICMPV6;

	if (kind->family != AF_INET && kind->family != AF_INET6)
		return false;
	if (kind->type == SOCK_STREAM)
		return kind->protocol == IPPROTO_TCP;
	return offered & GOFER_NET_IP && kind->type == SOCK_DGRAM &&
	       (kind->protocol == IPPROTO_UDP || kind->protocol == echo);
}

static long handle_create(struct gofer_exchange *exchange)
{
	const struct gofer_socket_create *kind = exchange->body;

	if (!is_offered(kind))
		return -EPERM;

	int fd = socket(kind->family, kind->type | SOCK_NONBLOCK | SOCK_CLOEXEC, kind->protocol);

	if (fd < 0)
		return errno == EMFILE ? -ENFILE : -errno;
	return kept_socket_hand_over(exchange, fd, kind->family, kind->type);
}

static long handle_close(struct gofer_exchange *exchange)
{
	gofer_handle handle;

	for (size_t at = 0; at + sizeof(handle) <= exchange->data_size; at += sizeof(handle)) {
		memcpy(&handle, exchange->data + at, sizeof(handle));
		kept_socket_forget(handle);
	}
	return 0;
}

static long handle_bind(struct gofer_exchange *exchange)
{
	const struct gofer_socket_address *at = exchange->body;
	scoped_kept struct kept_socket *socket = kept_socket_use_ip(at->socket);

	if (!socket || at->length > sizeof(at->address))
		return -EINVAL;
	return host_result(bind(socket->fd, (const struct sockaddr *)&at->address, at->length));
}

static long handle_connect(struct gofer_exchange *exchange)
{
	const struct gofer_socket_address *to = exchange->body;
	scoped_kept struct kept_socket *socket = kept_socket_use_ip(to->socket);

	if (!socket || to->length > sizeof(to->address))
		return -EINVAL;
	if (connect(socket->fd, (const struct sockaddr *)&to->address, to->length) < 0 &&
	    errno != EINPROGRESS)
		return -errno;
	if (socket->type == SOCK_STREAM)
		kept_socket_forget(to->socket);
	return 0;
}

static long handle_listen(struct gofer_exchange *exchange)
{
	const struct gofer_socket_listen *request = exchange->body;
	scoped_kept struct kept_socket *socket = kept_socket_use(request->socket);

	if (!socket)
		return -EINVAL;
	if (listen(socket->fd, (int)request->backlog) < 0)
		return -errno;
	kept_socket_forget(request->socket);
	return 0;
}

static long handle_features(struct gofer_exchange *exchange)
{
	return offered;
}

static const struct gofer_operation common_operations[] = {
	{ GOFER_NETWORK_FEATURES, 0, handle_features },
	{ GOFER_SOCKET_CLOSE, 0, handle_close },
	{ GOFER_SOCKET_LISTEN, sizeof(struct gofer_socket_listen), handle_listen },
	{ 0 },
};

static const struct gofer_operation server_operations[] = {
	{ GOFER_SOCKET_CREATE, sizeof(struct gofer_socket_create), handle_create },
	{ GOFER_SOCKET_BIND, sizeof(struct gofer_socket_address), handle_bind },
	{ 0 },
};

static const struct gofer_operation client_operations[] = {
	{ GOFER_SOCKET_CONNECT, sizeof(struct gofer_socket_address), handle_connect },
	{ 0 },
};

void gofer_net_allow(unsigned features)
{
	static const struct {
		unsigned features;
		const struct gofer_operation *operations;
	} tables[] = {
		{ GOFER_NET_IP | GOFER_NET_LISTEN, server_operations },
		{ GOFER_NET_IP | GOFER_NET_LISTEN, gofer_network_operations },
		{ GOFER_NET_IP, client_operations },
		{ GOFER_NET_IP, gofer_datagram_operations },
		{ GOFER_NET_CONNECT_FILES, gofer_connect_file_operations },
		{ GOFER_NET_BIND_FILES, gofer_bind_file_operations },
		{ GOFER_NET_EGRESS, gofer_egress_operations },
	};

	offered = features;
	kept_sockets_init();
	gofer_operations_add(common_operations);
	for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
		if (features & tables[i].features)
			gofer_operations_add(tables[i].operations);
	}
}
