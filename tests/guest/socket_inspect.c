#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <sys/stat.h>

#include "tests/guest/sockets.h"

#include <linux/inet_diag.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/sockios.h>
#include <linux/unix_diag.h>

static unsigned long inode_of(int fd)
{
	struct stat status;

	OK(fstat(fd, &status));
	return status.st_ino;
}

TEST(getifaddrs_lists_loopback)
{
	struct ifaddrs *list;
	bool found = false;

	OK(getifaddrs(&list));
	for (struct ifaddrs *entry = list; entry; entry = entry->ifa_next) {
		const struct sockaddr_in *address = (struct sockaddr_in *)entry->ifa_addr;

		if (address && address->sin_addr.s_addr == htonl(INADDR_LOOPBACK))
			found = strcmp(entry->ifa_name, "lo") == 0 && entry->ifa_flags & IFF_UP;
	}
	freeifaddrs(list);
	CHECK(found);
}

TEST(interface_ioctls_describe_loopback)
{
	int fd = OK(socket(AF_INET, SOCK_DGRAM, 0));
	struct ifreq query = { .ifr_name = "lo" }, absent = { .ifr_name = "absent" }, entries[4];
	struct ifconf list = { sizeof(entries), .ifc_req = entries };
	char name[IFNAMSIZ];

	CHECK_STR(if_indextoname(if_nametoindex("lo"), name), "lo");
	OK(ioctl(fd, SIOCGIFMTU, &query));
	CHECK_EQ(query.ifr_mtu, 65536);
	OK(ioctl(fd, SIOCGIFNETMASK, &query));
	CHECK_STR(inet_ntoa(((struct sockaddr_in *)&query.ifr_netmask)->sin_addr), "255.0.0.0");
	OK(ioctl(fd, SIOCGIFCONF, &list));
	CHECK_STR(entries[0].ifr_name, "lo");
	CHECK_ERRNO(ioctl(fd, SIOCGIFFLAGS, &absent), ENODEV);
	CHECK_ERRNO(ioctl(fd, SIOCSIFMTU, &query), EPERM);
}

TEST(netlink_refuses_changes)
{
	int fd = OK(socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE));
	struct {
		struct nlmsghdr header;
		struct ifinfomsg link;
	} request = { { sizeof(request), RTM_DELLINK, NLM_F_REQUEST, 7 }, { .ifi_index = 1 } };
	struct {
		struct nlmsghdr header;
		struct nlmsgerr outcome;
	} reply;

	OK(send(fd, &request, sizeof(request), 0));
	OK(recv(fd, &reply, sizeof(reply), 0));
	CHECK_EQ(reply.header.nlmsg_type, NLMSG_ERROR);
	CHECK_EQ(reply.header.nlmsg_seq, 7);
	CHECK_EQ(reply.outcome.error, -EPERM);
}

TEST(sock_diag_lists_a_listener)
{
	int listener = listener_at(ip_address("127.0.0.1", 0), 5);
	int fd = OK(socket(AF_NETLINK, SOCK_RAW, NETLINK_SOCK_DIAG));
	struct {
		struct nlmsghdr header;
		struct inet_diag_req_v2 query;
	} request = { { sizeof(request), SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST | NLM_F_DUMP },
		      { AF_INET, IPPROTO_TCP, .idiag_states = 1 << TCP_LISTEN } };
	struct nlmsghdr reply[256];

	OK(send(fd, &request, sizeof(request), 0));

	ssize_t left = OK(recv(fd, reply, sizeof(reply), 0));

	for (struct nlmsghdr *at = reply; NLMSG_OK(at, left); at = NLMSG_NEXT(at, left)) {
		const struct inet_diag_msg *entry = NLMSG_DATA(at);

		if (at->nlmsg_type == SOCK_DIAG_BY_FAMILY &&
		    entry->idiag_inode == inode_of(listener)) {
			CHECK_EQ(ntohs(entry->id.idiag_sport), port_of(listener));
			CHECK_EQ(entry->idiag_wqueue, 5);
			return;
		}
	}
	FAIL("the listener is not in the answer");
}

TEST(proc_net_lists_sockets)
{
	int tcp = listener_at(ip_address("127.0.0.1", 0), 1);
	int udp = bound_socket(SOCK_DGRAM, ip_address("::1", 0));
	int local = listener_at(unix_address("@listed"), 1);
	char line[128];

	snprintf(line, sizeof(line), "0100007F:%04X 00000000:0000 0A", port_of(tcp));
	CHECK(strstr(read_file("/proc/net/tcp"), line));
	snprintf(line, sizeof(line), " 00000000000000000000000001000000:%04X ", port_of(udp));
	CHECK(strstr(read_file("/proc/net/udp6"), line));
	snprintf(line, sizeof(line), "00010000 0001 01 %5lu @listed\n", inode_of(local));
	CHECK(strstr(read_file("/proc/self/net/unix"), line));
	CHECK(strstr(read_file("/proc/net/dev"), " lo:"));
	CHECK_STR(read_file("/proc/sys/net/ipv4/ip_local_port_range"), "32768\t60999\n");
}

