#include "sentry/net/host_socket.h"

#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>

#include "base/alloc.h"
#include "jail/socket_options.h"
#include "sentry/fs/owner.h"
#include "sentry/net/socket.h"

#define WATCHED_EVENTS (POLL_READABLE | POLL_WRITABLE | POLLPRI | POLLRDHUP)

/*
 * The host tells a socket's whole state, and not what changed. TCP announces room only once it was
 * lacked, or with a change of state, so otherwise the news is of the bytes.
 */
static bool brings_room(const struct socket *socket, unsigned events)
{
	if (!(events & POLLOUT))
		return false;
	return socket->lacked_room || socket->protocol != IPPROTO_TCP || !(events & POLLIN) ||
	       events & (POLLERR | POLLHUP | POLLRDHUP);
}

static void announce(struct host_source *source, unsigned events)
{
	struct host_socket *host = container_of(source, struct host_socket, source);
	struct socket *socket = host->owner;
	unsigned room = brings_room(socket, events) ? socket_room_events(socket) : 0;

	if (events & POLLPRI && socket->file)
		file_owner_signal_urgent(socket->file);
	socket_notify(socket,
		      (events & ~POLL_WRITABLE) | room | (events & POLLIN ? POLL_READABLE : 0));
}

/* Takes over the reference, even if it fails. */
static int attach(struct socket *socket, struct host_fd *fd)
{
	struct host_socket *host = fd ? new_object(struct host_socket) : NULL;

	if (!host) {
		host_fd_put(fd);
		return -ENOBUFS;
	}
	*host = (struct host_socket){ fd, socket, { fd->number, announce } };
	socket->host = host;
	return 0;
}

int host_socket_attach(struct socket *socket, int fd, gofer_handle handle)
{
	int error = attach(socket, host_fd_adopt(fd));

	if (error)
		host_request_close(handle);
	else
		socket->host->handle = handle;
	return error;
}

void socket_gains_owner(struct file *file)
{
	struct socket *socket = socket_of_file(file);

	if (!socket || !socket->host || socket->host->signals)
		return;
	/* News that has waited for a listener would otherwise raise a signal now. */
	host_events_fetch();
	host_events_expire();
	socket->host->signals = true;
	host_events_listen();
}

int host_socket_watch(struct socket *socket)
{
	if (socket->file && socket->file->owner)
		socket_gains_owner(socket->file);
	return host_events_add(&socket->host->source, WATCHED_EVENTS) ? -ENOBUFS : 0;
}

void host_socket_detach(struct socket *socket)
{
	struct host_socket *host = take(socket->host);

	if (!host)
		return;
	host_events_remove(&host->source);
	if (host->signals)
		host_events_stop_listening();
	host_fd_put(host->fd);
	host_request_close(host->handle);
	free(host);
}

static int descriptor(const struct socket *socket)
{
	return socket->host->fd->number;
}

ssize_t host_socket_send(struct task *task, struct socket *socket, struct message *message)
{
	scoped_host_fd struct host_fd *fd = host_fd_get(socket->host->fd);
	int flags = (message->flags & (MSG_OOB | MSG_MORE)) | MSG_DONTWAIT | MSG_NOSIGNAL;
	bool stream = socket->type == SOCK_STREAM;
	void *buffer = bounce_buffer();
	size_t wanted = min(message->iov->left, BOUNCE_SIZE);

	if (socket->family == AF_UNIX && message->control_length) {
		log_unsupported("ancillary data on a Unix socket that leaves the sandbox");
		return -EOPNOTSUPP;
	}
	if (wanted < message->iov->left) {
		if (!stream)
			return -EMSGSIZE;
		flags &= ~MSG_OOB;
	}

	ssize_t size = wanted ? guest_iov_read(message->iov, buffer, wanted) : 0;

	if (size < 0 || (!stream && (size_t)size < wanted))
		return -EFAULT;

	ssize_t sent = unlocked_host_call(send(fd->number, buffer, size, flags));

	guest_iov_revert(message->iov, size - max(sent, 0L));
	return sent;
}

