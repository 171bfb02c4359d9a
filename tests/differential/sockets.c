/*
 * Unix sockets, and TCP and UDP over loopback. Messages are small and backlogs long: when a buffer
 * fills depends on the host's settings, and what TCP does past a backlog on its timers.
 */
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <stddef.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "tests/differential/sequence.h"

enum {
	PORTS = 3,
	PORT_FIRST = 2000,
	PORT_SETS = 9000, /* all below the ephemeral ports */
	MESSAGE_MAX = 64,
	BACKLOG = 100,
	DATAGRAMS_MAX = 10,
};

struct address {
	socklen_t length;
	union {
		struct sockaddr any;
		struct sockaddr_un un;
		struct sockaddr_in in;
	};
};

/* The type is 0 for any. Each sequence has ports of its own, free of an earlier one's TIME_WAIT. */
static int domain, type, first_port;

static struct address any_address(void)
{
	struct address address = { sizeof(address.in), .any.sa_family = domain };

	if (domain == AF_UNIX) {
		memcpy(address.un.sun_path, ONE_OF((const char *)"a\0", "b\0", "\0a", "\0b"), 2);
		address.length = offsetof(struct sockaddr_un, sun_path) + 2;
	} else {
		address.in.sin_port = htons(first_port + below(PORTS));
		address.in.sin_addr.s_addr = htonl(ONE_IN(4) ? INADDR_ANY : INADDR_LOOPBACK);
	}
	if (ONE_IN(20))
		address.any.sa_family = AF_UNSPEC;
	if (ONE_IN(30))
		address.length = ONE_OF(0, 1, 200);
	return address;
}

/* The kernel's own choices of name are random. */
static void note_address(const struct address *address)
{
	int port = ntohs(address->in.sin_port), size = (int)address->length - 2;
	const char *path = address->un.sun_path;

	note(" length %u", address->length);
	if (size < 0)
		return;
	note(" family %d", address->any.sa_family);
	if (domain != AF_UNIX)
		note(" %s:%d", inet_ntoa(address->in.sin_addr),
		     port < first_port + PORTS ? port : -1);
	else if (size == 6 && !*path)
		note(" automatic");
	else if (size)
		note(" %s%.1s", *path ? "" : "@", *path ? path : path + 1);
}

static int any_type(void)
{
	return (type ?: ONE_OF(SOCK_STREAM, SOCK_DGRAM, SOCK_SEQPACKET)) | SOCK_NONBLOCK;
}

static bool is_tcp(void)
{
	return domain == AF_INET && type == SOCK_STREAM;
}

/*
 * Nagle's delay ends on a timer. In Picket neither a connection between guests nor its TIME_WAIT
 * keeps a port from being bound, which is as if all had SO_REUSEADDR.
 */
static int new_socket(int kind)
{
	int fd = keep(CALL(socket, "dxd", domain, kind, 0)), on = 1;

	if (is_tcp()) {
		setsockopt(fd, SOL_TCP, TCP_NODELAY, &on, sizeof(on));
		setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
	}
	return fd;
}

static void do_socket(void)
{
	new_socket(any_type());
}

static void do_pair(void)
{
	int ends[2];

	if (CALL(socketpair, "dxdp", domain, any_type(), 0, ends))
		return;
	note(" ends %d %d", ends[0], ends[1]);
	keep(ends[0]);
	keep(ends[1]);
}

static void do_bind(void)
{
	struct address address = any_address();

	CALL(bind, "dpd", any_fd(), &address.any, address.length);
	note_address(&address);
}

/* Some kernels do not let a TCP socket be used again once it has been disconnected. */
static void retire(int fd)
{
	if (!is_tcp())
		return;
	do_poll();
	CALL(close, "d", fd);
}

static void do_connect(void)
{
	struct address address = any_address();
	int fd = any_fd();
	long result = CALL(connect, "dpd", fd, &address.any, address.length);

	note_address(&address);
	if (address.any.sa_family == AF_UNSPEC || result == -ECONNREFUSED ||
	    result == -ECONNRESET || result == -ECONNABORTED || result == -EPIPE ||
	    result == -EADDRNOTAVAIL)
		retire(fd);
}

static void do_listen(void)
{
	CALL(listen, "dd", any_fd(), domain == AF_UNIX ? below(3) : BACKLOG);
}

