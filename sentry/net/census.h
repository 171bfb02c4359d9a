/* The guests' own sockets, described for /proc/net and for sock_diag. Nothing here blocks. */
#pragma once

#include "sentry/net/inet.h"
#include "sentry/net/netlink_format.h"
#include "sentry/net/unix.h"

struct socket_facts {
	int state; /* TCP_ESTABLISHED and so on, whatever the protocol */
	uint64_t inode;
	unsigned received, unsent; /* for a listener, its backlog's length and limit */
	struct endpoint local, remote;
};

/* False for a socket that is not of this kind, or that Linux would not list. */
bool census_describe_inet(struct inet_socket *inet, int family, int protocol,
			  struct socket_facts *facts);
void census_describe_unix(struct unix_socket *self, struct socket_facts *facts);

/* Appends the answer to a NETLINK_SOCK_DIAG request. Returns 0 or -errno. */
int census_answer_diag(const struct nlmsghdr *request, struct text *messages);
