#include "tests/guest/signals.h"
#include "tests/guest/sockets.h"

static int udp_at(const char *address)
{
	return bound_socket(SOCK_DGRAM, ip_address(address, 0));
}

static void check_echo(const char *address)
{
	int server = udp_at(address);
	int client = OK(socket(name_of(server).any.sa_family, SOCK_DGRAM, 0));
	struct address source = { sizeof(source.in6) };
	char bytes[2];

	CHECK_ERRNO(send(client, "x", 1, 0), EDESTADDRREQ);
	OK(send_to(client, "question", name_of(server)));
	await_events(server, POLLIN);
	CHECK_EQ(measure(server, FIONREAD), 8);
	CHECK_EQ(recvfrom(server, bytes, sizeof(bytes), MSG_TRUNC, &source.any, &source.length), 8);
	CHECK_EQ(ntohs(source.in.sin_port), port_of(client));
	OK(send_to(server, "answer", source));
	CHECK_STR(get(client), "answer");
}

TEST(udp_reply_reaches_the_sender)
{
	check_echo("127.0.0.1");
	check_echo("::1");
}

TEST(connected_udp_hears_only_its_peer)
{
	int peer = udp_at("127.0.0.1"), stranger = udp_at("127.0.0.1");
	int fd = connected_socket(SOCK_DGRAM, name_of(peer));

	OK(send_to(stranger, "stranger", name_of(fd)));
	OK(send_to(peer, "peer", name_of(fd)));
	CHECK_STR(get(fd), "peer");
	OK(connect_to(fd, (struct address){ sizeof(struct sockaddr) }));
	CHECK_ERRNO(send(fd, "x", 1, 0), EDESTADDRREQ);
}

TEST(closed_udp_port_refuses_and_is_free_at_once)
{
	int server = udp_at("127.0.0.1");
	struct address address = name_of(server);
	int client = connected_socket(SOCK_DGRAM, address);
	char byte;

	close(server);
	put(client, "x");
	CHECK_ERRNO(recv(client, &byte, 1, 0), ECONNREFUSED);
	for (int i = 0; i < 20; i++)
		close(bound_socket(SOCK_DGRAM, address));
}

TEST(udp_joins_corked_sends_and_limits_size)
{
	static char large[65508];
	int server = udp_at("127.0.0.1"), client = connected_socket(SOCK_DGRAM, name_of(server));

	CHECK_EQ(send(client, "one", 3, MSG_MORE), 3);
	put(client, "two");
	CHECK_STR(get(server), "onetwo");
	CHECK_ERRNO(send(client, large, sizeof(large), 0), EMSGSIZE);
	CHECK_EQ(send(client, large, sizeof(large) - 1, 0), sizeof(large) - 1);
	CHECK_EQ(read(server, large, sizeof(large)), sizeof(large) - 1);
}

TEST(packet_info_names_the_destination)
{
	int server = udp_at("0.0.0.0");
	struct address to = ip_address("127.0.0.9", port_of(server));
	struct {
		struct cmsghdr header;
		struct in_pktinfo info;
	} control;
	struct msghdr message = { .msg_control = &control, .msg_controllen = sizeof(control) };

	set_option(server, SOL_IP, IP_PKTINFO, 1);
	CHECK_EQ(get_option(server, SOL_IP, IP_PKTINFO), 1);
	OK(send_to(udp_at("127.0.0.1"), "x", to));
	OK(recvmsg(server, &message, 0));
	CHECK_EQ(message.msg_flags, MSG_TRUNC);
	CHECK_EQ(control.header.cmsg_type, IP_PKTINFO);
	CHECK_EQ(control.info.ipi_addr.s_addr, to.in.sin_addr.s_addr);
}

TEST(shutdown_ends_a_waiting_udp_receive)
{
	int fd = udp_at("127.0.0.1");
	pid_t waiter = SPAWN(CHECK_STR(get(fd), ""));

	await_sleep(waiter);
	CHECK_ERRNO(shutdown(fd, SHUT_RD), ENOTCONN);
	CHECK_EQ(reap(waiter), 0);
}

TEST(failed_udp_send_still_takes_a_port)
{
	int fd = OK(socket(AF_INET, SOCK_DGRAM, 0));

	CHECK_ERRNO(send(fd, "a", 1, 0), EDESTADDRREQ);
	CHECK(port_of(fd));
}

TEST(empty_corked_udp_send_chooses_the_destination)
{
	int server = udp_at("127.0.0.1"), fd = OK(socket(AF_INET, SOCK_DGRAM, 0));
	struct address to = name_of(server);

	to.any.sa_family = AF_UNSPEC;
	OK(sendto(fd, "", 0, MSG_MORE, &to.any, to.length));
	put(fd, "rest");
	CHECK_STR(get(server), "rest");
}

TEST(empty_udp_address_is_too_short)
{
	int fd = connected_socket(SOCK_DGRAM, name_of(udp_at("127.0.0.1")));

	CHECK_ERRNO(send_to(fd, "a", (struct address){ 0 }), EINVAL);
}

TEST(udp_owner_is_not_signalled_for_what_came_before)
{
	block_signal(SIGIO);
	for (int i = 0; i < 200; i++) {
		int fd = udp_at("127.0.0.1");

		OK(send_to(fd, "early", name_of(fd)));
		await_events(fd, POLLIN);
		OK(fcntl(fd, F_SETOWN, getpid()));
		OK(fcntl(fd, F_SETFL, O_ASYNC));
		usleep(100);
		CHECK(!is_pending(SIGIO));
		OK(close(fd));
	}
}
