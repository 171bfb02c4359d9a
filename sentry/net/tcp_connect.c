/* Where a TCP connection goes: to another guest, through the host, or through the warden. */
#include "sentry/net/net.h"
#include "sentry/net/tcp.h"

static int call_through_host(struct task *task, struct tcp_socket *self,
			     const struct socket_address *address)
{
	struct socket *socket = tcp_base(self);
	int error = tcp_need_host_socket(task, self);

	/* A shutdown that came too early was refused, but holds for the connection. */
	if (!error && socket->shut)
		host_socket_shutdown(task, socket, socket->shut);
	error = error ?: host_request_address(task, socket, GOFER_SOCKET_CONNECT, address);
	if (error)
		return error;
	socket->host->carries_stream = true;
	/* The connection's success is announced as room. */
	socket->lacked_room = true;
	error = host_socket_watch(socket);
	if (error)
		host_socket_detach(socket);
	return error;
}

static void warden_answered(struct egress_wait *wait, int fd)
{
	struct tcp_socket *self = container_of(wait, struct tcp_socket, egress);
	int error = fd < 0 ? fd : tcp_carry_on_host(self, fd, true);

	/* To the guest, a host port that is kept from it is one on which nobody listens. */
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

/* Sockets that share a port may not also share a peer. */
static bool addresses_are_taken(const struct endpoint *local, const struct endpoint *remote)
{
	struct inet_socket *holder = NULL;

	while ((holder = inet_next_holder(holder, IPPROTO_TCP, local->port))) {
		if (endpoint_equal(&holder->local, local) &&
		    endpoint_equal(&holder->remote, remote) &&
		    tcp_of(&holder->socket)->state != TCP_CLOSE)
			return true;
	}
	return false;
}

/* A guest's listener comes before anything outside. */
static int call_from_sentry(struct task *task, struct tcp_socket *self,
			    const struct endpoint *remote)
{
	struct inet_socket *inet = &self->inet;

	if (!inet->holds_port && inet_bind(inet, &inet->bound))
		return -EADDRNOTAVAIL;

	struct endpoint local = inet_source_for(inet, remote);

	if (addresses_are_taken(&local, remote))
		return -EADDRNOTAVAIL;
	inet->local = local;
	inet->remote = *remote;

	struct inet_socket *found =
		endpoint_is_own(remote) ? inet_find(IPPROTO_TCP, &inet->local, remote) : NULL;

	if (endpoint_equal(&inet->local, remote)) {
		tcp_stream_join(self, self);
		tcp_stream_shutdown(self, tcp_base(self)->shut);
	} else if (found) {
		self->state = TCP_SYN_SENT;
		list_append(&tcp_of(&found->socket)->callers, &self->queue_link);
		tcp_admit_callers(tcp_of(&found->socket));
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

static int connect_locked(struct task *task, struct tcp_socket *self,
			  const struct socket_address *address, bool nonblock)
{
	struct socket *socket = tcp_base(self);
	bool first = self->phase == TCP_PHASE_IDLE;

	if (address->length < sizeof(sa_family_t))
		return -EINVAL;
	if (address->family == AF_UNSPEC) {
		if (!socket->listening && tcp_state(self) != TCP_CLOSE)
			socket->error = ECONNRESET;
		else if (!socket->error)
			socket->error = -host_socket_take_error(socket);
		tcp_disconnect(self, true);
		return 0;
	}
	if (self->phase == TCP_PHASE_ABANDONED)
		return -EINVAL;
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

		tcp_disconnect(self, true);
		return error ?: -ECONNABORTED;
	}
	self->phase = TCP_PHASE_CONNECTED;
	return 0;
}

int tcp_connect(struct task *task, struct socket *socket, const struct socket_address *address,
		bool nonblock)
{
	struct tcp_socket *self = tcp_of(socket);
	int error = mutex_lock(task, &self->setup);

	if (error)
		return error;
	error = connect_locked(task, self, address, nonblock);
	mutex_unlock(&self->setup);
	return error;
}