static void accept_from(int listener)
{
	struct address peer = { sizeof(peer.un) };

	if (keep(CALL(accept4, "dppx", listener, &peer.any, &peer.length, SOCK_NONBLOCK)) >= 0)
		note_address(&peer);
}

static void do_accept(void)
{
	accept_from(any_fd());
}

/* All the steps to a connection, which chance would seldom take in order. */
static void do_meet(void)
{
	struct address address = any_address();
	int kind = any_type(), server = new_socket(kind);

	CALL(bind, "dpd", server, &address.any, address.length);
	note_address(&address);
	CALL(listen, "dd", server, BACKLOG);
	CALL(connect, "dpd", new_socket(kind), &address.any, address.length);
	if (!ONE_IN(4))
		accept_from(server);
}

static void do_name(void)
{
	struct address address = { sizeof(address.un) };

	if (ONE_IN(2) ? !CALL(getsockname, "dpp", any_fd(), &address.any, &address.length)
		      : !CALL(getpeername, "dpp", any_fd(), &address.any, &address.length))
		note_address(&address);
}

static void do_shutdown(void)
{
	int fd = any_fd(), how = ONE_OF(SHUT_RD, SHUT_WR, SHUT_WR, SHUT_RDWR, 3), listening = 0;

	getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listening, &(socklen_t){ sizeof(listening) });
	if (!CALL(shutdown, "dd", fd, how) && listening && how != SHUT_WR)
		retire(fd);
}

static long any_length(void)
{
	return ONE_OF(0, 1, below(MESSAGE_MAX), below(MESSAGE_MAX), MESSAGE_MAX);
}

/* Whether an empty packet counts as unread at a close depends on CONFIG_AF_UNIX_OOB. */
static long any_length_to_send(void)
{
	return any_length() ?: type != SOCK_STREAM && type != SOCK_DGRAM;
}

/* How many Unix datagrams may wait is a setting of the host, so no more than its default do. */
static int datagrams_unread;

static void count_datagram(int fd, long result, int change)
{
	int kind = 0;

	getsockopt(fd, SOL_SOCKET, SO_TYPE, &kind, &(socklen_t){ sizeof(kind) });
	if (result >= 0 && domain == AF_UNIX && kind == SOCK_DGRAM)
		datagrams_unread += change;
}

/* -1 when there are enough. */
static int any_sender(void)
{
	return datagrams_unread < DATAGRAMS_MAX ? any_fd() : -1;
}

static void do_send(void)
{
	int fd = any_sender();
	struct address to = any_address();
	bool addressed = ONE_IN(type == SOCK_DGRAM ? 2 : 6);
	long size = CALL(sendto, "dplxpd", fd, any_data(), any_length_to_send(),
			 MAYBE(MSG_NOSIGNAL, 2) | (type == SOCK_DGRAM ? MAYBE(MSG_MORE, 10) : 0),
			 addressed ? &to.any : NULL, addressed ? to.length : 0);

	count_datagram(fd, size, +1);
	if (addressed)
		note_address(&to);
}

/* Not sockets: those in flight are closed whenever the host collects them. */
static void do_send_rights(void)
{
	char control[CMSG_SPACE(2 * sizeof(int))] __attribute__((aligned(8))) = { 0 };
	int files[] = { OWN_FD_FIRST, ONE_IN(10) ? -1 : OWN_FD_FIRST };
	struct iovec part = { any_data(), any_length_to_send() };
	struct msghdr message = { .msg_iov = &part,
				  .msg_iovlen = 1,
				  .msg_control = control,
				  .msg_controllen = sizeof(control) };
	struct cmsghdr *header = (void *)control;
	int fd = any_sender();

	*header = (struct cmsghdr){ CMSG_LEN(sizeof(files)), SOL_SOCKET, SCM_RIGHTS };
	memcpy(CMSG_DATA(header), files, sizeof(files));
	count_datagram(fd, CALL(sendmsg, "dpx", fd, &message, 0), +1);
	note(" of %zu with files %d %d", part.iov_len, files[0], files[1]);
}

