#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <sys/stat.h>

#include "tests/guest/sockets.h"

#include <linux/inet_diag.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>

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
