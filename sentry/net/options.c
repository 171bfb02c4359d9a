#include "sentry/net/options.h"

#include <limits.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>
#include <string.h>

#include "sentry/net/host_socket.h"
#include "sentry/time/time.h"

enum {
	SEND_BUFFER_MIN = 4608,
	RECEIVE_BUFFER_MIN = 2304,
	PRIORITY_UNPRIVILEGED_MAX = 6,
};

enum number_kind {
	NUMBER_FLAG,
	NUMBER_RANGE,
	NUMBER_RANGE_OR_DEFAULT, /* -1 restores the initial value */
	NUMBER_CLAMPED,
	NUMBER_BUFFER, /* clamped, then doubled to allow for overhead */
};

struct number_option {
	int level, name;
	enum number_kind kind;
	int initial, minimum, maximum;
};

static const struct number_option numbers[] = {
	[OPTION_REUSE_ADDRESS] = { SOL_SOCKET, SO_REUSEADDR },
	[OPTION_REUSE_PORT] = { SOL_SOCKET, SO_REUSEPORT },
	[OPTION_SEND_BUFFER] = { SOL_SOCKET, SO_SNDBUF, NUMBER_BUFFER, SOCKET_BUFFER_DEFAULT,
				 SEND_BUFFER_MIN, SOCKET_BUFFER_MAX },
	[OPTION_RECEIVE_BUFFER] = { SOL_SOCKET, SO_RCVBUF, NUMBER_BUFFER, SOCKET_BUFFER_DEFAULT,
				    RECEIVE_BUFFER_MIN, SOCKET_BUFFER_MAX },
	[OPTION_RECEIVE_LOW_WATER] = { SOL_SOCKET, SO_RCVLOWAT, NUMBER_CLAMPED, 1, 1, INT_MAX },
	[OPTION_URGENT_INLINE] = { SOL_SOCKET, SO_OOBINLINE },
	[OPTION_PASS_CREDENTIALS] = { SOL_SOCKET, SO_PASSCRED },
	[OPTION_PEEK_OFFSET] = { SOL_SOCKET, SO_PEEK_OFF, NUMBER_RANGE, -1, INT_MIN, INT_MAX },
	[OPTION_V6_ONLY] = { SOL_IPV6, IPV6_V6ONLY },
	[OPTION_FREE_BIND] = { SOL_IP, IP_FREEBIND },
	[OPTION_TCP_CORK] = { SOL_TCP, TCP_CORK },
	[OPTION_UDP_CORK] = { SOL_UDP, UDP_CORK },
	[OPTION_V4_PACKET_INFO] = { SOL_IP, IP_PKTINFO },
	[OPTION_V6_PACKET_INFO] = { SOL_IPV6, IPV6_RECVPKTINFO },
	{ SOL_SOCKET, SO_DEBUG },
	{ SOL_SOCKET, SO_DONTROUTE },
	{ SOL_SOCKET, SO_BROADCAST },
	{ SOL_SOCKET, SO_KEEPALIVE },
	{ SOL_SOCKET, SO_NO_CHECK },
	{ SOL_SOCKET, SO_PASSSEC },
	{ SOL_SOCKET, SO_PRIORITY, NUMBER_RANGE, 0, INT_MIN, INT_MAX },
	{ SOL_SOCKET, SO_MARK, NUMBER_RANGE, 0, INT_MIN, INT_MAX },
	{ SOL_SOCKET, SO_INCOMING_CPU, NUMBER_RANGE, -1, INT_MIN, INT_MAX },
	{ SOL_IP, IP_TOS, NUMBER_CLAMPED, 0, 0, UINT8_MAX },
	{ SOL_IP, IP_TTL, NUMBER_RANGE_OR_DEFAULT, 64, 1, UINT8_MAX },
	{ SOL_IP, IP_MTU_DISCOVER, NUMBER_RANGE, IP_PMTUDISC_WANT, 0, IP_PMTUDISC_OMIT },
	{ SOL_IP, IP_BIND_ADDRESS_NO_PORT },
	{ SOL_IP, IP_RECVERR },
	{ SOL_IP, IP_MULTICAST_LOOP, NUMBER_FLAG, 1 },
	{ SOL_IP, IP_MULTICAST_TTL, NUMBER_RANGE_OR_DEFAULT, 1, 0, UINT8_MAX },
	{ SOL_IPV6, IPV6_TCLASS, NUMBER_RANGE_OR_DEFAULT, 0, 0, UINT8_MAX },
	{ SOL_IPV6, IPV6_UNICAST_HOPS, NUMBER_RANGE_OR_DEFAULT, 64, 0, UINT8_MAX },
	{ SOL_IPV6, IPV6_MTU_DISCOVER, NUMBER_RANGE, IPV6_PMTUDISC_WANT, 0, IPV6_PMTUDISC_OMIT },
	{ SOL_IPV6, IPV6_RECVERR },
	{ SOL_IPV6, IPV6_MULTICAST_LOOP, NUMBER_FLAG, 1 },
	{ SOL_IPV6, IPV6_MULTICAST_HOPS, NUMBER_RANGE_OR_DEFAULT, 1, 0, UINT8_MAX },
	{ SOL_TCP, TCP_NODELAY },
	{ SOL_TCP, TCP_MAXSEG, NUMBER_RANGE, 536, 0, INT16_MAX },
	{ SOL_TCP, TCP_KEEPIDLE, NUMBER_RANGE, 7200, 1, INT16_MAX },
	{ SOL_TCP, TCP_KEEPINTVL, NUMBER_RANGE, 75, 1, INT16_MAX },
	{ SOL_TCP, TCP_KEEPCNT, NUMBER_RANGE, 9, 1, INT8_MAX },
	{ SOL_TCP, TCP_SYNCNT, NUMBER_RANGE, 6, 1, INT8_MAX },
	{ SOL_TCP, TCP_LINGER2, NUMBER_CLAMPED, 60, -1, 120 },
	{ SOL_TCP, TCP_DEFER_ACCEPT, NUMBER_CLAMPED, 0, 0, INT_MAX },
	{ SOL_TCP, TCP_WINDOW_CLAMP, NUMBER_CLAMPED, 0, 0, INT_MAX },
	{ SOL_TCP, TCP_QUICKACK, NUMBER_FLAG, 1 },
	{ SOL_TCP, TCP_USER_TIMEOUT, NUMBER_RANGE, 0, 0, INT_MAX },
	{ SOL_TCP, TCP_NOTSENT_LOWAT, NUMBER_RANGE, 0, INT_MIN, INT_MAX },
	{ SOL_TCP, TCP_FASTOPEN, NUMBER_RANGE, 0, 0, INT_MAX },
	{ SOL_NETLINK, NETLINK_CAP_ACK },
	{ SOL_NETLINK, NETLINK_EXT_ACK },
	{ SOL_NETLINK, NETLINK_NO_ENOBUFS },
};
_Static_assert(ARRAY_SIZE(numbers) <= OPTION_LIMIT, "every number has room in a socket");

