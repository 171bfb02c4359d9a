/* Ports of the host's loopback that lead to a guest's listener. */
#include "base/alloc.h"
#include "sentry/net/net.h"
#include "sentry/net/tcp.h"

/* It lasts as long as the sandbox. */
struct publication {
	struct poll_watch watch;
	uint16_t port;
};

/* A server may listen on either loopback address. */
static bool hand_to_listener(int *fd, uint16_t from_port, uint16_t to_port)
{
	struct endpoint loopbacks[] = { endpoint_from_v4(htonl(INADDR_LOOPBACK), to_port),
					{ IN6ADDR_LOOPBACK_INIT, to_port } };

	for (size_t i = 0; i < ARRAY_SIZE(loopbacks); i++) {
		struct endpoint from = { loopbacks[i].address, from_port };
		struct inet_socket *found = inet_find(IPPROTO_TCP, &from, &loopbacks[i]);

		if (found)
			return tcp_admit_stranger(tcp_of(&found->socket), fd, &from, &loopbacks[i]);
	}
	return false;
}

static void admit(struct poll_watch *watch, unsigned events)
{
	const struct publication *publication = container_of(watch, struct publication, watch);
	const struct linger reset = { 1, 0 };

	for (;;) {
		struct sockaddr_in peer = { 0 };
		socklen_t size = sizeof(peer);
		scoped_close int fd =
			accept4(watch->fd, (struct sockaddr *)&peer, &size, SOCK_NONBLOCK);

		if (fd < 0 && errno != ECONNABORTED)
			return;
		if (fd >= 0 && !hand_to_listener(&fd, ntohs(peer.sin_port), publication->port))
			setsockopt(fd, SOL_SOCKET, SO_LINGER, &reset, sizeof(reset));
	}
}

int net_publish(int fd, uint16_t port)
{
	struct publication *publication = new_object(struct publication);
	int error = -ENOMEM;

	if (publication) {
		*publication = (struct publication){ { fd, admit }, port };
		error = poller_add(&publication->watch, EPOLLIN | EPOLLET);
	}
	if (error) {
		free(publication);
		close(fd);
	}
	return error;
}
