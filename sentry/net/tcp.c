#include "sentry/net/tcp.h"

#include <linux/sockios.h>
#include <string.h>
#include <sys/ioctl.h>

#include "sentry/net/net.h"

#define CONGESTION_NAME_SIZE 16

static const struct socket_ops tcp_ops;

static struct tcp_socket *tcp_new(int family, uid_t owner)
{
	struct tcp_socket *self = inet_new(sizeof(*self), &tcp_ops, family, IPPROTO_TCP, owner);

	if (!self)
		return NULL;
	self->state = TCP_CLOSE;
	mutex_init(&self->setup);
	list_init(&self->backlog);
	list_init(&self->callers);
	list_init(&self->queue_link);
	return self;
}

struct socket *tcp_create(struct task *task, int family)
{
	struct tcp_socket *self = tcp_new(family, task->cred->fsuid);

	return self ? tcp_base(self) : err_ptr(-ENOBUFS);
}

struct tcp_socket *tcp_new_served(struct tcp_socket *listener)
{
	struct tcp_socket *served = tcp_new(tcp_base(listener)->family, listener->inet.owner);

	if (!served)
		return NULL;
	tcp_base(served)->options = tcp_base(listener)->options;
	served->phase = TCP_PHASE_CONNECTED;
	return served;
}

int tcp_carry_on_host(struct tcp_socket *self, int fd, bool stands_in)
{
	struct socket *socket = tcp_base(self);

	host_socket_detach(socket);

	int error = host_socket_attach(socket, fd, GOFER_NO_HANDLE) ?: host_socket_watch(socket);

	if (error) {
		host_socket_detach(socket);
		return error;
	}
	socket->host->carries_stream = true;
	socket->host->stands_in = stands_in;
	return 0;
}

static bool is_plainly_on_host(struct tcp_socket *self)
{
	return tcp_is_on_host(self) && !tcp_base(self)->host->stands_in;
}

void tcp_hold_host_port(struct tcp_socket *self)
{
	struct socket_address address;
	struct endpoint local;

	if (!host_socket_name(tcp_base(self), &address, false) &&
	    !endpoint_parse(&local, tcp_base(self)->family, &address))
		inet_hold_port(&self->inet, &local);
}

int tcp_need_host_socket(struct task *task, struct tcp_socket *self)
{
	struct socket *socket = tcp_base(self);
	struct socket_address address = { 0 };

	if (socket->host)
		return 0;

	int error = host_request_create(task, socket);

	if (error)
		return error;
	error = socket_options_replay(socket);
	if (!error && (self->inet.local.port || !endpoint_is_wildcard(&self->inet.local))) {
		endpoint_format(&self->inet.local, socket->family, &address);
		error = host_request_address(task, socket, GOFER_SOCKET_BIND, &address);
	}
	if (error)
		host_socket_detach(socket);
	return error;
}

/* getsockname() goes on showing a port that was given up. */
static void remember_port(struct tcp_socket *self)
{
	if (is_plainly_on_host(self))
		tcp_hold_host_port(self);
	self->last_port = self->inet.local.port ?: self->last_port;
}

/* A connection that is over gives up any port that bind() did not ask for. */
static int release_ended(struct tcp_socket *self)
{
	struct socket *socket = tcp_base(self);

	if (socket->listening || self->inet.bound.port || tcp_state(self) != TCP_CLOSE)
		return -EINVAL;
	remember_port(self);
	if (tcp_is_on_host(self)) {
		long held = host_socket_measure(socket, SIOCINQ);

		/* Bytes that the host still holds would be lost with its socket. */
		if (held)
			return held < 0 ? held : -EINVAL;
		tcp_stream_fail(self, socket->error ?: -host_socket_take_error(socket));
	}
	host_socket_detach(socket);
	inet_disconnect(&self->inet);
	return 0;
}

static int bind_locked(struct task *task, struct tcp_socket *self,
		       const struct socket_address *address)
{
	struct endpoint local;
	int error = inet_parse_local(task, &self->inet, address, &local);

	if (!error && self->phase != TCP_PHASE_IDLE)
		error = release_ended(self);
	if (error)
		return error;
	if (net_offers(NET_SEES_NAMESPACE)) {
		error = tcp_need_host_socket(task, self)
				?: host_request_address(task, tcp_base(self), GOFER_SOCKET_BIND,
							address);
		if (!error)
			tcp_hold_host_port(self);
	} else {
		error = inet_bind(&self->inet, &local);
	}
	if (!error)
		self->inet.bound = local;
	return error;
}

