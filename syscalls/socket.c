/* Making, naming and connecting sockets, and their options. */
#include "sentry/fs/fd_table.h"
#include "syscalls/socket_arguments.h"
#include "syscalls/table.h"

#define SOCKET_TYPE_MASK 0xf
#define SOCKET_FLAGS (SOCK_NONBLOCK | SOCK_CLOEXEC)

static struct file *open_socket(struct task *task, int family, int type, int protocol)
{
	if (type & ~(SOCKET_TYPE_MASK | SOCKET_FLAGS))
		return err_ptr(-EINVAL);
	return socket_open_file(task,
				socket_create(task, family, type & SOCKET_TYPE_MASK, protocol),
				type & SOCK_NONBLOCK);
}

static long sys_socket(struct task *task, int family, int type, int protocol)
{
	return fd_install(task, open_socket(task, family, type, protocol), type & SOCK_CLOEXEC);
}
SYSCALL_PARTIAL(socket, "only Unix, TCP, UDP, ping and netlink sockets", INT, HEX, INT);

static int fill_pair(struct task *task, int family, int type, int protocol, const int *fds)
{
	scoped_file struct file *first = open_socket(task, family, type, protocol);

	if (is_err(first))
		return ptr_err(first);
	if (family != AF_UNIX)
		return -EOPNOTSUPP;

	struct file *second = open_socket(task, family, type, protocol);

	if (is_err(second))
		return ptr_err(second);
	unix_pair(task, first->private, second->private);
	fd_fill(task->files, fds[0], take(first), type & SOCK_CLOEXEC);
	fd_fill(task->files, fds[1], second, type & SOCK_CLOEXEC);
	return 0;
}

static long sys_socketpair(struct task *task, int family, int type, int protocol, guest_addr to)
{
	int fds[2];

	fds[0] = fd_reserve(task, 0);
	if (fds[0] < 0)
		return fds[0];
	fds[1] = fd_reserve(task, 0);

	int error = fds[1] < 0 ? fds[1] : put_guest(task, to, &fds);

	if (!error)
		error = fill_pair(task, family, type, protocol, fds);
	for (size_t i = 0; error && i < ARRAY_SIZE(fds) && fds[i] >= 0; i++)
		fd_unreserve(task->files, fds[i]);
	return error;
}
SYSCALL(socketpair, INT, HEX, INT, PTR);

static long sys_bind(struct task *task, int fd, guest_addr from, int length)
{
	scoped_file struct file *file = socket_file_get(task, fd);
	struct socket_address address;

	if (is_err(file))
		return ptr_err(file);
	return socket_address_import(task, &address, from, length)
		       ?: socket_bind(task, file->private, &address);
}
SYSCALL(bind, FD, BYTES_IN, INT);

static long sys_connect(struct task *task, int fd, guest_addr from, int length)
{
	scoped_file struct file *file = socket_file_get(task, fd);
	struct socket_address address;

	if (is_err(file))
		return ptr_err(file);
	return socket_address_import(task, &address, from, length)
		       ?: socket_connect(task, file->private, &address);
}
SYSCALL(connect, FD, BYTES_IN, INT);

static long sys_listen(struct task *task, int fd, int backlog)
{
	scoped_file struct file *file = socket_file_get(task, fd);

	return is_err(file) ? ptr_err(file) : socket_listen(task, file->private, backlog);
}
SYSCALL(listen, FD, INT);

static int export_name(struct task *task, struct socket *socket, bool peer, guest_addr to,
		       guest_addr length_at)
{
	struct socket_address address = { 0 };

	return socket->ops->name(socket, &address, peer)
		       ?: socket_address_export(task, &address, to, length_at);
}

static struct file *accept_file(struct task *task, struct socket *listener, guest_addr to,
				guest_addr length_at, bool nonblock)
{
	struct socket_address peer = { 0 };
	struct socket *accepted = socket_accept(task, listener, &peer);
	scoped_file struct file *file = socket_open_file(task, accepted, nonblock);
	int error = !is_err(file) && to ? socket_address_export(task, &peer, to, length_at) : 0;

	return error ? err_ptr(error) : take(file);
}

