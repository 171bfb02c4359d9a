/*
 * The host's part in a socket. The sentry moves its bytes and sets the options that its filter
 * lists (host_socket.c); whatever names an address is the gofer's to do (host_request.c).
 */
#pragma once

#include "gofer/client/client.h"
#include "gofer/socket_protocol.h"
#include "sentry/fs/poll/host_events.h"
#include "sentry/net/protocol.h"

struct host_socket {
	struct host_fd *fd;
	struct socket *owner;
	struct host_source source;
	gofer_handle handle; /* while the gofer keeps a copy */
	bool inherited;	     /* it may be a blocking one */
	bool carries_stream; /* the socket's bytes pass through it */
	bool stands_in;	     /* its options and addresses are not those that the guest should see */
	bool signals;	     /* its file has an owner, who hears of news without asking */
	bool ancillary;	     /* an option may give its datagrams ancillary data */
};

/* Takes over the descriptor and the handle, even if it fails. Returns 0 or -errno. */
int host_socket_attach(struct socket *socket, int fd, gofer_handle handle);
/* Has the host's events announced on the socket from now on. Returns 0 or -errno. */
int host_socket_watch(struct socket *socket);
/* Accepts a socket that has no host part. */
void host_socket_detach(struct socket *socket);

/* The operations of a socket that is nothing but a host socket which needs no address. */
extern const struct socket_ops host_socket_ops;

/* The same one by one, for sockets that are partly the host's. The first two may block. */
ssize_t host_socket_send(struct task *task, struct socket *socket, struct message *message);
ssize_t host_socket_receive(struct task *task, struct socket *socket, struct message *message);
int host_socket_shutdown(struct task *task, struct socket *socket, unsigned directions);
int host_socket_name(struct socket *socket, struct socket_address *address, bool peer);
int host_socket_measure(struct socket *socket, unsigned request);
unsigned host_socket_poll(struct socket *socket);

/* Returns the descriptor of a new connection, or -errno. */
int host_socket_accept(struct socket *socket, struct socket_address *peer);
/* Takes over `fd`, a connection, and gives it a socket like `model`, or an error pointer. */
struct socket *host_socket_wrap(const struct socket *model, int fd);
/* May block. -EOPNOTSUPP unless the host carries the socket's stream. */
ssize_t host_socket_sendfile(struct socket *socket, struct host_fd *in, off_t *offset,
			     size_t count);

/* Whether the sentry's filter lets it ask the host about this option. */
bool host_option_is_readable(int level, int name);
/* Without a host part, or for an option that is not listed, these give 0, OPTION_IS_COMMON, 0. */
int host_socket_set_option(struct socket *socket, int level, int name, const void *value,
			   socklen_t size);
int host_socket_get_option(struct socket *socket, struct socket_option *option);
int host_socket_take_error(struct socket *socket);

/* Has the gofer close its copy, soon, and before any later request. Accepts GOFER_NO_HANDLE. */
void host_request_close(gofer_handle handle);

/* These may block, and return -errno on failure. */

/* Waits until the gofer has closed every socket that guests have. */
int host_request_settle(struct task *task);
/* Makes any request about a socket. */
long host_request(struct task *task, struct gofer_call *call);
/* Gives an IP socket its host part. */
int host_request_create(struct task *task, struct socket *socket);
/* `op` is GOFER_SOCKET_BIND or GOFER_SOCKET_CONNECT. */
int host_request_address(struct task *task, struct socket *socket, unsigned op,
			 const struct socket_address *address);
int host_request_listen(struct task *task, struct socket *socket, unsigned backlog);
/* Append what the gofer's namespace has for an RTM_GET* dump, or in a file below /proc. */
int host_request_dump(struct gofer_network_dump request, struct text *messages);
int host_request_file(const char *path, struct text *text);
