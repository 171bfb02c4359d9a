/* Sending and receiving on Unix sockets. A stream too is a queue of packets, read piecemeal. */
#include <linux/sockios.h>
#include <string.h>
#include <sys/ioctl.h>

#include "sentry/net/host_socket.h"
#include "sentry/net/packet.h"
#include "sentry/net/rights.h"
#include "sentry/net/unix.h"

#define STREAM_PACKET_MAX (64UL << 10)
/* A datagram may be this much smaller than the send buffer, and no larger. */
#define DATAGRAM_MARGIN 32
/* The user and group of a message that was sent with no credentials. */
#define UNKNOWN_ID 65534

static int check_credentials(const struct task *task, const struct ucred *claimed)
{
	const struct cred *cred = task->cred;
	uid_t uid = claimed->uid;
	gid_t gid = claimed->gid;

	if (uid == NO_ID || gid == NO_ID)
		return -EINVAL;
	if (claimed->pid != task->process->pid && !task_capable(task, CAP_SYS_ADMIN))
		return -EPERM;
	if (uid != cred->uid && uid != cred->euid && uid != cred->suid &&
	    !task_capable(task, CAP_SETUID))
		return -EPERM;
	if (gid != cred->gid && gid != cred->egid && gid != cred->sgid &&
	    !task_capable(task, CAP_SETGID))
		return -EPERM;
	return task_find(claimed->pid) ? 0 : -ESRCH;
}

/* Files go with the first packet of a send alone. */
static int parse_control(struct task *task, const struct message *message,
			 struct ucred *credentials, struct rights **rights)
{
	struct cmsghdr *header = NULL;
	int error = 0;

	*credentials = (struct ucred){ 0, UNKNOWN_ID, UNKNOWN_ID };
	while (!error && (header = message_next_control(message, header))) {
		if (is_err(header))
			return ptr_err(header);
		if (header->cmsg_level != SOL_SOCKET)
			continue;

		size_t size = control_payload_size(header);

		if (header->cmsg_type == SCM_RIGHTS) {
			error = rights_add(task, rights, (const int *)CMSG_DATA(header),
					   message->moved ? 0 : size / sizeof(int));
		} else if (header->cmsg_type == SCM_CREDENTIALS && size == sizeof(*credentials)) {
			memcpy(credentials, CMSG_DATA(header), size);
			error = check_credentials(task, credentials);
		} else {
			error = -EINVAL;
		}
	}
	return error;
}

/* A connection that is not accepted yet may still come to want them. */
static bool wants_credentials(const struct unix_socket *from, const struct unix_socket *to)
{
	return socket_number(&from->socket, OPTION_PASS_CREDENTIALS) ||
	       socket_number(&to->socket, OPTION_PASS_CREDENTIALS) || !to->socket.file;
}

static size_t send_buffer(const struct unix_socket *self)
{
	return socket_number(&self->socket, OPTION_SEND_BUFFER);
}

static bool is_congested(const struct unix_socket *from, const struct unix_socket *to)
{
	return to->peer != from && to->socket.packet_count > UNIX_DATAGRAM_BACKLOG;
}

static struct unix_socket *stream_destination(struct unix_socket *self,
					      const struct message *message)
{
	if (message->address)
		return err_ptr(self->peer ? -EISCONN : -EOPNOTSUPP);
	if (!self->peer)
		return err_ptr(-ENOTCONN);
	return self->socket.shut & SHUT_SEND ? err_ptr(-EPIPE) : self->peer;
}

/* What a sender of datagrams or packets is told before Linux looks for their destination. */
static int check_sender(struct unix_socket *self, const struct message *message)
{
	bool addressed = message->address && self->socket.type == SOCK_DGRAM;
	int error = addressed ? unix_check_address(message->address) : 0;

	error = error ?: unix_name_for_credentials(self);
	if (error)
		return error;
	if (message->iov->left > send_buffer(self) - DATAGRAM_MARGIN)
		return -EMSGSIZE;
	return socket_take_error(&self->socket) ?: self->socket.shut & SHUT_SEND ? -EPIPE : 0;
}

