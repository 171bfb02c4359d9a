/* TCP listeners and their backlogs. */
#include "sentry/net/net.h"
#include "sentry/net/tcp.h"

static void offer(struct tcp_socket *listener, struct tcp_socket *served,
		  const struct endpoint *from, const struct endpoint *to)
{
	served->inet.local = *to;
	served->inet.remote = *from;
	list_append(&listener->backlog, &served->queue_link);
	listener->backlog_length++;
	socket_notify(tcp_base(listener), POLL_READABLE);
}

bool tcp_admit_stranger(struct tcp_socket *listener, int *fd, const struct endpoint *from,
			const struct endpoint *to)
{
	/* The host has accepted it already, so it cannot be made to wait as a guest would be. */
	struct tcp_socket *served =
		listener->backlog_length < BACKLOG_DEFAULT ? tcp_new_served(listener) : NULL;

	if (!served)
		return false;
	if (tcp_carry_on_host(served, take_fd(fd), true))
		socket_close(tcp_base(served));
	else
		offer(listener, served, from, to);
	return true;
}

void tcp_admit_callers(struct tcp_socket *listener)
{
	while (!list_empty(&listener->callers) &&
	       listener->backlog_length <= listener->backlog_limit) {
		struct tcp_socket *caller =
			list_first(&listener->callers, struct tcp_socket, queue_link);
		struct tcp_socket *served = tcp_new_served(listener);

		list_remove(&caller->queue_link);
		if (!served) {
			tcp_stream_fail(caller, ECONNREFUSED);
			continue;
		}
		tcp_stream_join(caller, served);
		/* A shutdown from before listen() is inherited. */
		if (tcp_base(listener)->shut)
			tcp_stream_shutdown(served, tcp_base(listener)->shut);
		offer(listener, served, &caller->inet.local, &caller->inet.remote);
	}
}

static int start_listening(struct task *task, struct tcp_socket *self, unsigned backlog)
{
	struct inet_socket *inet = &self->inet;

	if (!net_offers(NET_SEES_NAMESPACE)) {
		if (!inet->holds_port)
			return inet_bind(inet, &inet->bound);
		return inet_port_conflicts(inet, &inet->local) ? -EADDRINUSE : 0;
	}

	int error = tcp_need_host_socket(task, self)
			    ?: host_request_listen(task, tcp_base(self), backlog);

	if (!error)
		tcp_hold_host_port(self);
	return error;
}

int tcp_listen(struct task *task, struct socket *socket, unsigned backlog)
{
	struct tcp_socket *self = tcp_of(socket);
	int error = mutex_lock(task, &self->setup);

	if (error)
		return error;
	if (self->phase != TCP_PHASE_IDLE)
		error = -EINVAL;
	else if (!socket->listening)
		error = start_listening(task, self, backlog);
	if (!error) {
		socket->listening = true;
		self->backlog_limit = backlog;
		tcp_admit_callers(self);
	}
	mutex_unlock(&self->setup);
	return error;
}

static struct socket *accept_from_host(struct tcp_socket *listener, struct socket_address *peer)
{
	scoped_close int fd = host_socket_accept(tcp_base(listener), peer);

	if (fd < 0)
		return err_ptr(fd);

	struct tcp_socket *served = tcp_new_served(listener);

	if (!served)
		return err_ptr(-ENOBUFS);

	int error = tcp_carry_on_host(served, take_fd(&fd), false);

	if (error) {
		socket_close(tcp_base(served));
		return err_ptr(error);
	}
	return tcp_base(served);
}

static struct tcp_socket *take_served(struct tcp_socket *listener)
{
	struct tcp_socket *served = list_first(&listener->backlog, struct tcp_socket, queue_link);

	list_remove(&served->queue_link);
	listener->backlog_length--;
	return served;
}

struct socket *tcp_accept(struct socket *socket, struct socket_address *peer)
{
	struct tcp_socket *self = tcp_of(socket);

	if (!socket->listening)
		return err_ptr(-EINVAL);
	if (!self->backlog_length)
		return socket->host ? accept_from_host(self, peer) : err_ptr(-EAGAIN);

	struct tcp_socket *served = take_served(self);

	tcp_admit_callers(self);
	endpoint_format(&served->inet.remote, socket->family, peer);
	return tcp_base(served);
}

void tcp_turn_away_callers(struct tcp_socket *listener)
{
	list_for_each_safe(struct tcp_socket, caller, &listener->callers, queue_link) {
		list_remove(&caller->queue_link);
		tcp_stream_fail(caller, ECONNREFUSED);
	}
	while (listener->backlog_length) {
		struct tcp_socket *served = take_served(listener);

		tcp_stream_leave(served, true);
		socket_close(tcp_base(served));
	}
}