static ssize_t receive_stream(struct host_fd *fd, struct message *message, int flags)
{
	void *buffer = bounce_buffer();
	size_t wanted = min(message->iov->left, BOUNCE_SIZE);
	size_t size = flags & MSG_TRUNC ? wanted : guest_iov_writable(message->iov, wanted);

	if (wanted && !size)
		return -EFAULT;

	ssize_t length = unlocked_host_call(recv(fd->number, buffer, size, flags));

	if (length <= 0)
		return length;
	message->result_flags |= flags & MSG_OOB;
	if (!(flags & MSG_TRUNC))
		return guest_iov_write(message->iov, buffer, length);
	guest_iov_advance(message->iov, length);
	return length;
}

ssize_t host_socket_receive(struct task *task, struct socket *socket, struct message *message)
{
	scoped_host_fd struct host_fd *fd = host_fd_get(socket->host->fd);
	int flags = (message->flags & (MSG_PEEK | MSG_OOB)) | MSG_DONTWAIT;

	if (socket->family != AF_UNIX && message->flags & MSG_ERRQUEUE)
		return -EAGAIN;
	/* Of the streams, only TCP discards bytes for MSG_TRUNC. */
	if (socket->type == SOCK_STREAM)
		return receive_stream(fd, message,
				      flags | (socket->protocol ? message->flags & MSG_TRUNC : 0));

	struct socket_address source = { sizeof(source.storage) };
	void *buffer = bounce_buffer();
	ssize_t length = unlocked_host_call(
		recvfrom(fd->number, buffer, BOUNCE_SIZE, flags, &source.any, &source.length));

	if (length < 0)
		return length;
	if (message->address)
		*message->address = source;
	return message_put_datagram(message, buffer, length);
}

ssize_t host_socket_sendfile(struct socket *socket, struct host_fd *in, off_t *offset, size_t count)
{
	if (!socket->host || !socket->host->carries_stream)
		return -EOPNOTSUPP;

	scoped_host_fd struct host_fd *fd = host_fd_get(socket->host->fd);

	return socket_take_error(socket)
		       ?: unlocked_host_call(sendfile(fd->number, in->number, offset, count));
}

int host_socket_shutdown(struct task *task, struct socket *socket, unsigned directions)
{
	int how = directions == SHUT_BOTH ? SHUT_RDWR : directions == SHUT_SEND ? SHUT_WR : SHUT_RD;

	return (int)host_result(shutdown(descriptor(socket), how));
}

int host_socket_name(struct socket *socket, struct socket_address *address, bool peer)
{
	address->length = sizeof(address->storage);
	if (peer)
		return (int)host_result(
			getpeername(descriptor(socket), &address->any, &address->length));
	return (int)host_result(getsockname(descriptor(socket), &address->any, &address->length));
}

int host_socket_measure(struct socket *socket, unsigned request)
{
	int answer;

	return ioctl(descriptor(socket), request, &answer) < 0 ? -errno : answer;
}

unsigned host_socket_poll(struct socket *socket)
{
	struct pollfd query = { descriptor(socket), WATCHED_EVENTS };

	return host_events_recall(&socket->host->source)
		       ?: (poll(&query, 1, 0) > 0 ? (unsigned)query.revents : 0);
}

int host_socket_accept(struct socket *socket, struct socket_address *peer)
{
	scoped_host_fd struct host_fd *listener = host_fd_get(socket->host->fd);
	long fd;

	peer->length = sizeof(peer->storage);
	if (!socket->host->inherited)
		fd = host_result(
			accept4(listener->number, &peer->any, &peer->length, SOCK_NONBLOCK));
	else if (host_socket_poll(socket) & POLLIN)
		fd = unlocked_host_call(
			accept4(listener->number, &peer->any, &peer->length, SOCK_NONBLOCK));
	else
		fd = -EAGAIN;
	return fd == -EMFILE ? -ENFILE : (int)fd;
}

struct socket *host_socket_wrap(const struct socket *model, int fd)
{
	struct socket *socket = socket_new(sizeof(*socket), &host_socket_ops, model->family,
					   model->type, model->protocol);

