/*
 * Unix sockets that cross the sandbox's edge through a socket file on a host file system.
 *
 * A guest that binds there is also given a host socket at that name, for strangers to reach it by;
 * guests still reach it directly. A guest that connects to a stranger's socket becomes a plain host
 * socket. Only bytes cross: no descriptors, and no credentials but the gofer's.
 */
#include <string.h>

#include "base/poller.h"
#include "sentry/fs/host/host.h"
#include "sentry/net/host_socket.h"
#include "sentry/net/unix.h"

/* Returns the operation's result. */
static long request_file(struct task *task, unsigned op, const struct path *path, int type, int *fd)
{
	struct gofer_socket_file request = { .type = type };
	char name[NAME_MAX + 1];
	int error = host_dentry_target(path->dentry, &request.target, name);

	if (error)
		return error;

	struct gofer_call call = { op, GOFER_BODY(&request), .data = { { name, strlen(name) + 1 } },
				   .fd = fd };

	return host_request(task, &call);
}

bool unix_bridge_offer(struct task *task, struct socket *socket, const struct path *path)
{
	int fd = -1;
	long handle = request_file(task, GOFER_SOCKET_BIND_FILE, path, socket->type, &fd);

	if (handle == -EXDEV || handle == -ENOSYS)
		return false;
	if (handle >= 0 && !host_socket_attach(socket, fd, handle) && socket->type == SOCK_DGRAM) {
		host_request_close(socket->host->handle);
		socket->host->handle = GOFER_NO_HANDLE;
		if (host_socket_watch(socket))
			host_socket_detach(socket);
	}
	return true;
}

/* Returns the descriptor, or -errno. */
static int reach(struct task *task, const struct path *path, int type)
{
	int fd = -1;
	long error = request_file(task, GOFER_SOCKET_CONNECT_FILE, path, type, &fd);

	if (error == -EXDEV || error == -ENOSYS || error == -ESTALE)
		return -ECONNREFUSED;
	return error ? (int)error : fd;
}

/* Nothing announces that a stranger's queue has room again. */
#define RETRY_DELAY (5 * NS_PER_MS)

static void retry_due(struct timer *timer)
{
	unix_wake_stalled();
}

static int retry_later(struct unix_socket *self)
{
	static struct timer timer = { .expired = retry_due };

	if (!timer.running)
		timer_start(&timer, deadline_after(RETRY_DELAY));
	return unix_stall(self);
}

int unix_bridge_connect(struct task *task, struct unix_socket *self, const struct path *path)
{
	struct socket *socket = &self->socket;
	scoped_close int fd = reach(task, path, socket->type);

	if (fd < 0)
		return fd == -EAGAIN ? retry_later(self) : fd;
	if (self->bridged || (self->peer && socket->type != SOCK_DGRAM))
		return -EISCONN;
	if (socket->listening || self->naming.held)
		return -EINVAL;
	host_socket_detach(socket);
	unix_set_peer(self, NULL);

	int error = host_socket_attach(socket, take_fd(&fd), GOFER_NO_HANDLE)
			    ?: host_socket_watch(socket);

	if (error) {
		host_socket_detach(socket);
		return error;
	}
	socket->host->carries_stream = socket->type == SOCK_STREAM;
	self->bridged = true;
	return 0;
}

ssize_t unix_bridge_send(struct task *task, struct unix_socket *self, const struct path *path,
			 struct message *message)
{
	int fd = reach(task, path, SOCK_DGRAM);
	struct socket *courier = fd < 0 ? err_ptr(fd) : host_socket_wrap(&self->socket, fd);

	if (is_err(courier))
		return ptr_err(courier);

	ssize_t result = host_socket_send(task, courier, message);

	socket_close(courier);
	return result == -EAGAIN ? retry_later(self) : result;
}
