#include "tests/guest/signals.h"
#include "tests/guest/sockets.h"

#define ANY_PORT ip_address("127.0.0.1", 0)

static void ask_for_signals(int fd)
{
	block_signal(SIGRTMIN);
	OK(fcntl(fd, F_SETOWN, getpid()));
	OK(fcntl(fd, F_SETSIG, SIGRTMIN));
	OK(fcntl(fd, F_SETFL, O_ASYNC));
}

static void check_no_signal(void)
{
	usleep(20000);
	CHECK(!is_pending(SIGRTMIN));
}

static void check_room_is_signalled_only_if_lacked(struct pair pair)
{
	static char bytes[1 << 16];

	ask_for_signals(pair.near);
	put(pair.near, "x");
	CHECK_STR(get(pair.far), "x");
	check_no_signal();
	for (size_t left = fill(pair.near); left;)
		left -= OK(read(pair.far, bytes, sizeof(bytes)));
	CHECK_EQ(await_signal(SIGRTMIN).si_code, POLL_OUT);
}

TEST(udp_send_that_had_room_raises_no_signal)
{
	int fd = bound_socket(SOCK_DGRAM, ANY_PORT);

	ask_for_signals(fd);
	OK(send_to(fd, "x", name_of(bound_socket(SOCK_DGRAM, ANY_PORT))));
	check_no_signal();
}

TEST(unix_room_is_signalled_only_if_lacked)
{
	int fds[2];

	OK(socketpair(AF_UNIX, SOCK_STREAM, 0, fds));
	check_room_is_signalled_only_if_lacked((struct pair){ fds[0], fds[1] });
}

TEST(tcp_room_is_signalled_only_if_lacked)
{
	int listener = listener_at(ANY_PORT, 1);
	int client = connected_socket(SOCK_STREAM, name_of(listener));

	check_room_is_signalled_only_if_lacked(
		(struct pair){ client, OK(accept(listener, NULL, NULL)) });
}
