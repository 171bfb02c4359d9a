#include "sentry/net/calls.h"

#include "sentry/fs/poll/poll.h"
#include "sentry/net/host_socket.h"
#include "sentry/net/net.h"
#include "sentry/net/socket.h"
#include "sentry/signal/signal.h"

/* How long one call may still wait. */
struct patience {
	struct socket *socket;
	unsigned events;
	nanoseconds timeout, deadline;
	uint64_t seen; /* the socket's change_count before the last attempt */
};

static bool is_nonblocking(const struct socket *socket)
{
	return socket->file->flags & O_NONBLOCK;
}

static struct patience patience_for(struct socket *socket, unsigned events, bool nonblock)
{
	nanoseconds timeout =
		events & POLLOUT ? socket->options.send_timeout : socket->options.receive_timeout;

	return (struct patience){
		.socket = socket,
		.events = poll_interest(events) | POLLERR | POLLHUP,
		.timeout = nonblock ? -1 : timeout,
		.deadline = timeout > 0 ? deadline_after(timeout) : NO_DEADLINE,
		.seen = socket->change_count,
	};
}

/* Returns 0 when another attempt is due. */
static int await_change(struct task *task, struct patience *patience)
{
	struct socket *socket = patience->socket;
	int error = 0;

	if (patience->timeout < 0)
		return -EAGAIN;
	/* An attempt that dropped the kernel lock may have missed the news. */
	if (socket->change_count == patience->seen) {
		host_events_listen();
		error = waitq_wait_for(task, &socket->changed, patience->events,
				       patience->deadline);
		host_events_stop_listening();
	}
	patience->seen = socket->change_count;
	if (error == -ETIMEDOUT)
		return -EAGAIN;
	/* A restart would begin the timeout afresh. */
	return error && patience->timeout ? -EINTR : error;
}

/* The same, after a send that found no room. */
static int await_room(struct task *task, struct patience *patience)
{
	struct socket *socket = patience->socket;

	socket->lacked_room = true;
	/* Room that came while the attempt was unlocked was not known to be lacked. */
	if (socket->change_count != patience->seen && socket->ops->poll(socket) & POLLOUT)
		socket_notify_room(socket);
	return await_change(task, patience);
}

struct socket *socket_create(struct task *task, int family, int type, int protocol)
{
	if (family < 0 || family >= AF_MAX)
		return err_ptr(-EAFNOSUPPORT);
	if (type > SOCK_PACKET)
		return err_ptr(-EINVAL);
	switch (family) {
	case AF_UNIX:
		return unix_create(task, type, protocol);
	case AF_INET:
	case AF_INET6:
		return inet_create(task, family, type, protocol);
	case AF_NETLINK:
		return netlink_create(type, protocol);
	case AF_PACKET:
		return err_ptr(-EPERM);
	default:
		return err_ptr(-EAFNOSUPPORT);
	}
}

int socket_bind(struct task *task, struct socket *socket, const struct socket_address *address)
{
	return socket->ops->bind ? socket->ops->bind(task, socket, address) : -EOPNOTSUPP;
}

int socket_connect(struct task *task, struct socket *socket, const struct socket_address *address)
{
	struct patience patience = patience_for(socket, POLLOUT, is_nonblocking(socket));

	for (;;) {
		if (!socket->ops->connect)
			return -EOPNOTSUPP;

		int result = socket->ops->connect(task, socket, address, patience.timeout < 0);

		if (result != -EAGAIN && result != -EINPROGRESS && result != -EALREADY)
			return result;

		int error = await_change(task, &patience);

		if (error == -EAGAIN)
			return result == -EALREADY && patience.timeout > 0 ? -EINPROGRESS : result;
		if (error)
			return error;
	}
}

int socket_listen(struct task *task, struct socket *socket, int backlog)
{
	static long limit = -1;

	if (!socket->ops->listen)
		return -EOPNOTSUPP;
	if (limit < 0)
		limit = net_setting("sys/net/core/somaxconn", BACKLOG_DEFAULT);
	return socket->ops->listen(task, socket, min_t(unsigned, backlog, limit));
}

struct socket *socket_accept(struct task *task, struct socket *socket, struct socket_address *peer)
{
	struct patience patience = patience_for(socket, POLLIN, is_nonblocking(socket));