int option_answer(struct socket_option *option, const void *value, size_t size)
{
	option->length = min_t(size_t, option->length, size);
	memcpy(option->bytes, value, option->length);
	return 0;
}

int option_answer_number(struct socket_option *option, int number)
{
	return option_answer(option, &number, sizeof(number));
}

void socket_options_init(struct socket *socket)
{
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		socket->options.numbers[i] = numbers[i].initial;
}

/* The host is never asked to linger, since its close() would hold up the whole sentry. */
static int pass_linger_to_host(struct socket *socket)
{
	struct linger linger = { linger_resets(socket->options.linger), 0 };

	return host_socket_set_option(socket, SOL_SOCKET, SO_LINGER, &linger, sizeof(linger));
}

static bool is_shortage(int error)
{
	return error == -ENOMEM || error == -ENOBUFS;
}

int socket_options_replay(struct socket *socket)
{
	const struct socket_options *options = &socket->options;

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		int value = options->numbers[i] / (numbers[i].kind == NUMBER_BUFFER ? 2 : 1);

		if (options->changed & BIT(i) &&
		    is_shortage(host_socket_set_option(socket, numbers[i].level, numbers[i].name,
						       &value, sizeof(value))))
			return -ENOBUFS;
	}
	return options->linger.l_onoff && is_shortage(pass_linger_to_host(socket)) ? -ENOBUFS : 0;
}

