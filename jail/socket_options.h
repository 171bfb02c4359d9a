/*
 * The options that the sentry may use on host sockets. Its filter and its socket code are both
 * built from these lists. None of them chooses where a packet goes, as source routes would, or
 * loads a program into the host.
 */
#pragma once

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

/* Netfilter's SO_ORIGINAL_DST, by which a service mesh's proxy learns where a caller was going. */
#define JAIL_ORIGINAL_DESTINATION 80

/* clang-format off */
#define JAIL_SOCKET_OPTIONS_WRITABLE(option) \
	option(SOL_SOCKET, SO_REUSEADDR) \
	option(SOL_SOCKET, SO_REUSEPORT) \
	option(SOL_SOCKET, SO_BROADCAST) \
	option(SOL_SOCKET, SO_KEEPALIVE) \
	option(SOL_SOCKET, SO_OOBINLINE) \
	option(SOL_SOCKET, SO_LINGER) \
	option(SOL_SOCKET, SO_SNDBUF) \
	option(SOL_SOCKET, SO_RCVBUF) \
	option(SOL_SOCKET, SO_RCVLOWAT) \
	option(SOL_IP, IP_TOS) \
	option(SOL_IP, IP_TTL) \
	option(SOL_IP, IP_MTU_DISCOVER) \
	option(SOL_IP, IP_FREEBIND) \
	option(SOL_IP, IP_BIND_ADDRESS_NO_PORT) \
	option(SOL_IPV6, IPV6_V6ONLY) \
	option(SOL_IPV6, IPV6_TCLASS) \
	option(SOL_IPV6, IPV6_UNICAST_HOPS) \
	option(SOL_IPV6, IPV6_MTU_DISCOVER) \
	option(SOL_TCP, TCP_NODELAY) \
	option(SOL_TCP, TCP_MAXSEG) \
	option(SOL_TCP, TCP_CORK) \
	option(SOL_TCP, TCP_KEEPIDLE) \
	option(SOL_TCP, TCP_KEEPINTVL) \
	option(SOL_TCP, TCP_KEEPCNT) \
	option(SOL_TCP, TCP_SYNCNT) \
	option(SOL_TCP, TCP_LINGER2) \
	option(SOL_TCP, TCP_DEFER_ACCEPT) \
	option(SOL_TCP, TCP_WINDOW_CLAMP) \
	option(SOL_TCP, TCP_QUICKACK) \
	option(SOL_TCP, TCP_USER_TIMEOUT) \
	option(SOL_TCP, TCP_NOTSENT_LOWAT)

#define JAIL_SOCKET_OPTIONS_READ_ONLY(option) \
	option(SOL_SOCKET, SO_TYPE) \
	option(SOL_SOCKET, SO_DOMAIN) \
	option(SOL_SOCKET, SO_PROTOCOL) \
	option(SOL_SOCKET, SO_ACCEPTCONN) \
	option(SOL_SOCKET, SO_ERROR) \
	option(SOL_SOCKET, SO_PEERCRED) \
	option(SOL_IP, IP_MTU) \
	option(SOL_IP, JAIL_ORIGINAL_DESTINATION) \
	option(SOL_IPV6, JAIL_ORIGINAL_DESTINATION) \
	option(SOL_IPV6, IPV6_MTU) \
	option(SOL_TCP, TCP_INFO) \
	option(SOL_TCP, TCP_CONGESTION)
/* clang-format on */
