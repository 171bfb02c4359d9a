/* /proc/net and the network's sysctls. */
#include <string.h>

#include "sentry/fs/proc/entry.h"
#include "sentry/net/census.h"
#include "sentry/net/net.h"
#include "sentry/net/tcp.h"

#define SPELLED(number) #number
#define LINE_OF(number) SPELLED(number) "\n"

/* How /proc/net/unix marks a listener, and its names for two states. */
#define UNIX_ACCEPTS 0x10000
#define UNIX_UNCONNECTED 1
#define UNIX_CONNECTED 3

struct inet_table {
	int family, protocol;
};

static void print_endpoint(struct text *text, const struct endpoint *endpoint, int family)
{
	const uint32_t *words = endpoint->address.s6_addr32;

	if (family == AF_INET6)
		text_printf(text, "%08X%08X%08X", words[0], words[1], words[2]);
	text_printf(text, "%08X:%04X ", words[3], endpoint->port);
}

static int show_inet(struct task *task, const struct proc_entry *entry, struct text *text)
{
	const struct inet_table *table = entry->argument;
	struct socket_facts facts;
	unsigned line = 0;

	text_printf(
		text, "  sl  %s st tx_queue rx_queue tr tm->when retrnsmt   uid  timeout inode\n",
		table->family == AF_INET
			? "local_address rem_address  "
			: "local_address                         remote_address                       ");
	list_for_each(struct inet_socket, inet, &inet_sockets, link) {
		if (!census_describe_inet(inet, table->family, table->protocol, &facts))
			continue;
		text_printf(text, "%4u: ", line++);
		print_endpoint(text, &facts.local, table->family);
		print_endpoint(text, &facts.remote, table->family);
		text_printf(text, "%02X %08X:%08X 00:00000000 00000000 %5u %8d %lu 1 %016d %s\n",
			    facts.state, facts.state == TCP_LISTEN ? 0 : facts.unsent,
			    facts.received, inet->owner, 0, facts.inode, 0,
			    table->protocol == IPPROTO_TCP ? "0 0 0 0 -1" : "0");
	}
	return 0;
}

static void print_unix_name(struct text *text, const struct unix_socket *self)
{
	const char *name = self->name.un.sun_path;
	size_t length = self->name.length - sizeof(sa_family_t) - (name[0] != '\0');

	text_append(text, " ", 1);
	for (size_t i = 0; i < length; i++)
		text_append(text, name[i] ? name + i : "@", 1);
}

static int show_unix(struct task *task, const struct proc_entry *entry, struct text *text)
{
	struct socket_facts facts;

	text_printf(text, "Num       RefCount Protocol Flags    Type St Inode Path\n");
	list_for_each(struct unix_socket, self, &unix_sockets, link) {
		census_describe_unix(self, &facts);
		text_printf(text, "%016d: %08lX %08d %08X %04X %02X %5lu", 0,
			    self->socket.ref.count, 0, self->socket.listening ? UNIX_ACCEPTS : 0,
			    self->socket.type, self->peer ? UNIX_CONNECTED : UNIX_UNCONNECTED,
			    facts.inode);
		if (unix_is_named(self))
			print_unix_name(text, self);
		text_append(text, "\n", 1);
	}
	return 0;
}

static unsigned count_inet(int protocol)
{
	unsigned count = 0;

	list_for_each(struct inet_socket, inet, &inet_sockets, link)
		count += inet->socket.family == AF_INET && inet->socket.protocol == protocol;
	return count;
}

static int show_counts(struct task *task, const struct proc_entry *entry, struct text *text)
{
	unsigned tcp = count_inet(IPPROTO_TCP), udp = count_inet(IPPROTO_UDP), all = tcp + udp;

	list_for_each(struct unix_socket, self, &unix_sockets, link)
		all++;
	text_printf(text,
		    "sockets: used %u\nTCP: inuse %u orphan 0 tw 0 alloc %u mem 0\n"
		    "UDP: inuse %u mem 0\nRAW: inuse 0\nFRAG: inuse 0 memory 0\n",
		    all, tcp, tcp, udp);
	return 0;
}

/* The gofer's file if there is a network; otherwise the argument, which describes loopback. */
static int show_namespace(struct task *task, const struct proc_entry *entry, struct text *text)
{
	if (net_offers(NET_SEES_NAMESPACE))
		return host_request_file(entry->path + strlen("/proc/"), text);
	text_printf(text, "%s", (const char *)entry->argument);
	return 0;
}