static bool has_level(const struct socket *socket, int level)
{
	switch (level) {
	case SOL_SOCKET:
		return true;
	case SOL_IP:
		return family_is_inet(socket->family);
	case SOL_IPV6:
		return socket->family == AF_INET6;
	case SOL_TCP:
	case SOL_UDP:
		return family_is_inet(socket->family) && socket->protocol == level;
	case SOL_NETLINK:
		return socket->family == AF_NETLINK;
	default:
		return false;
	}
}

static int find_number(const struct socket_option *option)
{
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		if (option_is(option, numbers[i].level, numbers[i].name))
			return (int)i;
	}
	log_unsupported("socket option %d at level %d", option->name, option->level);
	return -ENOPROTOOPT;
}

static int normalise(const struct number_option *rule, int *value)
{
	switch (rule->kind) {
	case NUMBER_FLAG:
		*value = *value != 0;
		return 0;
	case NUMBER_CLAMPED:
		*value = min(max(*value, rule->minimum), rule->maximum);
		return 0;
	case NUMBER_BUFFER:
		*value = max(2 * (int)min_t(unsigned, *value, rule->maximum), rule->minimum);
		return 0;
	case NUMBER_RANGE_OR_DEFAULT:
		if (*value == -1)
			*value = rule->initial;
		break;
	case NUMBER_RANGE:
		break;
	}
	return *value >= rule->minimum && *value <= rule->maximum ? 0 : -EINVAL;
}

static int set_number(struct socket *socket, const struct socket_option *option)
{
	int index = find_number(option), value = option->number;

	if (index < 0)
		return index;
	if (option->length < sizeof(int)) {
		/* IPv4's options also come as single bytes. */
		if (option->level != SOL_IP)
			return -EINVAL;
		value = option->length ? (uint8_t)option->bytes[0] : 0;
	}

	int error = normalise(&numbers[index], &value);

	if (!error)
		error = host_socket_set_option(socket, option->level, option->name, option->bytes,
					       option->length);
	if (error)
		return error;
	socket->options.numbers[index] = value;
	socket->options.changed |= BIT(index);
	return 0;
}

static int set_timeout(nanoseconds *timeout, const struct socket_option *option)
{
	struct timeval time;

	if (option->length < sizeof(time))
		return -EINVAL;
	memcpy(&time, option->bytes, sizeof(time));
	if (time.tv_usec < 0 || time.tv_usec >= NS_PER_SECOND / NS_PER_US)
		return -EDOM;
	*timeout = time.tv_sec < 0 ? -1 : ns_from_timeval(time);
	return 0;
}

static int set_linger(struct socket *socket, const struct socket_option *option)
{
	struct linger linger;

	if (option->length < sizeof(linger))
		return -EINVAL;
	memcpy(&linger, option->bytes, sizeof(linger));
	socket->options.linger.l_onoff = linger.l_onoff != 0;
	if (linger.l_onoff)
		socket->options.linger.l_linger = linger.l_linger;
	return pass_linger_to_host(socket);
}

static int check_privilege(const struct task *task, const struct socket_option *option)
{
	bool admin = task_capable(task, CAP_NET_ADMIN);
	bool raw = admin || task_capable(task, CAP_NET_RAW);

	switch (option->name) {
	case SO_DEBUG:
		return admin || !option->number ? 0 : -EACCES;
	case SO_SNDBUFFORCE:
	case SO_RCVBUFFORCE:
		return admin ? 0 : -EPERM;
	case SO_MARK:
		log_unsupported("SO_MARK");
		return -EPERM;
	case SO_PRIORITY:
		return raw || (unsigned)option->number <= PRIORITY_UNPRIVILEGED_MAX ? 0 : -EPERM;
	default:
		return 0;
	}
}

static int set_at_socket_level(struct task *task, struct socket *socket,
			       struct socket_option *option)
{
	int error = option->length < sizeof(int) ? -EINVAL : check_privilege(task, option);

