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

static struct tcp_socket *tcp_new_served(struct tcp_socket *listener)
{
	struct tcp_socket *served = tcp_new(tcp_base(listener)->family, listener->inet.owner);

	if (!served)
		return NULL;
	tcp_base(served)->options = tcp_base(listener)->options;
	served->phase = TCP_PHASE_CONNECTED;
	return served;
}

/* Has the host carry the connection. Takes over `fd`, and returns 0 or -errno. */
static int carry_on_host(struct tcp_socket *self, int fd, bool stands_in)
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

/* Learns what the host made of a request for any port. */
static void hold_host_port(struct tcp_socket *self)
{
	struct socket_address address;
	struct endpoint local;

	if (!host_socket_name(tcp_base(self), &address, false) &&
	    !endpoint_parse(&local, tcp_base(self)->family, &address))
		inet_hold_port(&self->inet, &local);
}

/* A socket gets its host part only when it needs one, and again after each disconnection. */
static int need_host_socket(struct task *task, struct tcp_socket *self)
{
	struct socket *socket = tcp_base(self);
	struct socket_address address = { 0 };

	if (socket->host)
		return 0;

	int error = host_request_create(task, socket);

	if (error)
		return error;
	socket_options_replay(socket);
	if (!self->inet.local.port && endpoint_is_wildcard(&self->inet.local))
		return 0;
	endpoint_format(&self->inet.local, socket->family, &address);
	error = host_request_address(task, socket, GOFER_SOCKET_BIND, &address);
	if (error)
		host_socket_detach(socket);
	return error;
}

static int bind_locked(struct task *task, struct tcp_socket *self,
		       const struct socket_address *address)
{
	struct endpoint local;
	int error = inet_parse_local(task, &self->inet, address, &local);

	if (error)
		return error;
	if (self->phase != TCP_PHASE_IDLE)
		return -EINVAL;
	if (net_offers(NET_SEES_NAMESPACE)) {
		error = need_host_socket(task, self)
				?: host_request_address(task, tcp_base(self), GOFER_SOCKET_BIND,
							address);
		if (!error)
			hold_host_port(self);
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
	if (carry_on_host(served, take_fd(fd), true))
		socket_close(tcp_base(served));
	else
		offer(listener, served, from, to);
	return true;
}

/* Completes as many of the callers' connections as the backlog has room for. */
static void admit_callers(struct tcp_socket *listener)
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

	int error =
		need_host_socket(task, self) ?: host_request_listen(task, tcp_base(self), backlog);

	if (!error)
		hold_host_port(self);
	return error;
}

static int tcp_listen(struct task *task, struct socket *socket, unsigned backlog)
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
		admit_callers(self);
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

	int error = carry_on_host(served, take_fd(&fd), false);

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

static struct socket *tcp_accept(struct socket *socket, struct socket_address *peer)
{
	struct tcp_socket *self = tcp_of(socket);

	if (!socket->listening)
		return err_ptr(-EINVAL);
	if (!self->backlog_length)
		return socket->host ? accept_from_host(self, peer) : err_ptr(-EAGAIN);

	struct tcp_socket *served = take_served(self);

	admit_callers(self);
	endpoint_format(&served->inet.remote, socket->family, peer);
	return tcp_base(served);
}

static void turn_away_callers(struct tcp_socket *listener)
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