/* NULL and `unbound` as from unix_find(). */
static struct unix_socket *datagram_destination(struct task *task, struct unix_socket *self,
						const struct message *message, struct path *unbound)
{
	struct unix_socket *target = self->peer ?: err_ptr(-ENOTCONN);
	int error = check_sender(self, message);

	if (error)
		return err_ptr(error);
	if (message->address && self->socket.type == SOCK_DGRAM)
		target = unix_find(task, self, message->address, unbound);
	if (is_err_or_null(target))
		return target;
	if (target->socket.closed) {
		unix_set_peer(self, NULL);
		return err_ptr(-ECONNREFUSED);
	}
	if (!unix_may_send(self, target))
		return err_ptr(-EPERM);
	if (target->socket.shut & SHUT_RECEIVE)
		return err_ptr(-EPIPE);
	return is_congested(self, target) ? err_ptr(unix_stall(self)) : target;
}

ssize_t unix_send(struct task *task, struct socket *socket, struct message *message)
{
	struct unix_socket *self = unix_of(socket);
	bool stream = socket->type == SOCK_STREAM;
	scoped_rights struct rights *rights = NULL;
	scoped_path struct path unbound = { 0 };
	struct ucred credentials;

	if (self->bridged && (!message->address || socket->type != SOCK_DGRAM))
		return host_socket_send(task, socket, message);

	int error = 0;

	if (socket->type == SOCK_SEQPACKET)
		error = socket_take_error(socket) ?: self->peer ? 0 : -ENOTCONN;
	error = error ?: parse_control(task, message, &credentials, &rights);
	if (error)
		return error;
	if (message->flags & MSG_OOB)
		return -EOPNOTSUPP;

	struct unix_socket *target = stream ? stream_destination(self, message)
					    : datagram_destination(task, self, message, &unbound);
	size_t length = message->iov->left;

	if (is_err(target))
		return ptr_err(target);
	if (!target)
		return unix_bridge_send(task, self, &unbound, message);
	if (stream && !length)
		return 0;
	if (socket->send_cost >= send_buffer(self))
		return -EAGAIN;
	if (stream)
		length = min(length, min(send_buffer(self) / 2, STREAM_PACKET_MAX));

	struct packet *packet = packet_from_message(message, length);

	if (is_err(packet))
		return ptr_err(packet);
	if (!credentials.pid && wants_credentials(self, target))
		credentials =
			(struct ucred){ task->process->pid, task->cred->uid, task->cred->gid };
	packet->credentials = credentials;
	packet->rights = take(rights);
	packet_charge_sender(packet, socket);
	packet_enqueue(&target->socket, packet);
	return (ssize_t)length;
}

/* The name that the sender has now, which it may have taken since. */
static void give_source(const struct packet *packet, struct message *message)
{
	if (message->address && unix_is_named(unix_of(packet->sender)))
		*message->address = unix_of(packet->sender)->name;
}

static void give_credentials(const struct socket *socket, const struct ucred *credentials,
			     struct message *message)
{
	if (socket_number(socket, OPTION_PASS_CREDENTIALS))
		message_add_control(message, SOL_SOCKET, SCM_CREDENTIALS, credentials,
				    sizeof(*credentials));
}

static size_t unread(const struct packet *packet)
{
	return packet->length - packet->consumed;
}

/* The packet where a receive begins, and how far into its unread bytes: see SO_PEEK_OFF. */
static struct packet *first_to_read(const struct socket *socket, int flags, size_t *skip)
{
	*skip = flags & MSG_PEEK ? max(socket_number(socket, OPTION_PEEK_OFFSET), 0) : 0;
	list_for_each(struct packet, packet, &socket->packets, link) {
		if (!*skip || *skip < unread(packet))
			return packet;
		*skip -= unread(packet);
	}
	return NULL;
}

static void move_peek_offset(struct socket *socket, ssize_t distance)
{
	int *offset = &socket->options.numbers[OPTION_PEEK_OFFSET];

	if (*offset >= 0)
		*offset = (int)min(max(*offset + distance, 0L), (long)INT_MAX);
}

static ssize_t receive_datagram(struct task *task, struct socket *socket, struct packet *packet,
				size_t skip, struct message *message)
{
	size_t room = message->iov->left;
	ssize_t result = packet_give(packet, skip, message);

	if (result >= 0) {
		give_source(packet, message);
		give_credentials(socket, &packet->credentials, message);
		if (packet->rights)
			rights_install(task, packet->rights, message);
	}
	if (message->flags & MSG_PEEK) {
		move_peek_offset(socket, (ssize_t)(room - message->iov->left));
		return result;
	}
	move_peek_offset(socket, -(ssize_t)packet->length);
	if (socket->packet_count > UNIX_DATAGRAM_BACKLOG)
		unix_wake_stalled();
	packet_discard(socket, packet);
	return result;
}