	while (socket->ops->accept) {
		struct socket *accepted = socket->ops->accept(socket, peer);

		if (accepted != err_ptr(-EAGAIN))
			return accepted;

		int error = await_change(task, &patience);

		if (error)
			return err_ptr(error);
	}
	return err_ptr(-EOPNOTSUPP);
}

int socket_shutdown(struct task *task, struct socket *socket, int how)
{
	static const unsigned directions[] = {
		[SHUT_RD] = SHUT_RECEIVE,
		[SHUT_WR] = SHUT_SEND,
		[SHUT_RDWR] = SHUT_BOTH,
	};

	if (!socket->ops->shutdown)
		return -EOPNOTSUPP;
	if ((unsigned)how >= ARRAY_SIZE(directions))
		return -EINVAL;
	return socket->ops->shutdown(task, socket, directions[how]);
}

/* Bytes that have moved are reported first, and what broke a TCP connection by the next call. */
static ssize_t partial_result(struct socket *socket, size_t moved, ssize_t error)
{
	if (!moved)
		return error;
	if (socket->family != AF_UNIX && (error == -ECONNRESET || error == -ETIMEDOUT ||
					  error == -EHOSTUNREACH || error == -ENETUNREACH))
		socket->error = (int)-error;
	return (ssize_t)moved;
}

ssize_t socket_send(struct task *task, struct socket *socket, struct message *message)
{
	struct patience patience = patience_for(socket, POLLOUT, message->flags & MSG_DONTWAIT);
	ssize_t result;

	do {
		result = socket->ops->send(task, socket, message);
		if (result >= 0) {
			message->moved += result;
			if (socket->type != SOCK_STREAM || !message->iov->left)
				return (ssize_t)message->moved;
		} else if (result == -EAGAIN) {
			result = await_room(task, &patience);
		}
	} while (result >= 0);

	result = partial_result(socket, message->moved, result);
	if (result == -EPIPE && socket->type == SOCK_STREAM && !(message->flags & MSG_NOSIGNAL))
		signal_send_self(task, SIGPIPE);
	return result;
}

/* How many bytes satisfy a receive. */
static size_t receive_target(const struct socket *socket, const struct message *message)
{
	if (socket->type != SOCK_STREAM || message->flags & (MSG_PEEK | MSG_OOB))
		return 0;
	if (message->flags & MSG_WAITALL)
		return message->iov->left;
	return min_t(size_t, message->iov->left, socket_number(socket, OPTION_RECEIVE_LOW_WATER));
}

ssize_t socket_receive(struct task *task, struct socket *socket, struct message *message)
{
	bool nonblock = message->flags & MSG_DONTWAIT ||
			(family_is_inet(socket->family) && message->flags & MSG_ERRQUEUE) ||
			(socket->type == SOCK_STREAM && message->flags & MSG_OOB);
	struct patience patience = patience_for(socket, POLLIN, nonblock);
	size_t target = receive_target(socket, message);
	ssize_t result;

	do {
		result = socket->ops->receive(task, socket, message);
		if (result >= 0) {
			message->moved += result;
			if (!result || message->moved >= target || message->boundary)
				return (ssize_t)message->moved;
		} else if (result == -EAGAIN) {
			result = await_change(task, &patience);
		}
	} while (result >= 0);
	return partial_result(socket, message->moved, result);
}

ssize_t socket_sendfile(struct task *task, struct file *out, struct host_fd *in, off_t *offset,
			size_t count)
{
	struct socket *socket = socket_of_file(out);

	if (!socket)
		return -EOPNOTSUPP;

	struct patience patience = patience_for(socket, POLLOUT, is_nonblocking(socket));
	size_t moved = 0;
	ssize_t result;

	do {
		result = host_socket_sendfile(socket, in, offset, count - moved);
		if (result >= 0) {
			moved += result;
			if (!result || moved == count)
				return (ssize_t)moved;
		} else if (result == -EAGAIN) {
			result = await_room(task, &patience);
		}
	} while (result >= 0);

	result = partial_result(socket, moved, result);
	if (result == -EPIPE)
		signal_send_self(task, SIGPIPE);
	return result;
}
