/* The socket calls, for any protocol. All may block, and give -errno on failure. */
#pragma once

#include "sentry/net/protocol.h"

/* `type` is without its flags. */
struct socket *socket_create(struct task *task, int family, int type, int protocol);

/* The caller holds a reference to the socket's file. */
int socket_bind(struct task *task, struct socket *socket, const struct socket_address *address);
int socket_connect(struct task *task, struct socket *socket, const struct socket_address *address);
int socket_listen(struct task *task, struct socket *socket, int backlog);
struct socket *socket_accept(struct task *task, struct socket *socket, struct socket_address *peer);
int socket_shutdown(struct task *task, struct socket *socket, int how);
ssize_t socket_send(struct task *task, struct socket *socket, struct message *message);
ssize_t socket_receive(struct task *task, struct socket *socket, struct message *message);