#define INET_TABLE(family, protocol)                              \
	.show = show_inet, .argument = &(const struct inet_table) \
	{                                                         \
		family, protocol                                  \
	}
#define NAMESPACE_FILE(loopback_text) .show = show_namespace, .argument = (loopback_text)

static const struct proc_entry network_files[] = {
	{ "/proc/net/tcp", INET_TABLE(AF_INET, IPPROTO_TCP) },
	{ "/proc/net/tcp6", INET_TABLE(AF_INET6, IPPROTO_TCP) },
	{ "/proc/net/udp", INET_TABLE(AF_INET, IPPROTO_UDP) },
	{ "/proc/net/udp6", INET_TABLE(AF_INET6, IPPROTO_UDP) },
	{ "/proc/net/icmp", INET_TABLE(AF_INET, IPPROTO_ICMP) },
	{ "/proc/net/icmp6", INET_TABLE(AF_INET6, IPPROTO_ICMPV6) },
	{ "/proc/net/raw", INET_TABLE(AF_INET, IPPROTO_RAW) },
	{ "/proc/net/raw6", INET_TABLE(AF_INET6, IPPROTO_RAW) },
	{ "/proc/net/unix", .show = show_unix },
	{ "/proc/net/sockstat", .show = show_counts },

	{ "/proc/net/arp",
	  NAMESPACE_FILE("IP address       HW type     Flags       HW address            "
			 "Mask     Device\n") },
	{ "/proc/net/dev",
	  NAMESPACE_FILE("Inter-|   Receive                                                |"
			 "  Transmit\n"
			 " face |bytes    packets errs drop fifo frame compressed multicast|"
			 "bytes    packets errs drop fifo colls carrier compressed\n"
			 "    lo:       0       0    0    0    0     0          0         0 "
			 "       0       0    0    0    0     0       0          0\n") },
	{ "/proc/net/route", NAMESPACE_FILE("Iface\tDestination\tGateway \tFlags\tRefCnt\tUse\t"
					    "Metric\tMask\t\tMTU\tWindow\tIRTT\n") },
	{ "/proc/net/if_inet6",
	  NAMESPACE_FILE("00000000000000000000000000000001 01 80 10 80       lo\n") },
	{ "/proc/net/ipv6_route", NAMESPACE_FILE("") },
	{ "/proc/net/fib_trie", NAMESPACE_FILE("") },
	{ "/proc/net/netstat", NAMESPACE_FILE("") },
	{ "/proc/net/snmp", NAMESPACE_FILE("") },
	{ "/proc/net/snmp6", NAMESPACE_FILE("") },

	{ "/proc/sys/net/ipv4/ip_forward", NAMESPACE_FILE("0\n") },
	{ "/proc/sys/net/ipv4/ip_local_port_range", NAMESPACE_FILE("32768\t60999\n") },
	{ "/proc/sys/net/ipv4/ip_unprivileged_port_start", NAMESPACE_FILE("1024\n") },
	{ "/proc/sys/net/ipv4/ping_group_range", NAMESPACE_FILE("1\t0\n") },
	{ "/proc/sys/net/ipv4/tcp_keepalive_time", NAMESPACE_FILE("7200\n") },
	{ "/proc/sys/net/ipv4/tcp_syncookies", NAMESPACE_FILE("1\n") },
	{ "/proc/sys/net/ipv6/conf/all/disable_ipv6", NAMESPACE_FILE("0\n") },
	{ "/proc/sys/net/ipv6/bindv6only", .fixed = "0\n" },
	{ "/proc/sys/net/core/somaxconn", NAMESPACE_FILE(LINE_OF(BACKLOG_DEFAULT)) },
	{ "/proc/sys/net/core/optmem_max", PROC_CONSTANT(CONTROL_SEND_MAX) },
	{ "/proc/sys/net/core/rmem_default", PROC_CONSTANT(SOCKET_BUFFER_DEFAULT) },
	{ "/proc/sys/net/core/wmem_default", PROC_CONSTANT(SOCKET_BUFFER_DEFAULT) },
	{ "/proc/sys/net/core/rmem_max", PROC_CONSTANT(SOCKET_BUFFER_MAX) },
	{ "/proc/sys/net/core/wmem_max", PROC_CONSTANT(SOCKET_BUFFER_MAX) },
	{ "/proc/sys/net/unix/max_dgram_qlen", PROC_CONSTANT(UNIX_DATAGRAM_BACKLOG) },
};
PROC_TABLE(network_files);
