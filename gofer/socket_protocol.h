/*
 * What the sentry may ask of the gofer about sockets.
 *
 * The sentry can neither name an address nor pass a descriptor, so the gofer keeps its own copy of
 * each socket that it hands over, under a handle, for as long as an address may yet be needed: a
 * stream's until it connects or listens, a datagram socket's until it is closed.
 */
#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include "gofer/protocol.h"

/* gofer_socket_create -> handle, descriptor */
#define GOFER_SOCKET_CREATE (GOFER_SOCKET_FIRST + 0)
/* handles */
#define GOFER_SOCKET_CLOSE (GOFER_SOCKET_FIRST + 1)
/* gofer_socket_address */
#define GOFER_SOCKET_BIND (GOFER_SOCKET_FIRST + 2)
/* gofer_socket_address -> 0, even if it is still under way */
#define GOFER_SOCKET_CONNECT (GOFER_SOCKET_FIRST + 3)
/* gofer_socket_listen */
#define GOFER_SOCKET_LISTEN (GOFER_SOCKET_FIRST + 4)
/* gofer_socket_send, ancillary data, bytes -> the count */
#define GOFER_SOCKET_SEND (GOFER_SOCKET_FIRST + 5)
/* gofer_socket_receive -> the length, gofer_socket_received */
#define GOFER_SOCKET_RECEIVE (GOFER_SOCKET_FIRST + 6)
/* gofer_socket_option, the value */
#define GOFER_SOCKET_SET_OPTION (GOFER_SOCKET_FIRST + 7)
/* gofer_socket_option -> the value */
#define GOFER_SOCKET_GET_OPTION (GOFER_SOCKET_FIRST + 8)
/* gofer_socket_file, name -> handle, descriptor */
#define GOFER_SOCKET_BIND_FILE (GOFER_SOCKET_FIRST + 9)
/* gofer_socket_file, name -> descriptor */
#define GOFER_SOCKET_CONNECT_FILE (GOFER_SOCKET_FIRST + 10)
/* gofer_network_dump -> a part of rtnetlink's messages */
#define GOFER_NETWORK_DUMP (GOFER_SOCKET_FIRST + 11)
/* gofer_network_read, a path below /proc -> a part of its text */
#define GOFER_NETWORK_READ (GOFER_SOCKET_FIRST + 12)
/* -> the set of GOFER_NET_* that the gofer offers */
#define GOFER_NETWORK_FEATURES (GOFER_SOCKET_FIRST + 13)
/* gofer_egress_resolve, name, program -> the descriptor on which the warden answers */
#define GOFER_EGRESS_RESOLVE (GOFER_SOCKET_FIRST + 14)
/* gofer_egress_connect, program -> the same */
#define GOFER_EGRESS_CONNECT (GOFER_SOCKET_FIRST + 15)

enum {
	/* TCP, UDP and ping in the gofer's network namespace, and a view of its interfaces. */
	GOFER_NET_IP = 1 << 0,
	/* Unix sockets in the exports: connecting to the host's, and letting the host connect. */
	GOFER_NET_CONNECT_FILES = 1 << 1,
	GOFER_NET_BIND_FILES = 1 << 2,
	/* Of GOFER_NET_IP, only the view and TCP listeners. */
	GOFER_NET_LISTEN = 1 << 3,
	/* Lookups and TCP connections through the warden. */
	GOFER_NET_EGRESS = 1 << 4,
};

#define GOFER_DATAGRAM_MAX 65535
#define GOFER_CONTROL_MAX 512
/* A shorter part is the last. */
#define GOFER_NETWORK_PART (64UL << 10)

struct gofer_socket_create {
	int32_t family, type, protocol;
};

struct gofer_socket_address {
	gofer_handle socket;
	uint64_t length;
	struct sockaddr_storage address;
};

struct gofer_socket_listen {
	gofer_handle socket;
	int64_t backlog;
};

struct gofer_socket_send {
	struct gofer_socket_address to; /* of length 0 for the peer */
	uint32_t flags, control_length;
};

struct gofer_socket_receive {
	gofer_handle socket;
	uint32_t flags, size;
	uint64_t control_capacity;
};

struct gofer_socket_received {
	struct sockaddr_storage source;
	uint32_t source_length, flags;
	uint64_t control_length;
	char control[GOFER_CONTROL_MAX];
	char bytes[];
};

struct gofer_socket_option {
	gofer_handle socket;
	int32_t level, name;
	uint64_t room; /* for an answer */
};

/* Binding replaces a socket file, to which nothing is bound, with a live one just like it. */
struct gofer_socket_file {
	struct gofer_target target;
	int64_t type;
};

struct gofer_network_dump {
	uint32_t type, family; /* RTM_GET*, AF_* */
	uint64_t offset;
	/* For RTM_GETROUTE, an address of `family`: if it is given, only the route to it. */
	uint32_t destination_size;
	uint8_t destination[sizeof(struct in6_addr)];
};

struct gofer_network_read {
	uint64_t offset;
};

struct gofer_egress_resolve {
	uint32_t wants_address;
};

struct gofer_egress_connect {
	struct in6_addr address; /* an IPv4 one as ::ffff:a.b.c.d */
	uint32_t port;
};
