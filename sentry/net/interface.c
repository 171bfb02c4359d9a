#include "sentry/net/interface.h"

#include <net/ethernet.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <string.h>
#include <sys/ioctl.h>

#include <linux/if.h>
#include <linux/sockios.h>

#include "sentry/net/host_socket.h"
#include "sentry/net/inet.h"
#include "sentry/net/net.h"
#include "warden/protocol.h"

#define LOOPBACK_NAME "lo"
#define LOOPBACK_QUEUE_LENGTH 1000
#define LOOPBACK_PREFIX_V4 8
#define ADDRESS_BITS_V4 32
#define ADDRESS_BITS_V6 128

static void describe_loopback_link(struct text *messages)
{
	static const char no_address[ETH_ALEN];
	struct ifinfomsg link = { .ifi_type = ARPHRD_LOOPBACK,
				  .ifi_index = LOOPBACK_INDEX,
				  .ifi_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING | IFF_LOWER_UP };
	size_t start = netlink_add_message(messages, RTM_NEWLINK, &link, sizeof(link));

	netlink_add_attribute(messages, start, IFLA_IFNAME, LOOPBACK_NAME, sizeof(LOOPBACK_NAME));
	netlink_add_number(messages, start, IFLA_TXQLEN, LOOPBACK_QUEUE_LENGTH);
	netlink_add_number(messages, start, IFLA_MTU, LOOPBACK_MTU);
	netlink_add_attribute(messages, start, IFLA_ADDRESS, no_address, sizeof(no_address));
	netlink_add_attribute(messages, start, IFLA_BROADCAST, no_address, sizeof(no_address));
}

static void describe_v4_address(struct text *messages, in_addr_t address, unsigned prefix,
				unsigned scope)
{
	struct ifaddrmsg body = { AF_INET, prefix, IFA_F_PERMANENT, scope, LOOPBACK_INDEX };
	size_t start = netlink_add_message(messages, RTM_NEWADDR, &body, sizeof(body));

	netlink_add_number(messages, start, IFA_ADDRESS, htonl(address));
	netlink_add_number(messages, start, IFA_LOCAL, htonl(address));
	netlink_add_attribute(messages, start, IFA_LABEL, LOOPBACK_NAME, sizeof(LOOPBACK_NAME));
}

static void describe_loopback_addresses(struct text *messages, int family)
{
	struct ifaddrmsg v6 = { AF_INET6, ADDRESS_BITS_V6, IFA_F_PERMANENT, RT_SCOPE_HOST,
				LOOPBACK_INDEX };

	if (family != AF_INET6)
		describe_v4_address(messages, INADDR_LOOPBACK, LOOPBACK_PREFIX_V4, RT_SCOPE_HOST);
	/* Without it, getaddrinfo() may conclude that IPv4 addresses are of no use. */
	if (family != AF_INET6 && net_offers(GOFER_NET_EGRESS))
		describe_v4_address(messages, WARDEN_GUEST_ADDRESS, WARDEN_STAND_IN_PREFIX,
				    RT_SCOPE_UNIVERSE);
	if (family != AF_INET) {
		size_t start = netlink_add_message(messages, RTM_NEWADDR, &v6, sizeof(v6));

		netlink_add_attribute(messages, start, IFA_ADDRESS, &in6addr_loopback,
				      sizeof(in6addr_loopback));
	}
}

int interface_dump(unsigned type, int family, struct text *messages)
{
	if (!family_is_inet(family) || type == RTM_GETLINK)
		family = AF_UNSPEC;
	if (net_learn_offers())
		return -ENOBUFS;
	if (net_offers(NET_SEES_NAMESPACE))
		return host_request_dump((struct gofer_network_dump){ type, family }, messages);
	if (type == RTM_GETLINK)
		describe_loopback_link(messages);
	else if (type == RTM_GETADDR)
		describe_loopback_addresses(messages, family);
	else if (type != RTM_GETROUTE && type != RTM_GETNEIGH && type != RTM_GETRULE)
		return -EOPNOTSUPP;
	return messages->failed ? -ENOBUFS : 0;
}

int interface_get_route(const struct nlmsghdr *request, struct text *messages)
{
	const struct rtmsg *query = netlink_body(request, sizeof(*query));
	struct gofer_network_dump dump = { RTM_GETROUTE, query ? query->rtm_family : AF_UNSPEC };

	dump.destination_size = netlink_get_attribute(request, sizeof(*query), RTA_DST,
						      dump.destination, sizeof(dump.destination));
	if (!dump.destination_size)
		return -EINVAL;
	return net_offers(NET_SEES_NAMESPACE) ? host_request_dump(dump, messages) : -ENETUNREACH;
}

static void get_link_attribute(const struct nlmsghdr *link, unsigned type, void *value, size_t room)
{
	netlink_get_attribute(link, sizeof(struct ifinfomsg), type, value, room);
}

const struct nlmsghdr *interface_find(const struct text *links, int index, const char *name)
{
	const struct nlmsghdr *link = NULL;

	while ((link = netlink_next(links, link))) {
		const struct ifinfomsg *body = netlink_body(link, sizeof(*body));
		char own_name[IFNAMSIZ] = "";

		get_link_attribute(link, IFLA_IFNAME, own_name, IFNAMSIZ - 1);
		if (body && (index ? body->ifi_index == index : strcmp(name, own_name) == 0))
			break;
	}
	return link;
}

