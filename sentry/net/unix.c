#include "sentry/net/unix.h"

#include "sentry/net/host_socket.h"
#include "sentry/net/packet.h"
#include "sentry/net/rights.h"

DEFINE_LIST(unix_sockets);

/*
 * Sockets that met a full queue or backlog at their destination. One list serves every destination,
 * since a socket may be sending to several at once, and waking too many is harmless.
 */
static DEFINE_LIST(stalled);

int unix_stall(struct unix_socket *self)
{
	if (list_empty(&self->stall_link))
		list_append(&stalled, &self->stall_link);
	return -EAGAIN;
}

void unix_wake_stalled(void)
{
	DEFINE_LIST(waking);

	list_splice(&waking, &stalled);
	while (!list_empty(&waking)) {
		struct unix_socket *self = list_first(&waking, struct unix_socket, stall_link);

		list_remove(&self->stall_link);
		socket_notify_room(&self->socket);
	}
}

static struct unix_socket *unix_new(int type)
{
	struct unix_socket *self = socket_new(sizeof(*self), &unix_ops, AF_UNIX, type, 0);

	if (!self)
		return NULL;
	self->name = (struct socket_address){ sizeof(sa_family_t), .family = AF_UNIX };
	mutex_init(&self->naming);
	list_init(&self->backlog);
	list_init(&self->stall_link);
	list_append(&unix_sockets, &self->link);
	return self;
}

struct socket *unix_create(struct task *task, int type, int protocol)
{
	if (protocol && protocol != PF_UNIX)
		return err_ptr(-EPROTONOSUPPORT);
	if (type == SOCK_RAW)
		type = SOCK_DGRAM;
	if (type != SOCK_STREAM && type != SOCK_DGRAM && type != SOCK_SEQPACKET)
		return err_ptr(-ESOCKTNOSUPPORT);

	struct unix_socket *self = unix_new(type);

	return self ? &self->socket : err_ptr(-ENOBUFS);
}

static void set_peer_identity(struct socket *socket, pid_t pid, struct cred *cred)
{
	cred_put(socket->peer_cred);
	socket->peer_cred = cred_get(cred);
	socket->peer_pid = pid;
}

void unix_set_peer(struct unix_socket *self, struct unix_socket *peer)
{
	struct unix_socket *old = self->peer;

	if (peer)
		socket_get(&peer->socket);
	self->peer = peer;
	if (!old)
		return;
	if (old != peer && self->socket.packet_count) {
		packet_purge(&self->socket);
		unix_wake_stalled();
		if (old->peer == self) {
			old->socket.error = ECONNRESET;
			socket_notify(&old->socket, POLLERR);
		}
	}
	socket_put(&old->socket);
}

void unix_pair(struct task *task, struct socket *first, struct socket *second)
{
	unix_set_peer(unix_of(first), unix_of(second));
	unix_set_peer(unix_of(second), unix_of(first));
	set_peer_identity(first, task->process->pid, task->cred);
	set_peer_identity(second, task->process->pid, task->cred);
}

static void leave_bridge(struct unix_socket *self)
{
	if (self->bridged)
		host_socket_detach(&self->socket);
	self->bridged = false;
}

static int connect_datagram(struct unix_socket *self, struct unix_socket *target)
{
	if (!unix_may_send(self, target))
		return -EPERM;
	leave_bridge(self);
	unix_set_peer(self, target);
	return 0;
}

/* The connection is complete at once. Its far end waits in the listener's backlog. */
static int connect_stream(struct task *task, struct unix_socket *self, struct unix_socket *listener)
{
	if (!listener->socket.listening || listener->socket.shut & SHUT_RECEIVE)
		return -ECONNREFUSED;
	if (listener->backlog_length > listener->backlog_limit)
		return unix_stall(self);
	if (self->peer || self->bridged)
		return -EISCONN;
	if (self->socket.listening)
		return -EINVAL;

	struct unix_socket *served = unix_new(self->socket.type);

	if (!served)
		return -ENOBUFS;
	served->name = listener->name;
	served->socket.options.numbers[OPTION_PASS_CREDENTIALS] =
		socket_number(&listener->socket, OPTION_PASS_CREDENTIALS);
	unix_pair(task, &self->socket, &served->socket);
	set_peer_identity(&self->socket, listener->socket.peer_pid, listener->socket.peer_cred);
	list_append(&listener->backlog, &served->backlog_link);
	listener->backlog_length++;
	socket_notify(&listener->socket, POLL_READABLE);
	socket_notify_room(&self->socket);
	return 0;
}

static int unix_connect(struct task *task, struct socket *socket,
			const struct socket_address *address, bool nonblock)
{
	struct unix_socket *self = unix_of(socket);
	scoped_path struct path unbound = { 0 };

	if (socket->type == SOCK_DGRAM && address->length >= sizeof(sa_family_t) &&
	    address->family == AF_UNSPEC) {
		leave_bridge(self);
		unix_set_peer(self, NULL);
		return 0;
	}

	int error = unix_check_address(address) ?: unix_name_for_credentials(self);
	struct unix_socket *target = err_ptr(error) ?: unix_find(task, self, address, &unbound);

	if (is_err(target))
		return ptr_err(target);
	if (!target && socket->type == SOCK_DGRAM)
		leave_bridge(self);
	if (!target)
		return unix_bridge_connect(task, self, &unbound);
	if (socket->type == SOCK_DGRAM)
		return connect_datagram(self, target);
	return connect_stream(task, self, target);
}