TEST(unknown_kinds_of_socket_are_refused)
{
	int fds[2];

	CHECK_ERRNO(socket(AF_UNSPEC, SOCK_STREAM, 0), EAFNOSUPPORT);
	CHECK_ERRNO(socket(AF_INET, 75, 0), EINVAL);
	CHECK_ERRNO(socket(AF_INET, SOCK_DGRAM, IPPROTO_TCP), EPROTONOSUPPORT);
	CHECK_ERRNO(socket(AF_UNIX, SOCK_RDM, 0), ESOCKTNOSUPPORT);
	CHECK_ERRNO(socketpair(AF_INET, SOCK_STREAM, 0, fds), EOPNOTSUPP);
	CHECK_ERRNO(listen(create_file("file", ""), 1), ENOTSOCK);
	OK(setuid(NOBODY));
	CHECK_ERRNO(socket(AF_INET, SOCK_RAW, IPPROTO_ICMP), EPERM);
}

TEST(sock_diag_gives_a_unix_socket_its_peer_and_queue)
{
	int fd = OK(socket(AF_NETLINK, SOCK_RAW, NETLINK_SOCK_DIAG)), ends[2];
	struct {
		struct nlmsghdr header;
		struct unix_diag_req query;
	} request = { { sizeof(request), SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST | NLM_F_DUMP },
		      { AF_UNIX, .udiag_states = 1 << TCP_ESTABLISHED,
			.udiag_show = UDIAG_SHOW_PEER | UDIAG_SHOW_RQLEN } };
	struct nlmsghdr reply[256], *at = reply;

	OK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	put(ends[1], "abc");
	OK(send(fd, &request, sizeof(request), 0));

	ssize_t left = OK(recv(fd, reply, sizeof(reply), 0));

	if (at->nlmsg_type != SOCK_DIAG_BY_FAMILY)
		test_skip("this kernel cannot list Unix sockets");
	while (NLMSG_OK(at, left) &&
	       ((struct unix_diag_msg *)NLMSG_DATA(at))->udiag_ino != inode_of(ends[0]))
		at = NLMSG_NEXT(at, left);
	CHECK(NLMSG_OK(at, left));

	struct rtattr *peer = (void *)((struct unix_diag_msg *)NLMSG_DATA(at) + 1);
	struct rtattr *queues = RTA_NEXT(peer, left);

	CHECK_EQ(peer->rta_type, UNIX_DIAG_PEER);
	CHECK_EQ(*(unsigned *)RTA_DATA(peer), inode_of(ends[1]));
	CHECK_EQ(queues->rta_type, UNIX_DIAG_RQLEN);
	CHECK_EQ(*(unsigned *)RTA_DATA(queues), 3);
}

TEST(netlink_socket_gets_a_port_and_joins_groups)
{
	int fd = OK(socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE));
	struct sockaddr_nl name = { AF_NETLINK };

	OK(connect(fd, (void *)&name, sizeof(name)));
	set_option(fd, SOL_NETLINK, NETLINK_ADD_MEMBERSHIP, RTNLGRP_LINK);
	OK(getsockname(fd, (void *)&name, &(socklen_t){ sizeof(name) }));
	CHECK_EQ(name.nl_pid, getpid());
	CHECK_EQ(name.nl_groups, RTMGRP_LINK);
	CHECK_ERRNO(
		bind(OK(socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE)), (void *)&name, sizeof(name)),
		EADDRINUSE);
	CHECK_ERRNO(setsockopt(fd, SOL_NETLINK, NETLINK_ADD_MEMBERSHIP, &(int){ 0 }, sizeof(int)),
		    EINVAL);
}

TEST(socket_options_read_back_or_need_privilege)
{
	int fd = OK(socket(AF_INET, SOCK_STREAM, 0)), on = 1;
	struct timeval timeout = { 2, 500000 }, time_read;
	struct linger linger = { 1, 7 }, linger_read;

	OK(setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)));
	OK(getsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &time_read, &(socklen_t){ sizeof(timeout) }));
	CHECK(time_read.tv_sec == 2 && time_read.tv_usec == 500000);
	OK(setsockopt(fd, SOL_SOCKET, SO_LINGER, &linger, sizeof(linger)));
	OK(getsockopt(fd, SOL_SOCKET, SO_LINGER, &linger_read, &(socklen_t){ sizeof(linger) }));
	CHECK(linger_read.l_onoff && linger_read.l_linger == 7);
	OK(setsockopt(fd, SOL_IP, IP_TTL, &(char){ 9 }, 1));
	CHECK_EQ(get_option(fd, SOL_IP, IP_TTL), 9);
	set_option(fd, SOL_IP, IP_TTL, -1);
	CHECK_EQ(get_option(fd, SOL_IP, IP_TTL), 64);
	CHECK_EQ(get_option(fd, SOL_SOCKET, SO_DOMAIN), AF_INET);
	CHECK_ERRNO(setsockopt(fd, SOL_SOCKET, SO_DEBUG, &on, sizeof(on)), EACCES);
	CHECK_ERRNO(setsockopt(fd, SOL_SOCKET, SO_SNDBUFFORCE, &on, sizeof(on)), EPERM);
	CHECK_ERRNO(setsockopt(fd, SOL_SOCKET, SO_LINGER, &on, sizeof(on)), EINVAL);
	OK(ioctl(fd, SIOCSPGRP, &(int){ getpid() }));
	CHECK_EQ(measure(fd, FIOGETOWN), getpid());
}

TEST(sockstat_counts_sockets_in_use)
{
	bound_socket(SOCK_DGRAM, ip_address("127.0.0.1", 0));

	const char *line = strstr(read_file("/proc/net/sockstat"), "UDP: inuse ");

	CHECK(line && strtol(line + strlen("UDP: inuse "), NULL, 10) >= 1);
}
