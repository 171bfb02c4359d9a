/* Pipes and sockets, with a second process at the far end. */
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include "bench/probe/probe.h"

#define BULK_SIZE (1L << 20)

static char bulk[BULK_SIZE];
static int to_peer, from_peer;

/* The peer answers each `size` bytes with one. */
static void start_peer(int from_probe, int to_probe, ssize_t size)
{
	if (probe_fork())
		return;
	for (;;) {
		for (ssize_t left = size; left;)
			left -= MUST(read(from_probe, bulk, left));
		MUST(write(to_probe, bulk, 1));
	}
}

static void exchange(ssize_t size)
{
	for (ssize_t left = size; left;)
		left -= MUST(write(to_peer, bulk, left));
	MUST(read(from_peer, bulk, 1));
}

static void connect_pipes(ssize_t size)
{
	int there[2], back[2];

	MUST(pipe(there));
	MUST(pipe(back));
	to_peer = there[1];
	from_peer = back[0];
	start_peer(there[0], back[1], size);
}

static void connect_unix(ssize_t size)
{
	int pair[2];

	MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
	to_peer = from_peer = pair[0];
	start_peer(pair[1], pair[1], size);
}

/* On a free port of the loopback interface. */
static int bound_socket(int type)
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	int fd = MUST(socket(AF_INET, type, 0));

	MUST(bind(fd, &address, sizeof(address)));
	return fd;
}

static void connect_to(int fd, int other)
{
	struct sockaddr_in address;

	MUST(getsockname(other, &address, &(socklen_t){ sizeof(address) }));
	MUST(connect(fd, &address, sizeof(address)));
}

static void connect_tcp(ssize_t size)
{
	int listener = bound_socket(SOCK_STREAM);

	MUST(listen(listener, 1));
	to_peer = from_peer = bound_socket(SOCK_STREAM);
	MUST(setsockopt(to_peer, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)));
	connect_to(to_peer, listener);

	int far_end = MUST(accept(listener, NULL, NULL));

	start_peer(far_end, far_end, size);
}

static void connect_udp(ssize_t size)
{
	int far_end = bound_socket(SOCK_DGRAM);

	to_peer = from_peer = bound_socket(SOCK_DGRAM);
	connect_to(to_peer, far_end);
	connect_to(far_end, to_peer);
	start_peer(far_end, far_end, size);
}

#define EXCHANGE(group, name, connect_, size) \
	static void prepare_##name(void)      \
	{                                     \
		connect_(size);               \
	}                                     \
	static void name(void)                \
	{                                     \
		exchange(size);               \
	}                                     \
	OPERATION(group, name, prepare_##name)

EXCHANGE("ipc", pipe_round_trip, connect_pipes, 1);
EXCHANGE("ipc", pipe_megabyte, connect_pipes, BULK_SIZE);
EXCHANGE("ipc", unix_round_trip, connect_unix, 1);
EXCHANGE("network", tcp_round_trip, connect_tcp, 1);
EXCHANGE("network", tcp_megabyte, connect_tcp, BULK_SIZE);
EXCHANGE("network", udp_round_trip, connect_udp, 1);

static int epoll, *sockets;

/* Sockets 2N and 2N + 1 are a pair. */
static void watch_sockets(void)
{
	probe_population = align_up(probe_population, 2);
	sockets = calloc(probe_population, sizeof(*sockets));
	if (!sockets)
		err(EXIT_FAILURE, "calloc");
	epoll = MUST(epoll_create1(0));
	for (long index = 0; index < probe_population; index++) {
		if (index % 2 == 0)
			MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, &sockets[index]));
		MUST(epoll_ctl(epoll, EPOLL_CTL_ADD, sockets[index],
			       &(struct epoll_event){ EPOLLIN, { .fd = sockets[index] } }));
	}
}

static void among_sockets(void)
{
	struct epoll_event event;

	MUST(write(sockets[random() % probe_population], bulk, 1));
	MUST(epoll_wait(epoll, &event, 1, -1));
	MUST(read(event.data.fd, bulk, 1));
}
OPERATION("scale", among_sockets, watch_sockets);