	if (error)
		return error;
	switch (option->name) {
	case SO_RCVTIMEO:
	case SO_RCVTIMEO_NEW:
		return set_timeout(&socket->options.receive_timeout, option);
	case SO_SNDTIMEO:
	case SO_SNDTIMEO_NEW:
		return set_timeout(&socket->options.send_timeout, option);
	case SO_LINGER:
		return set_linger(socket, option);
	case SO_SNDBUFFORCE:
		option->name = SO_SNDBUF;
		break;
	case SO_RCVBUFFORCE:
		option->name = SO_RCVBUF;
		break;
	case SO_PEEK_OFF:
		if (socket->family != AF_UNIX)
			return -EOPNOTSUPP;
		break;
	default:
		break;
	}
	return set_number(socket, option);
}

int socket_set_option(struct task *task, struct socket *socket, struct socket_option *option)
{
	int result = socket->ops->set_option ? socket->ops->set_option(task, socket, option)
					     : OPTION_IS_COMMON;

	if (result != OPTION_IS_COMMON)
		return result;
	if (!has_level(socket, option->level))
		return socket->family == AF_UNIX ? -EOPNOTSUPP : -ENOPROTOOPT;
	if (option->level == SOL_SOCKET)
		return set_at_socket_level(task, socket, option);
	return set_number(socket, option);
}

static int get_timeout(struct socket_option *option, nanoseconds timeout)
{
	struct timeval time = ns_to_timeval(max(timeout, 0L));

	return option_answer(option, &time, sizeof(time));
}

static int get_peer_credentials(const struct socket *socket, struct socket_option *option)
{
	struct ucred peer = { 0, NO_ID, NO_ID };

	if (socket->peer_cred)
		peer = (struct ucred){ socket->peer_pid, socket->peer_cred->euid,
				       socket->peer_cred->egid };
	return option_answer(option, &peer, sizeof(peer));
}

static int get_at_socket_level(struct socket *socket, struct socket_option *option)
{
	switch (option->name) {
	case SO_TYPE:
		return option_answer_number(option, socket->type);
	case SO_DOMAIN:
		return option_answer_number(option, socket->family);
	case SO_PROTOCOL:
		return option_answer_number(option, socket->protocol);
	case SO_ACCEPTCONN:
		return option_answer_number(option, socket->listening);
	case SO_ERROR:
		return option_answer_number(
			option, -(socket_take_error(socket) ?: host_socket_take_error(socket)));
	case SO_SNDLOWAT:
		return option_answer_number(option, 1);
	case SO_LINGER:
		return option_answer(option, &socket->options.linger, sizeof(struct linger));
	case SO_RCVTIMEO:
	case SO_RCVTIMEO_NEW:
		return get_timeout(option, socket->options.receive_timeout);
	case SO_SNDTIMEO:
	case SO_SNDTIMEO_NEW:
		return get_timeout(option, socket->options.send_timeout);
	case SO_PEERCRED:
		return get_peer_credentials(socket, option);
	case SO_COOKIE:
		if (option->length < sizeof(uint64_t))
			return -EINVAL;
		return option_answer(option, &socket->file->inode->attr.number, sizeof(uint64_t));
	case SO_BINDTODEVICE:
		return option_answer(option, "", 0);
	default:
		return OPTION_IS_COMMON;
	}
}

int socket_get_option(struct task *task, struct socket *socket, struct socket_option *option)
{
	int result = socket->ops->get_option ? socket->ops->get_option(task, socket, option)
					     : OPTION_IS_COMMON;

	if (result == OPTION_IS_COMMON && option->level == SOL_SOCKET)
		result = get_at_socket_level(socket, option);
	if (result != OPTION_IS_COMMON)
		return result;
	if (!has_level(socket, option->level))
		return socket->family == AF_INET || socket->family == AF_UNIX ? -EOPNOTSUPP
									      : -ENOPROTOOPT;
	result = host_socket_get_option(socket, option);
	if (result != OPTION_IS_COMMON)
		return result;

	int index = find_number(option);

	return index < 0 ? index : option_answer_number(option, socket->options.numbers[index]);
}