static int query_link(unsigned request, struct ifreq *query)
{
	scoped_text struct text links = { 0 };
	int error = interface_dump(RTM_GETLINK, AF_UNSPEC, &links);
	bool by_index = request == SIOCGIFNAME;
	const struct nlmsghdr *link = interface_find(&links, by_index ? query->ifr_ifindex : 0,
						     by_index ? "" : query->ifr_name);

	if (error || !link)
		return error ?: -ENODEV;

	const struct ifinfomsg *body = NLMSG_DATA(link);

	if (!by_index)
		memset(&query->ifr_ifru, 0, sizeof(query->ifr_ifru));
	switch (request) {
	case SIOCGIFNAME:
		get_link_attribute(link, IFLA_IFNAME, query->ifr_name, IFNAMSIZ - 1);
		break;
	case SIOCGIFINDEX:
		query->ifr_ifindex = body->ifi_index;
		break;
	case SIOCGIFFLAGS:
		query->ifr_flags = (short)body->ifi_flags;
		break;
	case SIOCGIFMTU:
		get_link_attribute(link, IFLA_MTU, &query->ifr_mtu, sizeof(int));
		break;
	case SIOCGIFTXQLEN:
		get_link_attribute(link, IFLA_TXQLEN, &query->ifr_qlen, sizeof(int));
		break;
	case SIOCGIFHWADDR:
		query->ifr_hwaddr.sa_family = body->ifi_type;
		get_link_attribute(link, IFLA_ADDRESS, query->ifr_hwaddr.sa_data,
				   sizeof(query->ifr_hwaddr.sa_data));
		break;
	default: /* the metric and the device's memory map are zero */
		break;
	}
	return 0;
}

/* Fills in the interface's name, and the part of an IPv4 address that `request` asks for. */
static void describe_address(const struct nlmsghdr *address, unsigned request, struct ifreq *result)
{
	const struct ifaddrmsg *body = netlink_body(address, sizeof(*body));
	struct sockaddr_in part = { AF_INET };
	unsigned type = request == SIOCGIFBRDADDR   ? IFA_BROADCAST
			: request == SIOCGIFDSTADDR ? IFA_ADDRESS
						    : IFA_LOCAL;

	*result = (struct ifreq){ 0 };
	netlink_get_attribute(address, sizeof(*body), IFA_LABEL, result->ifr_name, IFNAMSIZ - 1);
	netlink_get_attribute(address, sizeof(*body), type, &part.sin_addr, sizeof(part.sin_addr));
	if (body && request == SIOCGIFNETMASK)
		part.sin_addr.s_addr = htonl(UINT64_MAX << (ADDRESS_BITS_V4 - body->ifa_prefixlen));
	memcpy(&result->ifr_addr, &part, sizeof(part));
}

static int query_address(unsigned request, struct ifreq *query)
{
	scoped_text struct text addresses = { 0 };
	int error = interface_dump(RTM_GETADDR, AF_INET, &addresses);
	const struct nlmsghdr *address = NULL;
	struct ifreq result;

	while (!error && (address = netlink_next(&addresses, address))) {
		describe_address(address, request, &result);
		if (strcmp(result.ifr_name, query->ifr_name) == 0) {
			*query = result;
			return 0;
		}
	}
	return error ?: query_link(SIOCGIFINDEX, query) ?: -EADDRNOTAVAIL;
}

static int list_addresses(struct task *task, guest_addr argument)
{
	scoped_text struct text addresses = { 0 };
	const struct nlmsghdr *address = NULL;
	struct ifconf list;
	int error = get_guest(task, &list, argument)
			    ?: interface_dump(RTM_GETADDR, AF_INET, &addresses);
	guest_addr to = (guest_addr)list.ifc_buf;
	int size = 0;

	while (!error && (address = netlink_next(&addresses, address))) {
		struct ifreq entry;

		if (to && size + (int)sizeof(entry) > list.ifc_len)
			break;
		describe_address(address, SIOCGIFADDR, &entry);
		if (to)
			error = put_guest(task, to + size, &entry);
		size += sizeof(entry);
	}
	return error ?: put_guest(task, argument + offsetof(struct ifconf, ifc_len), &size);
}

static int answer_query(struct task *task, unsigned request, guest_addr argument,
			int (*answer)(unsigned request, struct ifreq *query))
{
	struct ifreq query;

	if (get_guest(task, &query, argument))
		return -EFAULT;
	query.ifr_name[IFNAMSIZ - 1] = '\0';
	return answer(request, &query) ?: put_guest(task, argument, &query);
}

static int refuse_change(unsigned request, struct ifreq *query)
{
	return -EPERM;
}

static int refuse_driver_query(unsigned request, struct ifreq *query)
{
	return query_link(SIOCGIFINDEX, query) ?: -EOPNOTSUPP;
}

long interface_ioctl(struct task *task, unsigned request, guest_addr argument)
{
	switch (request) {
	case SIOCGIFCONF:
		return list_addresses(task, argument);
	case SIOCGIFNAME:
	case SIOCGIFINDEX:
	case SIOCGIFFLAGS:
	case SIOCGIFMTU:
	case SIOCGIFTXQLEN:
	case SIOCGIFHWADDR:
	case SIOCGIFMETRIC:
	case SIOCGIFMAP:
		return answer_query(task, request, argument, query_link);
	case SIOCGIFADDR:
	case SIOCGIFNETMASK:
	case SIOCGIFBRDADDR:
	case SIOCGIFDSTADDR:
		return answer_query(task, request, argument, query_address);
	case SIOCSIFFLAGS:
	case SIOCSIFADDR:
	case SIOCSIFNETMASK:
	case SIOCSIFBRDADDR:
	case SIOCSIFMTU:
	case SIOCSIFHWADDR:
	case SIOCSIFNAME:
	case SIOCSIFTXQLEN:
	case SIOCADDRT:
	case SIOCDELRT:
		return answer_query(task, request, argument, refuse_change);
	case SIOCETHTOOL:
		return answer_query(task, request, argument, refuse_driver_query);
	default:
		return -ENOTTY;
	}
}
