/* A read-only view of the gofer's network namespace. The netlink requests are the gofer's own. */
#include <fcntl.h>
#include <linux/rtnetlink.h>
#include <stdio.h>
#include <string.h>

#include "gofer/server/socket.h"

/* No batch of a dump is larger. */
#define DUMP_BATCH_SIZE (32UL << 10)

static const char *const readable_files[] = {
	"net/arp",
	"net/dev",
	"net/fib_trie",
	"net/if_inet6",
	"net/ipv6_route",
	"net/netstat",
	"net/route",
	"net/snmp",
	"net/snmp6",
	"sys/net/core/somaxconn",
	"sys/net/ipv4/ip_forward",
	"sys/net/ipv4/ip_local_port_range",
	"sys/net/ipv4/ip_unprivileged_port_start",
	"sys/net/ipv4/ping_group_range",
	"sys/net/ipv4/tcp_keepalive_time",
	"sys/net/ipv4/tcp_syncookies",
	"sys/net/ipv6/conf/all/disable_ipv6",
};

/* Adds to the reply what lies past the first `*skip` bytes. False once the reply is full. */
static bool add_to_part(struct gofer_exchange *exchange, uint64_t *skip, const char *bytes,
			size_t size)
{
	size_t skipped = min(*skip, size);
	size_t added = min(size - skipped, GOFER_NETWORK_PART - exchange->reply_size);

	memcpy((char *)exchange->reply + exchange->reply_size, bytes + skipped, added);
	exchange->reply_size += added;
	*skip -= skipped;
	return exchange->reply_size < GOFER_NETWORK_PART;
}

static long collect_dump(struct gofer_exchange *exchange, int fd, uint64_t skip)
{
	scoped_free struct nlmsghdr *batch = malloc(DUMP_BATCH_SIZE);

	if (!batch)
		return -ENOBUFS;
	for (;;) {
		ssize_t left = read(fd, batch, DUMP_BATCH_SIZE);

		if (left <= 0)
			return -EIO;
		for (struct nlmsghdr *at = batch; NLMSG_OK(at, left); at = NLMSG_NEXT(at, left)) {
			if (at->nlmsg_type == NLMSG_ERROR)
				return ((struct nlmsgerr *)NLMSG_DATA(at))->error;
			if (at->nlmsg_type == NLMSG_DONE ||
			    !add_to_part(exchange, &skip, (char *)at, NLMSG_ALIGN(at->nlmsg_len)))
				return 0;
		}
	}
}

struct route_request {
	struct nlmsghdr header;
	struct rtmsg selector;
	struct rtattr attribute;
	struct in6_addr destination;
};

static struct route_request make_request(const struct gofer_network_dump *dump)
{
	struct route_request request = {
		{ NLMSG_LENGTH(sizeof(struct rtgenmsg)), dump->type, NLM_F_REQUEST | NLM_F_DUMP },
		{ dump->family },
	};

	if (!dump->destination_size)
		return request;
	request.attribute = (struct rtattr){ RTA_LENGTH(dump->destination_size), RTA_DST };
	request.header.nlmsg_len = NLMSG_LENGTH(sizeof(struct rtmsg)) + request.attribute.rta_len;
	request.header.nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK;
	request.selector.rtm_dst_len = CHAR_BIT * dump->destination_size;
	memcpy(&request.destination, dump->destination, sizeof(request.destination));
	return request;
}

static long handle_dump(struct gofer_exchange *exchange)
{
	const struct gofer_network_dump *dump = exchange->body;
	struct route_request request = make_request(dump);

	if (dump->destination_size > sizeof(dump->destination) ||
	    (dump->destination_size && dump->type != RTM_GETROUTE))
		return -EINVAL;
	if (dump->type != RTM_GETLINK && dump->type != RTM_GETADDR && dump->type != RTM_GETROUTE &&
	    dump->type != RTM_GETNEIGH && dump->type != RTM_GETRULE)
		return -EOPNOTSUPP;
	if (dump->family != AF_UNSPEC && dump->family != AF_INET && dump->family != AF_INET6)
		return -EOPNOTSUPP;

	scoped_close int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);

	if (fd < 0 || write(fd, &request, request.header.nlmsg_len) < 0)
		return -errno;
	return collect_dump(exchange, fd, dump->offset);
}

static int open_readable(const char *name)
{
	char path[PATH_MAX];

	for (size_t i = 0; name && i < ARRAY_SIZE(readable_files); i++) {
		if (strcmp(name, readable_files[i]) != 0)
			continue;
		/* From /proc/PID/fd, the working directory. */
		snprintf(path, sizeof(path), "../../%s", readable_files[i]);
		return (int)host_result(openat(AT_FDCWD, path, O_RDONLY | O_CLOEXEC));
	}
	return -EPERM;
}

static long handle_read(struct gofer_exchange *exchange)
{
	const struct gofer_network_read *request = exchange->body;
	scoped_close int fd = open_readable(gofer_take_string(exchange, NAME_MAX));
	uint64_t skip = request->offset;
	char page[PAGE_SIZE];
	ssize_t size;

	if (fd < 0)
		return fd;
	do
		size = read(fd, page, sizeof(page));
	while (size > 0 && add_to_part(exchange, &skip, page, size));
	return size < 0 ? -errno : 0;
}

const struct gofer_operation gofer_network_operations[] = {
	{ GOFER_NETWORK_DUMP, sizeof(struct gofer_network_dump), handle_dump },
	{ GOFER_NETWORK_READ, sizeof(struct gofer_network_read), handle_read },
	{ 0 },
};