static long sys_accept4(struct task *task, int fd, guest_addr to, guest_addr length_at, int flags)
{
	scoped_file struct file *file = socket_file_get(task, fd);

	if (file != err_ptr(-EBADF) && flags & ~SOCKET_FLAGS)
		return -EINVAL;
	if (is_err(file))
		return ptr_err(file);

	/* First, so that a full table loses no connection. */
	int new_fd = fd_reserve(task, 0);

	if (new_fd < 0)
		return new_fd;

	struct file *accepted =
		accept_file(task, file->private, to, length_at, flags & SOCK_NONBLOCK);

	if (is_err(accepted)) {
		fd_unreserve(task->files, new_fd);
		return ptr_err(accepted);
	}
	fd_fill(task->files, new_fd, accepted, flags & SOCK_CLOEXEC);
	return new_fd;
}
SYSCALL(accept4, FD, PTR, PTR, HEX);

static long sys_accept(struct task *task, int fd, guest_addr to, guest_addr length_at)
{
	return sys_accept4(task, fd, to, length_at, 0);
}
SYSCALL(accept, FD, PTR, PTR);

static long sys_getsockname(struct task *task, int fd, guest_addr to, guest_addr length_at)
{
	scoped_file struct file *file = socket_file_get(task, fd);

	return is_err(file) ? ptr_err(file)
			    : export_name(task, file->private, false, to, length_at);
}
SYSCALL(getsockname, FD, PTR, PTR);

static long sys_getpeername(struct task *task, int fd, guest_addr to, guest_addr length_at)
{
	scoped_file struct file *file = socket_file_get(task, fd);

	return is_err(file) ? ptr_err(file) : export_name(task, file->private, true, to, length_at);
}
SYSCALL(getpeername, FD, PTR, PTR);

static long sys_shutdown(struct task *task, int fd, int how)
{
	scoped_file struct file *file = socket_file_get(task, fd);

	return is_err(file) ? ptr_err(file) : socket_shutdown(task, file->private, how);
}
SYSCALL(shutdown, FD, INT);

static long sys_setsockopt(struct task *task, int fd, int level, int name, guest_addr from,
			   int length)
{
	scoped_file struct file *file = socket_file_get(task, fd);
	struct socket_option option = { level, name, min(length, OPTION_VALUE_MAX) };

	if (is_err(file))
		return ptr_err(file);
	if (length < 0)
		return -EINVAL;
	if (length && copy_from_guest(task, option.bytes, from, option.length))
		return -EFAULT;
	return socket_set_option(task, file->private, &option);
}
SYSCALL_PARTIAL(setsockopt, "socket filters, IP options, zero-copy", FD, INT, INT, BYTES_IN, INT);

/* The one option whose value has no small bound. */
static int get_peer_groups(struct task *task, const struct socket *socket, guest_addr to, int room,
			   guest_addr length_at)
{
	if (!socket->peer_cred)
		return -ENODATA;

	const struct groups *groups = socket->peer_cred->groups;
	int size = groups ? (int)(groups->count * sizeof(gid_t)) : 0;

	if (put_guest(task, length_at, &size))
		return -EFAULT;
	if (size > room)
		return -ERANGE;
	return size ? copy_to_guest(task, to, groups->ids, size) : 0;
}

static long sys_getsockopt(struct task *task, int fd, int level, int name, guest_addr to,
			   guest_addr length_at)
{
	scoped_file struct file *file = socket_file_get(task, fd);
	int room;

	if (is_err(file))
		return ptr_err(file);
	if (get_guest(task, &room, length_at))
		return -EFAULT;
	if (room < 0)
		return -EINVAL;
	if (level == SOL_SOCKET && name == SO_PEERGROUPS)
		return get_peer_groups(task, file->private, to, room, length_at);

	struct socket_option option = { level, name, min(room, OPTION_VALUE_MAX) };
	int error = socket_get_option(task, file->private, &option);

	if (!error && option.length)
		error = copy_to_guest(task, to, option.bytes, option.length);
	return error ?: put_guest(task, length_at, &option.length);
}
SYSCALL(getsockopt, FD, INT, INT, PTR, PTR);