static int tcp_bind(struct task *task, struct socket *socket, const struct socket_address *address)
{
	struct tcp_socket *self = tcp_of(socket);
	int error = mutex_lock(task, &self->setup);

	if (error)
		return error;
	error = bind_locked(task, self, address);
	mutex_unlock(&self->setup);
	return error;
}

void tcp_disconnect(struct tcp_socket *self, bool reset)
{
	struct socket *socket = tcp_base(self);

	if (!socket->closed)
		remember_port(self);
	tcp_turn_away_callers(self);
	egress_cancel(&self->egress);
	list_remove(&self->queue_link);
	tcp_stream_leave(self, reset);
	if (socket->listening || tcp_is_on_host(self) || !self->inet.bound.port)
		host_socket_detach(socket);
	inet_disconnect(&self->inet);
	self->phase = TCP_PHASE_IDLE;
	socket->listening = false;
	socket->shut = 0;
	socket_notify(socket, WAIT_ANY_EVENT);
}

int tcp_state(struct tcp_socket *self)
{
	struct socket *socket = tcp_base(self);
	struct socket_option info = { SOL_TCP, TCP_INFO, sizeof(uint8_t) };

	if (socket->listening)
		return TCP_LISTEN;
	if (is_plainly_on_host(self))
		return host_socket_get_option(socket, &info) ? TCP_CLOSE : (uint8_t)info.bytes[0];
	if (tcp_is_on_host(self))
		return host_socket_poll(socket) & POLLRDHUP ? TCP_CLOSE_WAIT : TCP_ESTABLISHED;
	if (self->state != TCP_ESTABLISHED)
		return self->state;
	if (self->finished)
		return TCP_CLOSE_WAIT;
	return self->said_finished ? TCP_FIN_WAIT2 : TCP_ESTABLISHED;
}

static int tcp_shutdown(struct task *task, struct socket *socket, unsigned directions)
{
	struct tcp_socket *self = tcp_of(socket);
	int error = mutex_lock(task, &self->setup);

	if (error)
		return error;
	if (self->phase == TCP_PHASE_CONNECTING && tcp_state(self) != TCP_SYN_SENT)
		self->phase =
			tcp_state(self) == TCP_CLOSE ? TCP_PHASE_ABANDONED : TCP_PHASE_CONNECTED;
	if (tcp_is_on_host(self))
		error = host_socket_shutdown(task, socket, directions);
	else if (!socket->listening && self->state != TCP_SYN_SENT)
		error = tcp_stream_shutdown(self, directions);
	else if (!socket->listening || directions & SHUT_RECEIVE)
		tcp_disconnect(self, true);
	mutex_unlock(&self->setup);
	return error;
}

static ssize_t tcp_send(struct task *task, struct socket *socket, struct message *message)
{
	/* As where net.ipv4.tcp_fastopen leaves it off for clients. */
	if (message->flags & MSG_FASTOPEN)
		return -EOPNOTSUPP;
	if (tcp_is_on_host(tcp_of(socket)))
		return socket_take_error(socket) ?: host_socket_send(task, socket, message);
	return tcp_stream_send(tcp_of(socket), message);
}

/* An error that was kept for later comes after the bytes that the host still holds. */
static ssize_t receive_from_host(struct task *task, struct socket *socket, struct message *message)
{
	ssize_t result = host_socket_receive(task, socket, message);

	return result > 0 ? result : socket_take_error(socket) ?: result;
}

static ssize_t tcp_receive(struct task *task, struct socket *socket, struct message *message)
{
	if (tcp_is_on_host(tcp_of(socket)))
		return receive_from_host(task, socket, message);
	if (socket->listening && !(message->flags & MSG_ERRQUEUE))
		return -ENOTCONN;
	return tcp_stream_receive(tcp_of(socket), message);
}

static bool sizes_a_buffer(const struct socket_option *option)
{
	int name = option->name;

	return option->level == SOL_SOCKET && (name == SO_SNDBUF || name == SO_RCVBUF ||
					       name == SO_SNDBUFFORCE || name == SO_RCVBUFFORCE);
}