static void do_receive(void)
{
	char data[MESSAGE_MAX] = { 0 }, control[128] __attribute__((aligned(8)));
	struct address from;
	struct iovec part = { data, any_length() };
	struct msghdr message = {
		&from.any, sizeof(from.un),
		&part,	   1,
		control,   ONE_OF(0, CMSG_LEN(sizeof(int)), sizeof(control), sizeof(control))
	};
	int fd = any_fd(), flags = MAYBE(MSG_PEEK, 4) | MAYBE(MSG_TRUNC, 6) | MAYBE(MSG_WAITALL, 6);
	long size = CALL(recvmsg, "dpx", fd, &message, flags);

	count_datagram(fd, size, flags & MSG_PEEK ? 0 : -1);
	note(" of %zu", part.iov_len);
	if (size < 0)
		return;
	from.length = message.msg_namelen;
	note_data(data, sizeof(data));
	note_address(&from);
	note(" flags %#x", message.msg_flags);
	for (struct cmsghdr *header = CMSG_FIRSTHDR(&message); header;
	     header = CMSG_NXTHDR(&message, header)) {
		note(" control %d of %zu", header->cmsg_type, header->cmsg_len);
		if (header->cmsg_type == SCM_CREDENTIALS &&
		    header->cmsg_len == CMSG_LEN(sizeof(struct ucred)))
			note(" from user %d", ((struct ucred *)CMSG_DATA(header))->uid);
		for (size_t i = 0; header->cmsg_type == SCM_RIGHTS &&
				   CMSG_LEN(i * sizeof(int)) < header->cmsg_len;
		     i++)
			close(((int *)CMSG_DATA(header))[i]);
	}
}

static void do_plain_transfer(void)
{
	char data[MESSAGE_MAX];
	int fd = any_sender();

	if (ONE_IN(2))
		count_datagram(fd, CALL(write, "dpl", fd, any_data(), any_length_to_send()), +1);
	else
		note_data(data, CALL(read, "dpl", any_fd(), data, any_length()));
}

static void do_set_option(void)
{
	int value = !ONE_IN(4);
	struct linger reset = { 1, 0 };

	if (is_tcp() || ONE_IN(4)) {
		CALL(setsockopt, "dddpl", any_fd(), SOL_SOCKET, SO_LINGER, &reset, sizeof(reset));
		return;
	}
	CALL(setsockopt, "dddpl", any_fd(), SOL_SOCKET,
	     domain == AF_UNIX ? SO_PASSCRED : SO_REUSEADDR, &value, sizeof(value));
	note(" value %d", value);
}

static void do_get_option(void)
{
	socklen_t length = sizeof(int);
	int value;

	if (!CALL(getsockopt, "dddpp", any_fd(), SOL_SOCKET,
		  ONE_OF(SO_ERROR, SO_ERROR, SO_ACCEPTCONN, SO_TYPE, SO_REUSEADDR), &value,
		  &length))
		note(" value %d", value);
}

static void do_unlink(void)
{
	CALL(unlink, "s", ONE_IN(2) ? "a" : "b");
}

static void prepare_unix(unsigned long seed)
{
	domain = AF_UNIX;
	type = ONE_OF(0, SOCK_STREAM, SOCK_DGRAM, SOCK_SEQPACKET);
	own(open("/dev/null", O_RDONLY));
}

static void prepare_inet(unsigned long seed, int kind)
{
	domain = AF_INET;
	type = kind;
	first_port = PORT_FIRST + (int)(seed % PORT_SETS) * PORTS;
}

static void prepare_tcp(unsigned long seed)
{
	prepare_inet(seed, SOCK_STREAM);
}

static void prepare_udp(unsigned long seed)
{
	prepare_inet(seed, SOCK_DGRAM);
}

#define SOCKET_ACTIONS                                                                         \
	{ 3, do_socket }, { 3, do_meet }, { 4, do_bind }, { 5, do_connect }, { 2, do_listen }, \
		{ 3, do_accept }, { 4, do_name }, { 3, do_shutdown }, { 3, do_close },         \
		{ 16, do_send }, { 16, do_receive }, { 6, do_plain_transfer },                 \
		{ 3, do_set_option }, { 3, do_get_option }, { 6, do_poll },                    \
	{                                                                                      \
		3, do_count_unread                                                             \
	}

static const struct action unix_actions[] = {
	SOCKET_ACTIONS, { 3, do_pair }, { 4, do_send_rights }, { 2, do_unlink }, { 0 },
};
static const struct action inet_actions[] = { SOCKET_ACTIONS, { 0 } };

const struct family unix_sockets = { "unix_sockets", "/tmp", prepare_unix, unix_actions };
const struct family tcp_sockets = { "tcp_sockets", "/tmp", prepare_tcp, inet_actions };
const struct family udp_sockets = { "udp_sockets", "/tmp", prepare_udp, inet_actions };
