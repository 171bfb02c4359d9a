/* Programs to start from: sockets. */
#include <fcntl.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/ioctl.h>

#include "tests/fuzz/syscalls/script.h"

#define LOOPBACK SHORTS(AF_INET, 80, 127, 256), 16
#define LOOPBACK_6 BYTES("\n\0P\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\1\0\0\0\0"), 28
#define NAMED BYTES("\1\0socket"), 9
#define ABSTRACT BYTES("\1\0\0a"), 4
#define PARTS WORDS(BUFFER(1), 10, BUFFER(2), 300), 2
#define RIGHTS(first, second) INTS(24, 0, SOL_SOCKET, SCM_RIGHTS, first, second), 24
#define INBOX WORDS(BUFFER(4), 128, PARTS, BUFFER(5), 200, 0)

static void show(const char *table)
{
	CALL(open, "/proc/net", O_DIRECTORY, 0);
	CALL(openat, FD(0), table, O_RDONLY, 0);
	CALL(read, FD(0), OUT, 1000);
}

static void use_stream(int family, int type, struct value address, size_t size)
{
	CALL(socket, family, type, 0);
	CALL(setsockopt, FD(0), SOL_SOCKET, SO_REUSEADDR, INTS(1), 4);
	CALL(bind, FD(0), address, size);
	CALL(listen, FD(0), 1);
	CALL(socket, family, type, 0);
	CALL(connect, FD(0), address, size);
	CALL(accept4, FD(1), OUT, INTS(128), 0);
	CALL(setsockopt, FD(1), SOL_SOCKET, SO_SNDBUF, INTS(1), 4);
	CALL(setsockopt, FD(0), SOL_SOCKET, SO_RCVTIMEO, WORDS(0, 100), 16);
	CALL(sendto, FD(1), "text", 4, MSG_OOB, 0, 0);
	CALL(sendmsg, FD(1), WORDS(0, 0, PARTS), MSG_MORE);
	CALL(recvfrom, FD(0), OUT, 10, MSG_PEEK, BUFFER(4), INTS(128));
	CALL(ioctl, FD(0), FIONREAD, OUT);
	CALL(fork, 0);
	CALL(recvfrom, FD(0), BUFFER(0), 5000, MSG_WAITALL, 0, 0);
	CALL(write, FD(1), BUFFER(0), 100000);
	CALL(getsockopt, FD(1), IPPROTO_TCP, TCP_INFO, OUT, INTS(200));
	CALL(getsockopt, FD(1), SOL_SOCKET, SO_PEERCRED, OUT, INTS(200));
	CALL(getpeername, FD(0), OUT, INTS(128));
	CALL(shutdown, FD(1), SHUT_WR);
	CALL(poll, INTS(FD(0), POLLIN, FD(2), POLLIN), 2, 0);
	CALL(setsockopt, FD(0), SOL_SOCKET, SO_LINGER, INTS(1, 0), 8);
	show(family == AF_UNIX ? "unix" : family == AF_INET ? "tcp" : "tcp6");
}

static void use_datagrams(int family, struct value address, size_t size)
{
	CALL(socket, family, SOCK_DGRAM, 0);
	CALL(bind, FD(0), address, size);
	CALL(setsockopt, FD(0), SOL_SOCKET, SO_TIMESTAMP, INTS(1), 4);
	CALL(setsockopt, FD(0), IPPROTO_IP, IP_PKTINFO, INTS(1), 4);
	CALL(setsockopt, FD(0), IPPROTO_IPV6, IPV6_RECVPKTINFO, INTS(1), 4);
	CALL(socket, family, SOCK_DGRAM, 0);
	CALL(sendto, FD(0), "text", 4, MSG_MORE, address, size);
	CALL(connect, FD(0), address, size);
	ACT(REPEAT, 3);
	CALL(sendmmsg, FD(0), WORDS(0, 0, PARTS), 2, 0);
	CALL(recvmmsg, FD(1), INBOX, 2, MSG_WAITFORONE, SOON);
	CALL(getsockname, FD(0), OUT, INTS(128));
	CALL(connect, FD(0), SHORTS(AF_UNSPEC), 16);
	CALL(getsockopt, FD(0), SOL_SOCKET, SO_ERROR, OUT, INTS(4));
	show("udp");
}

SCENARIO(tcp)
{
	use_stream(AF_INET, SOCK_STREAM, LOOPBACK);
}

SCENARIO(tcp_6)
{
	use_stream(AF_INET6, SOCK_STREAM | SOCK_NONBLOCK, LOOPBACK_6);
}

SCENARIO(unix_stream)
{
	use_stream(AF_UNIX, SOCK_STREAM, NAMED);
}

SCENARIO(unix_packets)
{
	use_stream(AF_UNIX, SOCK_SEQPACKET, ABSTRACT);
}

SCENARIO(udp)
{
	use_datagrams(AF_INET, LOOPBACK);
}

SCENARIO(udp_6)
{
	use_datagrams(AF_INET6, LOOPBACK_6);
}

SCENARIO(unix_datagrams)
{
	use_datagrams(AF_UNIX, NAMED);
}

