/* What the files of the gofer's socket operations share. Safe on any thread. */
#pragma once

#include "base/cleanup.h"
#include "base/hash.h"
#include "gofer/server/server.h"
#include "gofer/socket_protocol.h"

struct kept_socket {
	int fd, family, type;
	/* Private. */
	struct hash_link link;
	gofer_handle handle;
	unsigned users;
};

void kept_sockets_init(void);
/* Takes over `fd`, and replies with a copy of it. Returns the new handle or -errno. */
long kept_socket_hand_over(struct gofer_exchange *exchange, int fd, int family, int type);
/* NULL for a handle that the sentry does not hold. */
struct kept_socket *kept_socket_use(gofer_handle handle);
void kept_socket_done(struct kept_socket *socket);
/* Ends the handle, if there is such a one. */
void kept_socket_forget(gofer_handle handle);

DEFINE_CLEANUP(struct kept_socket, kept_socket_done)
#define scoped_kept scoped(kept_socket_done)

/* The socket if it is an IP one, for the operations that carry an address or an option. */
struct kept_socket *kept_socket_use_ip(gofer_handle handle);

extern const struct gofer_operation gofer_datagram_operations[], gofer_network_operations[];
extern const struct gofer_operation gofer_connect_file_operations[], gofer_bind_file_operations[];
extern const struct gofer_operation gofer_egress_operations[];
