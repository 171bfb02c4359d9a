#include "sentry/net/inet.h"

#include "sentry/net/net.h"
#include "warden/protocol.h"

/* RFC 2133's sockaddr_in6 had no scope. */
#define SOCKADDR_IN6_MIN offsetof(struct sockaddr_in6, sin6_scope_id)

DEFINE_LIST(inet_sockets);

struct endpoint endpoint_from_v4(in_addr_t address, uint16_t port)
{
	return (struct endpoint){ { .s6_addr32 = { 0, 0, htonl(UINT16_MAX), address } }, port };
}

static struct endpoint wildcard(int family)
{
	return family == AF_INET ? endpoint_from_v4(INADDR_ANY, 0) : (struct endpoint){ 0 };
}

static struct endpoint loopback_like(const struct endpoint *model, uint16_t port)
{
	if (endpoint_is_v4(model))
		return endpoint_from_v4(htonl(INADDR_LOOPBACK), port);
	return (struct endpoint){ IN6ADDR_LOOPBACK_INIT, port };
}

bool endpoint_is_wildcard(const struct endpoint *endpoint)
{
	if (endpoint_is_v4(endpoint))
		return endpoint_v4(endpoint) == INADDR_ANY;
	return IN6_IS_ADDR_UNSPECIFIED(&endpoint->address);
}

static bool is_loopback(const struct endpoint *endpoint)
{
	if (endpoint_is_v4(endpoint))
		return ntohl(endpoint_v4(endpoint)) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
	return IN6_IS_ADDR_LOOPBACK(&endpoint->address);
}

bool endpoint_is_own(const struct endpoint *endpoint)
{
	return is_loopback(endpoint) ||
	       (endpoint_is_v4(endpoint) && endpoint_v4(endpoint) == htonl(WARDEN_GUEST_ADDRESS) &&
		net_offers(GOFER_NET_EGRESS));
}

int endpoint_parse(struct endpoint *endpoint, int family, const struct socket_address *address)
{
	if (address->length < (family == AF_INET ? sizeof(address->in) : SOCKADDR_IN6_MIN))
		return -EINVAL;
	if (address->family != family)
		return -EAFNOSUPPORT;
	if (family == AF_INET)
		*endpoint =
			endpoint_from_v4(address->in.sin_addr.s_addr, ntohs(address->in.sin_port));
	else
		*endpoint =
			(struct endpoint){ address->in6.sin6_addr, ntohs(address->in6.sin6_port) };
	return 0;
}

void endpoint_format(const struct endpoint *endpoint, int family, struct socket_address *address)
{
	if (family == AF_INET) {
		address->length = sizeof(address->in);
		address->in = (struct sockaddr_in){ AF_INET,
						    htons(endpoint->port),
						    { endpoint_v4(endpoint) } };
	} else {
		address->length = sizeof(address->in6);
		address->in6 = (struct sockaddr_in6){ AF_INET6, htons(endpoint->port), 0,
						      endpoint->address };
	}
}

static bool is_shut_to(const struct inet_socket *self, const struct endpoint *endpoint)
{
	return endpoint_is_v4(endpoint) && socket_number(&self->socket, OPTION_V6_ONLY);
}

int inet_parse_local(struct task *task, const struct inet_socket *self,
		     const struct socket_address *address, struct endpoint *local)
{
	struct socket_address given = *address;

	/* Old programs leave the family unset when they mean any address. */
	if (self->socket.family == AF_INET && given.family == AF_UNSPEC &&
	    given.in.sin_addr.s_addr == INADDR_ANY)
		given.family = AF_INET;

	int error = endpoint_parse(local, self->socket.family, &given);

	if (error)
		return error;
	if (local->port && local->port < IPPORT_RESERVED &&
	    !task_capable(task, CAP_NET_BIND_SERVICE) &&
	    local->port < net_setting("sys/net/ipv4/ip_unprivileged_port_start", IPPORT_RESERVED))
		return -EACCES;
	return is_shut_to(self, local) ? -EINVAL : 0;
}

int inet_parse_remote(const struct inet_socket *self, int family,
		      const struct socket_address *address, struct endpoint *remote)
{
	int error = endpoint_parse(remote, family, address);

	if (error)
		return error;
	if (endpoint_is_wildcard(remote))
		*remote = loopback_like(remote, remote->port);
	return is_shut_to(self, remote) ? -ENETUNREACH : 0;
}

struct endpoint inet_source_for(const struct inet_socket *self, const struct endpoint *remote)
{
	if (!endpoint_is_wildcard(&self->local))
		return self->local;
	if (endpoint_is_v4(remote) && !is_loopback(remote))
		return endpoint_from_v4(htonl(WARDEN_GUEST_ADDRESS), self->local.port);
	return loopback_like(remote, self->local.port);
}

void *inet_new(size_t size, const struct socket_ops *ops, int family, int protocol, uid_t owner)
{
	int type = protocol == IPPROTO_TCP ? SOCK_STREAM : SOCK_DGRAM;
	struct inet_socket *self = socket_new(size, ops, family, type, protocol);

	if (!self)
		return NULL;
	self->owner = owner;
	self->local = self->remote = self->bound = wildcard(family);
	list_append(&inet_sockets, &self->link);
	return self;
}

void inet_close(struct socket *socket)
{
	struct inet_socket *self = inet_of(socket);

	self->bound.port = 0;
	inet_disconnect(self);
	list_remove(&self->link);
}

static struct socket *create_datagram(struct task *task, int family, int protocol)
{
	int echo = family == AF_INET ? IPPROTO_ICMP : IPPROTO_ICMPV6;

	if (protocol != IPPROTO_UDP && protocol != echo)
		return err_ptr(-EPROTONOSUPPORT);
	if (net_offers(GOFER_NET_IP))
		return host_datagram_create(task, family, protocol);
	/* As where net.ipv4.ping_group_range is empty. */
	return protocol == echo ? err_ptr(-EACCES) : udp_create(task, family);
}

struct socket *inet_create(struct task *task, int family, int type, int protocol)
{
	if (protocol < 0 || protocol >= IPPROTO_MAX)
		return err_ptr(-EINVAL);
	/* Asked now, so that no IP socket's operation blocks for the answer. */
	if (net_learn_offers())
		return err_ptr(-ENOMEM);
	switch (type) {
	case SOCK_STREAM:
		if (protocol && protocol != IPPROTO_TCP)
			return err_ptr(-EPROTONOSUPPORT);
		return tcp_create(task, family);
	case SOCK_DGRAM:
		return create_datagram(task, family, protocol ?: IPPROTO_UDP);
	case SOCK_RAW:
		log_unsupported("raw sockets");
		return err_ptr(protocol ? -EPERM : -EPROTONOSUPPORT);
	case SOCK_PACKET:
		return err_ptr(-EPERM);
	default:
		return err_ptr(-ESOCKTNOSUPPORT);
	}
}