/* One receive joins no two writers' bytes if it names the writer, and ends at passed files. */
static ssize_t receive_stream(struct task *task, struct socket *socket, struct packet *packet,
			      size_t skip, struct message *message)
{
	bool peek = message->flags & MSG_PEEK;
	bool named = socket_number(socket, OPTION_PASS_CREDENTIALS);
	struct ucred writer = packet->credentials;
	ssize_t total = 0;

	if (!message->moved) {
		give_source(packet, message);
		give_credentials(socket, &writer, message);
	}
	/* With no room left a receive still takes the first packet's files, and a peek the next. */
	do {
		if (named && memcmp(&writer, &packet->credentials, sizeof(writer)) != 0) {
			message->boundary = true;
			break;
		}

		struct packet *next = list_next(&socket->packets, packet, link);
		size_t wanted = min(unread(packet) - skip, message->iov->left);
		const char *bytes = packet->bytes + packet->consumed + skip;

		if (wanted && guest_iov_write(message->iov, bytes, wanted) != (ssize_t)wanted) {
			message->boundary = true;
			return total ?: -EFAULT;
		}
		total += (ssize_t)wanted;
		move_peek_offset(socket, peek ? (ssize_t)wanted : -(ssize_t)wanted);
		if (packet->rights) {
			rights_install(task, packet->rights, message);
			message->boundary = true;
		}
		if (!peek) {
			rights_free(take(packet->rights));
			packet->consumed += wanted;
			if (!unread(packet))
				packet_discard(socket, packet);
		}
		packet = next;
		skip = 0;
	} while (packet && (message->iov->left || peek) && !message->boundary);
	return total;
}

/* Whether its host part, if it has one, can bring it bytes or connections. */
static bool hears_host(const struct unix_socket *self)
{
	const struct socket *socket = &self->socket;

	return socket->host &&
	       (self->bridged || socket->listening || (socket->type == SOCK_DGRAM && !self->peer));
}

ssize_t unix_receive(struct task *task, struct socket *socket, struct message *message)
{
	bool stream = socket->type == SOCK_STREAM;
	size_t skip;

	if (hears_host(unix_of(socket)) && (unix_of(socket)->bridged || !socket->packet_count) &&
	    host_socket_poll(socket) & POLLIN)
		return host_socket_receive(task, socket, message);
	if (socket->type != SOCK_DGRAM && !unix_of(socket)->peer && !unix_of(socket)->bridged)
		return stream ? -EINVAL : -ENOTCONN;
	if (message->flags & MSG_OOB)
		return stream ? -EINVAL : -EOPNOTSUPP;

	struct packet *packet = first_to_read(socket, message->flags, &skip);

	if (socket->error && !(stream && packet))
		return socket_take_error(socket);
	if (packet && stream)
		return receive_stream(task, socket, packet, skip, message);
	if (packet)
		return receive_datagram(task, socket, packet, skip, message);
	if (!(socket->shut & SHUT_RECEIVE) ||
	    (socket->type == SOCK_DGRAM && message->flags & MSG_DONTWAIT))
		return -EAGAIN;
	if (stream && !message->moved)
		give_credentials(socket, &(struct ucred){ 0 }, message);
	return 0;
}

int unix_measure(struct socket *socket, unsigned request)
{
	const struct packet *first = packet_first(socket);

	if (unix_of(socket)->bridged || (hears_host(unix_of(socket)) && !first))
		return host_socket_measure(socket, request);
	if (request == SIOCOUTQ)
		return (int)socket->send_cost;
	if (request != SIOCINQ)
		return 0;
	if (socket->listening)
		return -EINVAL;
	if (!first)
		return 0;
	return (int)(socket->type == SOCK_DGRAM ? first->length
						: socket->packet_bytes - first->consumed);
}

unsigned unix_poll(struct socket *socket)
{
	struct unix_socket *self = unix_of(socket);
	unsigned events = socket_poll_state(socket);

	if (self->bridged)
		return host_socket_poll(socket);
	if (socket->packet_count || self->backlog_length ||
	    (hears_host(self) && host_socket_poll(socket) & POLLIN))
		events |= POLL_READABLE;
	if (socket->listening)
		return events;
	if (socket->type != SOCK_DGRAM && !self->peer)
		events |= POLLHUP;
	if (self->peer && is_congested(self, self->peer))
		unix_stall(self);
	else if (socket_has_send_room(socket))
		events |= POLL_WRITABLE;
	return events;
}