SCENARIO(full_backlog)
{
	CALL(socket, AF_INET, SOCK_STREAM, 0);
	CALL(bind, FD(0), LOOPBACK);
	CALL(listen, FD(0), 0);
	for (int i = 0; i < 3; i++) {
		CALL(socket, AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
		CALL(connect, FD(0), LOOPBACK);
	}
	CALL(accept, FD(3), 0, 0);
	CALL(connect, FD(1), SHORTS(AF_UNSPEC), 16);
	CALL(shutdown, FD(4), SHUT_RD);
}

SCENARIO(descriptors_in_flight)
{
	CALL(socketpair, AF_UNIX, SOCK_STREAM, 0, OUT);
	CALL(socketpair, AF_UNIX, SOCK_DGRAM, 0, OUT);
	CALL(setsockopt, FD(0), SOL_SOCKET, SO_PASSCRED, INTS(1), 4);
	CALL(sendmsg, FD(1), WORDS(0, 0, PARTS, RIGHTS(FD(0), FD(2))), 0);
	CALL(sendmsg, FD(3), WORDS(0, 0, PARTS, RIGHTS(FD(0), FD(2))), 0);
	CALL(sendmsg, FD(1),
	     WORDS(0, 0, PARTS, INTS(28, 0, SOL_SOCKET, SCM_CREDENTIALS, 1, 0, 0), 32), 0);
	CALL(recvmsg, FD(0), INBOX, MSG_PEEK);
	CALL(recvmsg, FD(4), INBOX, MSG_CMSG_CLOEXEC);
	CALL(close_range, 1, 100, 0);
	ACT(WAIT, 2000);
}

SCENARIO(full_unix_backlog)
{
	CALL(socket, AF_UNIX, SOCK_STREAM, 0);
	CALL(bind, FD(0), ABSTRACT);
	CALL(listen, FD(0), 0);
	CALL(fork, 0);
	for (int i = 0; i < 2; i++) {
		CALL(socket, AF_UNIX, SOCK_STREAM, 0);
		CALL(connect, FD(0), ABSTRACT);
		CALL(sendmsg, FD(0), WORDS(0, 0, PARTS, RIGHTS(0, FD(0))), 0);
	}
	CALL(accept, 0, 0, 0);
	CALL(close, 0);
	ACT(WAIT, 2000);
}

SCENARIO(full_datagram_queue)
{
	CALL(socket, AF_UNIX, SOCK_DGRAM, 0);
	CALL(bind, FD(0), ABSTRACT);
	CALL(socket, AF_UNIX, SOCK_DGRAM, 0);
	CALL(connect, FD(0), ABSTRACT);
	CALL(setsockopt, FD(0), SOL_SOCKET, SO_SNDBUF, INTS(1), 4);
	CALL(fork, 0);
	ACT(REPEAT, 12);
	CALL(sendmsg, FD(0), WORDS(0, 0, PARTS, RIGHTS(0, 1)), 0);
	CALL(poll, INTS(1, POLLOUT), 1, 1);
	CALL(recvmsg, 0, INBOX, 0);
}

SCENARIO(socket_census)
{
	CALL(socket, AF_INET, SOCK_STREAM, 0);
	CALL(listen, FD(0), 1);
	CALL(socket, AF_NETLINK, SOCK_RAW, NETLINK_SOCK_DIAG);
	CALL(write, FD(0),
	     INTS(72, SOCK_DIAG_BY_FAMILY | (NLM_F_REQUEST | NLM_F_DUMP) << 16, 0, 0,
		  AF_INET | IPPROTO_TCP << 8, -1),
	     72);
	CALL(recvmsg, FD(0), INBOX, 0);
	CALL(socket, AF_NETLINK, SOCK_RAW, NETLINK_USERSOCK);
	CALL(bind, FD(0), INTS(AF_NETLINK, 5, 0), 12);
	CALL(sendto, FD(0), "text", 4, 0, INTS(AF_NETLINK, 5, 0), 12);
}

SCENARIO(netlink)
{
	CALL(socket, AF_NETLINK, SOCK_RAW, NETLINK_ROUTE);
	CALL(bind, FD(0), INTS(AF_NETLINK, 0, 0), 12);
	CALL(write, FD(0), SHORTS(32, 0, RTM_GETLINK, NLM_F_REQUEST | NLM_F_DUMP), 32);
	CALL(write, FD(0), SHORTS(24, 0, RTM_GETADDR, NLM_F_REQUEST | NLM_F_DUMP), 24);
	CALL(write, FD(0), INTS(40, RTM_GETLINK | NLM_F_REQUEST << 16, 0, 0, 0, 1, 0, 0), 40);
	CALL(write, FD(0),
	     INTS(36, RTM_GETROUTE | NLM_F_REQUEST << 16, 0, 0, AF_INET, 0, 0, 8 | RTA_DST << 16),
	     36);
	CALL(recvmsg, FD(0), INBOX, 0);
	CALL(ioctl, FD(0), SIOCGIFCONF, WORDS(200, OUT));
	CALL(ioctl, FD(0), SIOCGIFADDR, "lo");
}
