/* A socket's life, and its face as a file. */
#include "sentry/net/socket.h"

#include <linux/sockios.h>
#include <sys/ioctl.h>

#include "base/alloc.h"
#include "sentry/kernel.h"
#include "sentry/net/calls.h"
#include "sentry/net/host_socket.h"
#include "sentry/net/interface.h"
#include "sentry/net/packet.h"

/* Buffers may fill this share of the memory limit, and never more than the ceiling. */
#define MEMORY_SHARE_DIVISOR 4
#define MEMORY_CEILING (2UL << 30)

static size_t memory_charged;

static size_t memory_limit(void)
{
	return min(kernel.memory_limit / MEMORY_SHARE_DIVISOR ?: SIZE_MAX, MEMORY_CEILING);
}

bool socket_memory_can_spare(size_t size)
{
	return memory_charged + size <= memory_limit() / 2;
}

bool socket_memory_charge(size_t size)
{
	if (memory_charged + size > memory_limit())
		return false;
	memory_charged += size;
	return true;
}

void socket_memory_refund(size_t size)
{
	memory_charged -= size;
}

void *socket_new(size_t size, const struct socket_ops *ops, int family, int type, int protocol)
{
	struct socket *socket = zalloc(size);

	if (!socket || !socket_memory_charge(sizeof(*socket))) {
		free(socket);
		return NULL;
	}
	ref_init(&socket->ref);
	socket->ops = ops;
	socket->family = family;
	socket->type = type;
	socket->protocol = protocol;
	socket_options_init(socket);
	waitq_init(&socket->changed);
	list_init(&socket->packets);
	return socket;
}

void socket_put(struct socket *socket)
{
	if (!socket || !ref_put(&socket->ref))
		return;
	cred_put(socket->peer_cred);
	socket_memory_refund(sizeof(*socket));
	free(socket);
}

void socket_close(struct socket *socket)
{
	socket->file = NULL;
	socket->closed = true;
	if (socket->ops->close)
		socket->ops->close(socket);
	packet_purge(socket);
	host_socket_detach(socket);
	socket_put(socket);
}

unsigned socket_poll_state(const struct socket *socket)
{
	return (socket->error ? POLLERR : 0) | (socket->shut == SHUT_BOTH ? POLLHUP : 0) |
	       (socket->shut & SHUT_RECEIVE ? POLL_READABLE | POLLRDHUP : 0);
}

static ssize_t socket_read(struct task *task, struct file *file, struct file_io *io)
{
	struct message message = { .iov = io->iov, .flags = io->nonblock ? MSG_DONTWAIT : 0 };

	return io->iov->left ? socket_receive(task, file->private, &message) : 0;
}

static ssize_t socket_write(struct task *task, struct file *file, struct file_io *io)
{
	struct message message = { .iov = io->iov, .flags = io->nonblock ? MSG_DONTWAIT : 0 };

	return socket_send(task, file->private, &message);
}

static long socket_ioctl(struct task *task, struct file *file, unsigned request,
			 guest_addr argument)
{
	struct socket *socket = file->private;

	if (request != SIOCINQ && request != SIOCOUTQ && request != SIOCATMARK)
		return interface_ioctl(task, request, argument);

	int answer = socket->ops->measure ? socket->ops->measure(socket, request) : -ENOTTY;

	return answer < 0 ? answer : put_guest(task, argument, &answer);
}

static unsigned socket_poll(struct file *file)
{
	struct socket *socket = file->private;
	unsigned events = socket->ops->poll(socket);

	socket->lacked_room |= !(events & POLLOUT);
	return events;
}

static struct waitq *socket_poll_queue(struct file *file)
{
	struct socket *socket = file->private;

	return &socket->changed;
}

static void socket_release(struct file *file)
{
	socket_close(file->private);
}

static const struct file_ops socket_file_ops = {
	.read = socket_read,
	.write = socket_write,
	.ioctl = socket_ioctl,
	.poll = socket_poll,
	.poll_queue = socket_poll_queue,
	.release = socket_release,
};

bool file_is_socket(const struct file *file)
{
	return file->ops == &socket_file_ops;
}

struct socket *socket_of_file(const struct file *file)
{
	return file_is_socket(file) ? file->private : NULL;
}

struct file *socket_open_file(struct task *task, struct socket *socket, bool nonblock)
{
	if (is_err(socket))
		return err_ptr(ptr_err(socket));

	scoped_inode struct inode *inode = inode_new_pseudo(task, S_IFSOCK | ACCESSPERMS);
	int flags = O_RDWR | (nonblock ? O_NONBLOCK : 0);
	struct file *file = inode ? file_new_unnamed(inode, NULL, &socket_file_ops, socket, flags)
				  : err_ptr(-ENOMEM);

	if (is_err(file))
		socket_close(socket);
	else
		socket->file = file;
	return file;
}