static int tcp_set_option(struct task *task, struct socket *socket, struct socket_option *option)
{
	struct tcp_socket *self = tcp_of(socket);

	if (option_is(option, SOL_IPV6, IPV6_V6ONLY) && socket->family == AF_INET6 &&
	    self->inet.local.port)
		return -EINVAL;
	if ((option_is(option, SOL_TCP, TCP_CORK) && !option->number) ||
	    (option_is(option, SOL_TCP, TCP_NODELAY) && option->number))
		tcp_stream_push(self);
	if (self->received.length && option_is(option, SOL_SOCKET, SO_RCVLOWAT))
		socket_notify(socket, POLL_READABLE);
	/* A larger buffer can give a waiting sender room that no receive will then announce. */
	if (self->peer && sizes_a_buffer(option)) {
		socket_notify_room(socket);
		socket_notify_room(tcp_base(self->peer));
	}
	return OPTION_IS_COMMON;
}

/* Nothing is ever lost or late within the sentry, so most of the figures are zero. */
static int get_info(struct tcp_socket *self, struct socket_option *option)
{
	struct tcp_info info = {
		.tcpi_state = tcp_state(self),
		.tcpi_snd_mss = TCP_LOOPBACK_SEGMENT,
		.tcpi_rcv_mss = TCP_LOOPBACK_SEGMENT,
		.tcpi_advmss = TCP_LOOPBACK_SEGMENT,
		.tcpi_pmtu = LOOPBACK_MTU,
		.tcpi_unacked = self->backlog_length,
		.tcpi_sacked = self->backlog_limit,
	};

	return option_answer(option, &info, sizeof(info));
}

static int tcp_get_option(struct task *task, struct socket *socket, struct socket_option *option)
{
	static const char congestion[CONGESTION_NAME_SIZE] = "reno";
	struct tcp_socket *self = tcp_of(socket);

	if (is_plainly_on_host(self))
		return OPTION_IS_COMMON;
	if (option_is(option, SOL_TCP, TCP_INFO))
		return get_info(self, option);
	if (option_is(option, SOL_TCP, TCP_CONGESTION))
		return option_answer(option, congestion, sizeof(congestion));
	if (option_is(option, SOL_TCP, TCP_MAXSEG) && self->peer)
		return option_answer_number(option, TCP_LOOPBACK_SEGMENT);
	if (option_is(option, SOL_IP, IP_MTU))
		return self->peer ? option_answer_number(option, UINT16_MAX) : -ENOTCONN;
	return OPTION_IS_COMMON;
}

static int tcp_name(struct socket *socket, struct socket_address *address, bool peer)
{
	struct tcp_socket *self = tcp_of(socket);

	if (is_plainly_on_host(self))
		return host_socket_name(socket, address, peer);
	if (peer && self->state != TCP_ESTABLISHED && !tcp_is_on_host(self))
		return -ENOTCONN;

	struct endpoint name = peer ? self->inet.remote : self->inet.local;

	name.port = name.port ?: self->last_port;
	endpoint_format(&name, socket->family, address);
	return 0;
}

static int tcp_measure(struct socket *socket, unsigned request)
{
	if (tcp_is_on_host(tcp_of(socket)))
		return host_socket_measure(socket, request);
	if (socket->listening && request != SIOCATMARK)
		return -EINVAL;
	return tcp_stream_measure(tcp_of(socket), request);
}

static unsigned tcp_poll(struct socket *socket)
{
	struct tcp_socket *self = tcp_of(socket);

	if (self->backlog_length)
		return POLL_READABLE;
	if (socket->listening)
		return socket->host ? host_socket_poll(socket) : 0;
	if (tcp_is_on_host(self))
		return host_socket_poll(socket) | (socket->error ? POLLERR : 0);
	return tcp_stream_poll(self);
}

static void tcp_close(struct socket *socket)
{
	tcp_disconnect(tcp_of(socket), linger_resets(socket->options.linger));
	inet_close(socket);
}

static const struct socket_ops tcp_ops = {
	.bind = tcp_bind,
	.connect = tcp_connect,
	.listen = tcp_listen,
	.accept = tcp_accept,
	.shutdown = tcp_shutdown,
	.send = tcp_send,
	.receive = tcp_receive,
	.set_option = tcp_set_option,
	.get_option = tcp_get_option,
	.name = tcp_name,
	.measure = tcp_measure,
	.poll = tcp_poll,
	.close = tcp_close,
};