static int listen_locked(struct task *task, struct unix_socket *self, unsigned backlog)
{
	struct socket *socket = &self->socket;

	if (socket->host && !socket->listening && !self->peer && !self->bridged &&
	    host_request_listen(task, socket, backlog))
		host_socket_detach(socket);
	if (!unix_is_named(self) || self->peer || self->bridged)
		return -EINVAL;
	if (socket->listening)
		unix_wake_stalled();
	socket->listening = true;
	self->backlog_limit = backlog;
	/* What those who connect will be told. */
	set_peer_identity(socket, task->process->pid, task->cred);
	return 0;
}

static int unix_listen(struct task *task, struct socket *socket, unsigned backlog)
{
	struct unix_socket *self = unix_of(socket);
	int error = socket->type == SOCK_DGRAM ? -EOPNOTSUPP : mutex_lock(task, &self->naming);

	if (error)
		return error;
	error = listen_locked(task, self, backlog);
	mutex_unlock(&self->naming);
	return error;
}

static struct socket *take_connection(struct unix_socket *listener)
{
	struct unix_socket *served =
		list_first(&listener->backlog, struct unix_socket, backlog_link);

	list_remove(&served->backlog_link);
	if (listener->backlog_length-- > listener->backlog_limit)
		unix_wake_stalled();
	return &served->socket;
}

static struct socket *unix_accept(struct socket *socket, struct socket_address *peer)
{
	if (socket->type == SOCK_DGRAM)
		return err_ptr(-EOPNOTSUPP);
	if (!unix_of(socket)->backlog_length) {
		if (!socket->listening)
			return err_ptr(-EINVAL);
		if (socket->shut & SHUT_RECEIVE)
			return err_ptr(socket->file->flags & O_NONBLOCK ? -EAGAIN : -EINVAL);
		return socket->host ? host_socket_ops.accept(socket, peer) : err_ptr(-EAGAIN);
	}

	struct socket *served = take_connection(unix_of(socket));

	*peer = unix_of(served)->peer->name;
	return served;
}

static void shut(struct socket *socket, unsigned directions)
{
	socket->shut |= directions;
	socket_notify(socket, WAIT_ANY_EVENT);
}

static int unix_shutdown(struct task *task, struct socket *socket, unsigned directions)
{
	struct unix_socket *peer = unix_of(socket)->peer;

	if (unix_of(socket)->bridged)
		return host_socket_shutdown(task, socket, directions);
	shut(socket, directions);
	if (peer && socket->type != SOCK_DGRAM)
		shut(&peer->socket, (directions & SHUT_SEND ? SHUT_RECEIVE : 0) |
					    (directions & SHUT_RECEIVE ? SHUT_SEND : 0));
	else
		unix_wake_stalled();
	return 0;
}

static int unix_name(struct socket *socket, struct socket_address *address, bool peer)
{
	const struct unix_socket *named = peer ? unix_of(socket)->peer : unix_of(socket);

	if (!named)
		return unix_of(socket)->bridged ? host_socket_name(socket, address, true)
						: -ENOTCONN;
	*address = named->name;
	return 0;
}

static int unix_get_option(struct task *task, struct socket *socket, struct socket_option *option)
{
	return unix_of(socket)->bridged ? host_socket_ops.get_option(task, socket, option)
					: OPTION_IS_COMMON;
}

static void unix_close(struct socket *socket)
{
	struct unix_socket *self = unix_of(socket), *peer = take(self->peer);

	list_remove(&self->link);
	list_remove(&self->stall_link);
	unix_unbind(self);
	if (socket->type == SOCK_DGRAM && socket->packet_count > UNIX_DATAGRAM_BACKLOG)
		unix_wake_stalled();
	while (self->backlog_length) {
		struct socket *refused = take_connection(self);

		unix_of(refused)->peer->socket.error = ECONNRESET;
		socket_close(refused);
	}
	if (peer && socket->type != SOCK_DGRAM) {
		if (socket->packet_count)
			peer->socket.error = ECONNRESET;
		shut(&peer->socket, SHUT_BOTH);
	}
	if (peer)
		socket_put(&peer->socket);
	rights_collect_soon();
}

const struct socket_ops unix_ops = {
	.bind = unix_bind,
	.connect = unix_connect,
	.listen = unix_listen,
	.accept = unix_accept,
	.shutdown = unix_shutdown,
	.send = unix_send,
	.receive = unix_receive,
	.get_option = unix_get_option,
	.name = unix_name,
	.measure = unix_measure,
	.poll = unix_poll,
	.close = unix_close,
};