/* Makes it as it was after bind(). */
static void disconnect(struct tcp_socket *self, bool reset)
{
	struct socket *socket = tcp_base(self);

	turn_away_callers(self);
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

static int call_through_host(struct task *task, struct tcp_socket *self,
			     const struct socket_address *address)
{
	struct socket *socket = tcp_base(self);
	int error = need_host_socket(task, self)
			    ?: host_request_address(task, socket, GOFER_SOCKET_CONNECT, address);

	if (error)
		return error;
	socket->host->carries_stream = true;
	error = host_socket_watch(socket);
	if (error)
		host_socket_detach(socket);
	return error;
}

static void warden_answered(struct egress_wait *wait, int fd)
{
	struct tcp_socket *self = container_of(wait, struct tcp_socket, egress);
	int error = fd < 0 ? fd : carry_on_host(self, fd, true);

	/* To the guest, a port of the host's that is kept from it is one on which nobody listens.
	 */
	if (error == -EACCES && endpoint_is_own(&self->inet.remote))
		error = -ECONNREFUSED;
	if (error) {
		tcp_stream_fail(self, -error);
		return;
	}
	self->state = TCP_CLOSE;
	socket_notify(tcp_base(self), POLL_WRITABLE);
}

static void call_through_warden(struct task *task, struct tcp_socket *self)
{
	self->state = TCP_SYN_SENT;
	self->egress.answered = warden_answered;

	int error = egress_connect(task, &self->egress, &self->inet.remote);

	if (error)
		warden_answered(&self->egress, error);
}

/* A guest's listener comes before anything outside. */
static int call_from_sentry(struct task *task, struct tcp_socket *self,
			    const struct endpoint *remote)
{
	struct inet_socket *inet = &self->inet;

	if (!inet->holds_port && inet_bind(inet, &inet->bound))
		return -EADDRNOTAVAIL;
	inet->local = inet_source_for(inet, remote);
	inet->remote = *remote;

	struct inet_socket *found =
		endpoint_is_own(remote) ? inet_find(IPPROTO_TCP, &inet->local, remote) : NULL;

	if (found) {
		self->state = TCP_SYN_SENT;
		list_append(&tcp_of(&found->socket)->callers, &self->queue_link);
		admit_callers(tcp_of(&found->socket));
	} else if (endpoint_equal(&inet->local, remote)) {
		tcp_stream_join(self, self);
	} else if (net_offers(GOFER_NET_EGRESS)) {
		call_through_warden(task, self);
	} else {
		tcp_stream_fail(self, ECONNREFUSED);
	}
	return 0;
}

static int start_call(struct task *task, struct tcp_socket *self,
		      const struct socket_address *address)
{
	const struct endpoint *local = &self->inet.local;
	struct endpoint remote;
	int error = inet_parse_remote(&self->inet, tcp_base(self)->family, address, &remote);

	if (error)
		return error;
	tcp_base(self)->error = 0;

	bool any_source = endpoint_is_wildcard(local);

	if (!any_source && endpoint_is_v4(local) != endpoint_is_v4(&remote))
		return -ENETUNREACH;

	bool within = endpoint_is_own(&remote) && (any_source || endpoint_is_own(local));

	if (net_offers(GOFER_NET_IP) && !(within && inet_find(IPPROTO_TCP, local, &remote)))
		return call_through_host(task, self, address);
	if (!within && !net_offers(GOFER_NET_EGRESS))
		return -ENETUNREACH;
	return call_from_sentry(task, self, &remote);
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
	return socket->shut & SHUT_SEND ? TCP_FIN_WAIT2 : TCP_ESTABLISHED;
}

static int connect_locked(struct task *task, struct tcp_socket *self,
			  const struct socket_address *address, bool nonblock)
{
	struct socket *socket = tcp_base(self);
	bool first = self->phase == TCP_PHASE_IDLE;

	if (address->length < sizeof(sa_family_t))
		return -EINVAL;
	if (address->family == AF_UNSPEC) {
		disconnect(self, true);
		return 0;
	}
	if (socket->listening || self->phase == TCP_PHASE_CONNECTED)
		return -EISCONN;
	if (first) {
		int error = start_call(task, self, address);

		if (error)
			return error;
		self->phase = TCP_PHASE_CONNECTING;
		if (nonblock)
			return -EINPROGRESS;
	}

	int state = tcp_state(self);

	if (state == TCP_SYN_SENT)
		return first ? -EINPROGRESS : -EALREADY;
	if (state == TCP_CLOSE) {
		int error = socket_take_error(socket) ?: host_socket_take_error(socket);

		disconnect(self, true);
		return error ?: -ECONNABORTED;
	}
	self->phase = TCP_PHASE_CONNECTED;
	return 0;
}

static int tcp_connect(struct task *task, struct socket *socket,
		       const struct socket_address *address, bool nonblock)
{
	struct tcp_socket *self = tcp_of(socket);
	int error = mutex_lock(task, &self->setup);

	if (error)
		return error;
	error = connect_locked(task, self, address, nonblock);
	mutex_unlock(&self->setup);
	return error;
}

static int tcp_shutdown(struct task *task, struct socket *socket, unsigned directions)
{
	struct tcp_socket *self = tcp_of(socket);
	int error = mutex_lock(task, &self->setup);

	if (error)
		return error;
	if (tcp_is_on_host(self))
		error = host_socket_shutdown(task, socket, directions);
	else if (!socket->listening && self->state != TCP_SYN_SENT)
		error = tcp_stream_shutdown(self, directions);
	else if (!socket->listening || directions & SHUT_RECEIVE)
		disconnect(self, true);
	mutex_unlock(&self->setup);
	return error;
}

static ssize_t tcp_send(struct task *task, struct socket *socket, struct message *message)
{
	/* As where net.ipv4.tcp_fastopen leaves it off for clients. */
	if (message->flags & MSG_FASTOPEN)
		return -EOPNOTSUPP;
	if (tcp_is_on_host(tcp_of(socket)))
		return host_socket_send(task, socket, message);
	return tcp_stream_send(tcp_of(socket), message);
}

static ssize_t tcp_receive(struct task *task, struct socket *socket, struct message *message)
{
	if (tcp_is_on_host(tcp_of(socket)))
		return socket_take_error(socket) ?: host_socket_receive(task, socket, message);
	return tcp_stream_receive(tcp_of(socket), message);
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
	endpoint_format(peer ? &self->inet.remote : &self->inet.local, socket->family, address);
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
	disconnect(tcp_of(socket), linger_resets(socket->options.linger));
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
