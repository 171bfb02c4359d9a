/*
 * UDP and ping sockets in the gofer's namespace. Each is a host socket from the start. The sentry
 * receives on it and sends to its peer; addresses and ancillary data go through the gofer.
 */
#include <string.h>

#include "sentry/net/host_socket.h"
#include "sentry/net/inet.h"

static int datagram_bind(struct task *task, struct socket *socket,
			 const struct socket_address *address)
{
	struct endpoint local;
	int error = socket->protocol == IPPROTO_UDP
			    ? inet_parse_local(task, inet_of(socket), address, &local)
			    : 0;

	return error ?: host_request_address(task, socket, GOFER_SOCKET_BIND, address);
}

static int datagram_connect(struct task *task, struct socket *socket,
			    const struct socket_address *address, bool nonblock)
{
	return host_request_address(task, socket, GOFER_SOCKET_CONNECT, address);
}

static ssize_t datagram_send(struct task *task, struct socket *socket, struct message *message)
{
	size_t size = message->iov->left;

	if (!message->address && !message->control_length)
		return host_request_settle(task) ?: host_socket_send(task, socket, message);
	if (size > GOFER_DATAGRAM_MAX)
		return -EMSGSIZE;
	if (message->control_length > GOFER_CONTROL_MAX)
		return -ENOBUFS;

	struct gofer_socket_send request = { { socket->host->handle },
					     message->flags,
					     message->control_length };
	void *bytes = bounce_buffer();
	struct gofer_call call = {
		GOFER_SOCKET_SEND,
		GOFER_BODY(&request),
		.data = { { message->control, message->control_length }, { bytes, size } },
	};

	if (message->address) {
		/* An empty address is a bad one, which sendmsg() would take for none. */
		request.to.length = message->address->length ?: 1;
		request.to.address = message->address->storage;
	}
	if (message_get_bytes(message, bytes, size))
		return -EFAULT;

	long result = host_request(task, &call);

	if (result < 0)
		guest_iov_revert(message->iov, size);
	return result;
}

static ssize_t receive_through_gofer(struct task *task, struct socket *socket,
				     struct message *message)
{
	struct gofer_socket_receive request = {
		socket->host->handle,
		message->flags,
		min_t(size_t, message->iov->left, GOFER_DATAGRAM_MAX),
		message->control_capacity,
	};
	struct gofer_socket_received *received = bounce_buffer();
	struct gofer_call call = { GOFER_SOCKET_RECEIVE, GOFER_BODY(&request), .reply = received,
				   .reply_capacity = BOUNCE_SIZE };
	long length = host_request(task, &call);

	if (length < 0)
		return length;
	if (message->address)
		*message->address = (struct socket_address){ received->source_length,
							     .storage = received->source };
	message->result_flags = (int)received->flags;
	message->control_length = min(received->control_length, message->control_capacity);
	if (message->control_length)
		memcpy(message->control, received->control, message->control_length);
	return message_put_datagram(message, received->bytes, length);
}

static ssize_t datagram_receive(struct task *task, struct socket *socket, struct message *message)
{
	bool errors = message->flags & MSG_ERRQUEUE;
	unsigned events = host_socket_poll(socket);

	if (socket->error && !errors)
		return socket_take_error(socket);
	if (errors || (socket->host->ancillary && message->control && events & POLLIN))
		return receive_through_gofer(task, socket, message);
	if (!(events & (POLLIN | POLLERR)))
		return -EAGAIN;

	ssize_t result = host_socket_receive(task, socket, message);

	/* The host was asked not to wait, and so did not say that it never would. */
	if (result == -EAGAIN && events & POLLRDHUP && !(message->flags & MSG_DONTWAIT))
		return 0;
	return result;
}

/* Gives OPTION_IS_COMMON for an option that is not the gofer's to handle. */
static int request_option(struct task *task, struct socket *socket, struct socket_option *option,
			  bool set)
{
	struct gofer_socket_option request = { socket->host->handle, option->level, option->name,
					       option->length };
	struct gofer_call call = {
		set ? GOFER_SOCKET_SET_OPTION : GOFER_SOCKET_GET_OPTION,
		GOFER_BODY(&request),
		.data = { { option->bytes, set ? option->length : 0 } },
		.reply = option->bytes,
		.reply_capacity = option->length,
	};

	if (host_option_is_readable(option->level, option->name))
		return OPTION_IS_COMMON;

	int result = (int)host_request(task, &call);

	if (!result && !set)
		option->length = call.reply_size;
	return result == -ENOPROTOOPT ? OPTION_IS_COMMON : result;
}

static int datagram_set_option(struct task *task, struct socket *socket,
			       struct socket_option *option)
{
	int result = request_option(task, socket, option, true);

	if (!result)
		socket->host->ancillary = true;
	return result;
}

static int datagram_get_option(struct task *task, struct socket *socket,
			       struct socket_option *option)
{
	return request_option(task, socket, option, false);
}

static const struct socket_ops host_datagram_ops = {
	.bind = datagram_bind,
	.connect = datagram_connect,
	.shutdown = host_socket_shutdown,
	.send = datagram_send,
	.receive = datagram_receive,
	.set_option = datagram_set_option,
	.get_option = datagram_get_option,
	.name = host_socket_name,
	.measure = host_socket_measure,
	.poll = host_socket_poll,
	.close = inet_close,
};

struct socket *host_datagram_create(struct task *task, int family, int protocol)
{
	struct socket *socket = inet_new(sizeof(struct inet_socket), &host_datagram_ops, family,
					 protocol, task->cred->fsuid);

	if (!socket)
		return err_ptr(-ENOBUFS);

	int error = host_request_create(task, socket) ?: host_socket_watch(socket);

	if (error) {
		socket_close(socket);
		return err_ptr(error);
	}
	return socket;
}