	if (!socket) {
		close(fd);
		return err_ptr(-ENOBUFS);
	}

	int error = host_socket_attach(socket, fd, GOFER_NO_HANDLE) ?: host_socket_watch(socket);

	if (error) {
		socket_close(socket);
		return err_ptr(error);
	}
	socket->host->carries_stream = socket->type == SOCK_STREAM;
	return socket;
}

#define OR_IS_OPTION(listed_level, listed_name) \
	|| (level == (listed_level) && name == (listed_name))

static bool is_writable(int level, int name)
{
	return false JAIL_SOCKET_OPTIONS_WRITABLE(OR_IS_OPTION);
}

bool host_option_is_readable(int level, int name)
{
	return is_writable(level, name) JAIL_SOCKET_OPTIONS_READ_ONLY(OR_IS_OPTION);
}

int host_socket_set_option(struct socket *socket, int level, int name, const void *value,
			   socklen_t size)
{
	if (!socket->host || socket->host->stands_in || !is_writable(level, name))
		return 0;
	return (int)host_result(setsockopt(descriptor(socket), level, name, value, size));
}

int host_socket_get_option(struct socket *socket, struct socket_option *option)
{
	if (!socket->host || socket->host->stands_in ||
	    !host_option_is_readable(option->level, option->name))
		return OPTION_IS_COMMON;
	return (int)host_result(getsockopt(descriptor(socket), option->level, option->name,
					   option->bytes, &option->length));
}

static int get_number(int fd, int name)
{
	int number = 0;
	socklen_t size = sizeof(number);

	getsockopt(fd, SOL_SOCKET, name, &number, &size);
	return number;
}

int host_socket_take_error(struct socket *socket)
{
	return socket->host ? -get_number(descriptor(socket), SO_ERROR) : 0;
}

static int refuse_address(struct task *task, struct socket *socket,
			  const struct socket_address *address, bool nonblock)
{
	return socket->type == SOCK_DGRAM ? -EPERM : -EISCONN;
}

static int keep_listening(struct task *task, struct socket *socket, unsigned backlog)
{
	return socket->listening ? 0 : -EINVAL;
}

static struct socket *accept_plain(struct socket *socket, struct socket_address *peer)
{
	int fd = socket->listening ? host_socket_accept(socket, peer) : -EINVAL;

	return fd < 0 ? err_ptr(fd) : host_socket_wrap(socket, fd);
}

static ssize_t send_to_peer(struct task *task, struct socket *socket, struct message *message)
{
	if (message->address && socket->type == SOCK_DGRAM)
		return -EPERM;
	return host_socket_send(task, socket, message);
}

static int get_plain_option(struct task *task, struct socket *socket, struct socket_option *option)
{
	if (option_is(option, SOL_SOCKET, SO_PEERCRED))
		return host_socket_get_option(socket, option);
	return OPTION_IS_COMMON;
}

const struct socket_ops host_socket_ops = {
	.connect = refuse_address,
	.listen = keep_listening,
	.accept = accept_plain,
	.shutdown = host_socket_shutdown,
	.send = send_to_peer,
	.receive = host_socket_receive,
	.get_option = get_plain_option,
	.name = host_socket_name,
	.measure = host_socket_measure,
	.poll = host_socket_poll,
};

struct file *socket_inherit(struct task *task, struct host_fd *fd)
{
	struct socket *socket =
		socket_new(sizeof(*socket), &host_socket_ops, get_number(fd->number, SO_DOMAIN),
			   get_number(fd->number, SO_TYPE), get_number(fd->number, SO_PROTOCOL));

	if (!socket)
		return err_ptr(-ENOBUFS);

	int error = attach(socket, host_fd_get(fd)) ?: host_socket_watch(socket);

	if (error) {
		socket_close(socket);
		return err_ptr(error);
	}
	socket->host->inherited = true;
	socket->listening = get_number(fd->number, SO_ACCEPTCONN);
	return socket_open_file(task, socket, false);
}
