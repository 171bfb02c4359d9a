#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/sendfile.h>

#include "tests/guest/sockets.h"

#define ANY_PORT ip_address("127.0.0.1", 0)

static struct pair tcp_pair(void)
{
	int listener = listener_at(ANY_PORT, 1);
	int client = connected_socket(SOCK_STREAM, name_of(listener));
	struct pair pair = { client, OK(accept(listener, NULL, NULL)) };

	close(listener);
	return pair;
}

static int tcp_socket(int flags)
{
	return OK(socket(AF_INET, SOCK_STREAM | flags, 0));
}

static int state_of(int fd)
{
	struct tcp_info info;
	socklen_t size = sizeof(info);

	OK(getsockopt(fd, SOL_TCP, TCP_INFO, &info, &size));
	return info.tcpi_state;
}

TEST(tcp_carries_more_than_its_buffers)
{
	check_bulk_transfer(tcp_pair());
}

TEST(unconnected_tcp_socket_refuses_io)
{
	int fd = tcp_socket(0);
	struct address peer = { sizeof(peer.in) };
	char byte;

	CHECK_EQ(events_now(fd), POLLOUT | POLLHUP);
	CHECK_ERRNO(recv(fd, &byte, 1, 0), ENOTCONN);
	CHECK_ERRNO(send(fd, "x", 1, MSG_NOSIGNAL), EPIPE);
	CHECK_ERRNO(getpeername(fd, &peer.any, &peer.length), ENOTCONN);
	CHECK_ERRNO(shutdown(fd, SHUT_RD), ENOTCONN);
	CHECK_ERRNO(accept(fd, NULL, NULL), EINVAL);
	CHECK_ERRNO(bind_to(fd, ip_address("192.0.2.1", 0)), EADDRNOTAVAIL);
	CHECK_ERRNO(bind_to(fd, ip_address("::1", 0)), EAFNOSUPPORT);
}

TEST(nonblocking_connect_reports_its_outcome_later)
{
	int target = bound_socket(SOCK_STREAM, ANY_PORT), fd = tcp_socket(SOCK_NONBLOCK);

	CHECK_ERRNO(connect_to(fd, name_of(target)), EINPROGRESS);
	await_events(fd, POLLOUT);
	CHECK_EQ(get_option(fd, SOL_SOCKET, SO_ERROR), ECONNREFUSED);
	CHECK_ERRNO(connect_to(fd, name_of(target)), ECONNABORTED);

	OK(listen(target, 1));
	CHECK_ERRNO(connect_to(fd, name_of(target)), EINPROGRESS);
	await_events(fd, POLLOUT);
	OK(connect_to(fd, name_of(target)));
	CHECK_ERRNO(connect_to(fd, name_of(target)), EISCONN);
}

TEST(connect_waits_for_room_in_the_backlog)
{
	int listener = listener_at(ANY_PORT, 0), late = tcp_socket(SOCK_NONBLOCK);

	connected_socket(SOCK_STREAM, name_of(listener));
	await_events(listener, POLLIN);
	CHECK_ERRNO(connect_to(late, name_of(listener)), EINPROGRESS);
	CHECK_ERRNO(connect_to(late, name_of(listener)), EALREADY);
	OK(accept(listener, NULL, NULL));
	await_events(late, POLLOUT);
	CHECK_EQ(state_of(late), TCP_ESTABLISHED);
}

TEST(half_close_leaves_the_other_direction_open)
{
	struct pair pair = tcp_pair();

	put(pair.near, "request");
	OK(shutdown(pair.near, SHUT_WR));
	await_events(pair.far, POLLRDHUP);
	CHECK_EQ(events_now(pair.far), POLLIN | POLLOUT | POLLRDHUP);
	CHECK_EQ(state_of(pair.far), TCP_CLOSE_WAIT);
	CHECK_STR(get(pair.far), "request");
	CHECK_STR(get(pair.far), "");
	put(pair.far, "reply");
	close(pair.far);
	await_events(pair.near, 0);
	CHECK_STR(get(pair.near), "reply");
	CHECK_STR(get(pair.near), "");
}

TEST(second_send_to_a_closed_peer_fails)
{
	struct pair pair = tcp_pair();

	close(pair.far);
	await_events(pair.near, POLLRDHUP);
	put(pair.near, "lost");
	await_events(pair.near, 0);
	CHECK_ERRNO(send(pair.near, "x", 1, MSG_NOSIGNAL), EPIPE);
	CHECK_STR(get(pair.near), "");
}

TEST(unread_bytes_and_zero_linger_reset)
{
	struct pair unread = tcp_pair(), abrupt = tcp_pair();
	struct linger linger = { 1, 0 };
	char byte;

	put(unread.near, "x");
	await_events(unread.far, POLLIN);
	close(unread.far);
	CHECK_ERRNO(read(unread.near, &byte, 1), ECONNRESET);
	CHECK_STR(get(unread.near), "");
	OK(setsockopt(abrupt.far, SOL_SOCKET, SO_LINGER, &linger, sizeof(linger)));
	close(abrupt.far);
	CHECK_ERRNO(read(abrupt.near, &byte, 1), ECONNRESET);
}

TEST(closing_a_listener_resets_and_frees_its_port)
{
	int listener = listener_at(ANY_PORT, 1);
	struct address address = name_of(listener);
	int client = connected_socket(SOCK_STREAM, address);
	char byte;

	await_events(listener, POLLIN);
	close(listener);
	CHECK_ERRNO(read(client, &byte, 1), ECONNRESET);
	CHECK_ERRNO(connect_to(tcp_socket(0), address), ECONNREFUSED);
	close(bound_socket(SOCK_STREAM, address));
	listener_at(address, 1);
}

TEST(shutdown_ends_a_waiting_accept)
{
	int listener = listener_at(ANY_PORT, 1);
	pid_t waiter = SPAWN(CHECK_ERRNO(accept(listener, NULL, NULL), EINVAL));

	await_sleep(waiter);
	OK(shutdown(listener, SHUT_RDWR));
	CHECK_EQ(reap(waiter), 0);
}

TEST(ports_are_shared_only_by_agreement)
{
	int first = tcp_socket(0), second = tcp_socket(0);

	set_option(first, SOL_SOCKET, SO_REUSEPORT, 1);
	OK(bind_to(first, ip_address("0.0.0.0", 0)));
	OK(listen(first, 1));
	CHECK_ERRNO(bind_to(first, ANY_PORT), EINVAL);

	struct address same = ip_address("127.0.0.1", port_of(first));

	set_option(second, SOL_SOCKET, SO_REUSEADDR, 1);
	CHECK_ERRNO(bind_to(second, same), EADDRINUSE);
	set_option(second, SOL_SOCKET, SO_REUSEPORT, 1);
	OK(bind_to(second, same));
}

TEST(low_ports_need_a_capability)
{
	close(listener_at(ip_address("127.0.0.1", 81), 1));
	OK(setuid(NOBODY));
	CHECK_ERRNO(bind_to(tcp_socket(0), ip_address("127.0.0.1", 81)), EACCES);
}

TEST(ipv6_listener_hears_ipv4_unless_told_not_to)
{
	int both = listener_at(ip_address("::", 0), 2), only = OK(socket(AF_INET6, SOCK_STREAM, 0));
	int client = connected_socket(SOCK_STREAM, ip_address("127.0.0.1", port_of(both)));
	struct address peer = { sizeof(peer.in6) };
	struct address expected = ip_address("::ffff:127.0.0.1", port_of(client));

	OK(accept(both, &peer.any, &peer.length));
	CHECK(memcmp(&peer.in6, &expected.in6, sizeof(peer.in6)) == 0);

	set_option(only, SOL_IPV6, IPV6_V6ONLY, 1);
	OK(bind_to(only, ip_address("::", 0)));
	OK(listen(only, 1));
	CHECK_ERRNO(connect_to(tcp_socket(0), ip_address("127.0.0.1", port_of(only))),
		    ECONNREFUSED);
	connected_socket(SOCK_STREAM, ip_address("::1", port_of(only)));
}

TEST(urgent_byte_is_kept_out_of_the_stream)
{
	struct pair pair = tcp_pair();
	char byte;

	CHECK_ERRNO(recv(pair.far, &byte, 1, MSG_OOB), EINVAL);
	CHECK_EQ(send(pair.near, "ab!", 3, MSG_OOB), 3);
	put(pair.near, "cd");
	await_events(pair.far, POLLPRI);
	CHECK_STR(get(pair.far), "ab");
	CHECK_EQ(sockatmark(pair.far), 1);
	CHECK_STR(get_some(pair.far, 1, MSG_OOB), "!");
	CHECK_STR(get(pair.far), "cd");
}

TEST(corked_bytes_arrive_in_the_end)
{
	struct pair pair = tcp_pair();

	CHECK_EQ(send(pair.near, "head", 4, MSG_MORE), 4);
	put(pair.near, "body");
	CHECK_STR(get_some(pair.far, 8, MSG_WAITALL), "headbody");
	set_option(pair.near, SOL_TCP, TCP_CORK, 1);
	put(pair.near, "forgotten");
	CHECK_STR(get(pair.far), "forgotten");
}

TEST(each_arrival_and_each_draining_is_an_edge)
{
	struct pair pair = tcp_pair();
	int epoll = OK(epoll_create1(0));
	struct epoll_event event = { EPOLLIN | EPOLLET };

	OK(epoll_ctl(epoll, EPOLL_CTL_ADD, pair.near, &event));
	for (int i = 0; i < 2; i++) {
		put(pair.far, "x");
		CHECK_EQ(epoll_wait(epoll, &event, 1, -1), 1);
		CHECK_EQ(epoll_wait(epoll, &event, 1, 0), 0);
	}

	size_t size = fill(pair.near);

	event.events = EPOLLOUT | EPOLLET;
	OK(epoll_ctl(epoll, EPOLL_CTL_MOD, pair.near, &event));
	CHECK_EQ(recv(pair.far, NULL, size, MSG_TRUNC | MSG_WAITALL), size);
	CHECK_EQ(epoll_wait(epoll, &event, 1, -1), 1);
}

TEST(options_are_checked_and_inherited)
{
	int listener = listener_at(ANY_PORT, 1), zero = 0;

	set_option(listener, SOL_TCP, TCP_NODELAY, 5);
	set_option(listener, SOL_TCP, TCP_KEEPIDLE, 30);
	set_option(listener, SOL_SOCKET, SO_RCVBUF, 10000);
	CHECK_ERRNO(setsockopt(listener, SOL_TCP, TCP_KEEPCNT, &zero, sizeof(zero)), EINVAL);
	CHECK_ERRNO(setsockopt(listener, SOL_TCP, 999, &zero, sizeof(zero)), ENOPROTOOPT);
	connected_socket(SOCK_STREAM, name_of(listener));

	int served = OK(accept(listener, NULL, NULL));

	CHECK_EQ(get_option(served, SOL_TCP, TCP_NODELAY), 1);
	CHECK_EQ(get_option(served, SOL_TCP, TCP_KEEPIDLE), 30);
	CHECK_EQ(get_option(served, SOL_SOCKET, SO_RCVBUF), 20000);
	CHECK_EQ(get_option(served, SOL_SOCKET, SO_PROTOCOL), IPPROTO_TCP);
	CHECK_EQ(get_option(served, SOL_SOCKET, SO_ACCEPTCONN), 0);
}

static void check_sendfile(struct pair pair)
{
	off_t offset = 2;

	CHECK_EQ(sendfile(pair.near, create_file("file", "content"), &offset, 100), 5);
	CHECK_EQ(offset, 7);
	CHECK_STR(get(pair.far), "ntent");
}

TEST(sendfile_feeds_a_connection)
{
	check_sendfile(tcp_pair());
}

/* With no listener to meet in the sentry, this is a connection that the host carries. */
TEST(socket_connects_to_itself)
{
	int fd = bound_socket(SOCK_STREAM, ANY_PORT);

	OK(connect_to(fd, name_of(fd)));
	check_bulk_transfer((struct pair){ fd, fd });
	check_sendfile((struct pair){ fd, fd });
	OK(shutdown(fd, SHUT_WR));
	CHECK_STR(get(fd), "");
}

TEST(discarding_tcp_bytes_needs_no_buffer)
{
	int fd = bound_socket(SOCK_STREAM, ANY_PORT);

	OK(connect_to(fd, name_of(fd)));
	put(fd, "dropkept");
	CHECK_EQ(recv(fd, NULL, 4, MSG_TRUNC), 4);
	CHECK_STR(get(fd), "kept");
}

TEST(tcp_sender_wakes_when_the_receive_buffer_grows)
{
	static char bytes[1 << 20];
	struct pair pair = tcp_pair();

	set_option(pair.near, SOL_SOCKET, SO_SNDBUF, 16 << 10);
	set_option(pair.far, SOL_SOCKET, SO_RCVBUF, 64 << 10);

	pid_t sender = SPAWN(CHECK_EQ(write(pair.near, bytes, sizeof(bytes)), sizeof(bytes)));

	await_sleep(sender);
	set_option(pair.far, SOL_SOCKET, SO_RCVBUF, 200 << 10);
	CHECK_EQ(recv(pair.far, bytes, sizeof(bytes), MSG_WAITALL), sizeof(bytes));
	CHECK_EQ(reap(sender), 0);
}

TEST(tcp_data_after_a_full_shutdown_resets_both_ends)
{
	struct pair pair = tcp_pair();

	OK(shutdown(pair.near, SHUT_RDWR));
	await_events(pair.far, POLLRDHUP);
	put(pair.far, "late");
	await_events(pair.far, 0);
	CHECK_EQ(get_option(pair.near, SOL_SOCKET, SO_ERROR), ECONNRESET);
	CHECK_EQ(get_option(pair.far, SOL_SOCKET, SO_ERROR), EPIPE);
}

TEST(tcp_shutdown_with_no_connection_fails_but_holds)
{
	int fd = tcp_socket(0);

	CHECK_ERRNO(shutdown(fd, SHUT_RD), ENOTCONN);
	CHECK(events_now(fd) & POLLRDHUP);
	CHECK_STR(get(fd), "");
	OK(listen(fd, 1));
	CHECK_ERRNO(recv(fd, NULL, 0, 0), ENOTCONN);
}

TEST(tcp_disconnection_leaves_an_error_and_the_port_number)
{
	struct pair pair = tcp_pair();
	int port = port_of(pair.near);

	OK(connect_to(pair.near, (struct address){ sizeof(sa_family_t) }));
	CHECK_EQ(get_option(pair.near, SOL_SOCKET, SO_ERROR), ECONNRESET);
	CHECK_EQ(port_of(pair.near), port);
}

TEST(refused_tcp_socket_can_be_bound)
{
	int fd = tcp_socket(SOCK_NONBLOCK);

	CHECK_ERRNO(connect_to(fd, name_of(bound_socket(SOCK_STREAM, ANY_PORT))), EINPROGRESS);
	await_events(fd, POLLOUT);
	OK(bind_to(fd, ANY_PORT));
	CHECK_EQ(get_option(fd, SOL_SOCKET, SO_ERROR), ECONNREFUSED);
}

TEST(tcp_sockets_may_share_a_port_but_not_a_peer_too)
{
	struct address server = name_of(listener_at(ANY_PORT, 5));
	int first = tcp_socket(0), second = tcp_socket(0);

	set_option(first, SOL_SOCKET, SO_REUSEADDR, 1);
	set_option(second, SOL_SOCKET, SO_REUSEADDR, 1);
	OK(bind_to(first, ANY_PORT));
	OK(bind_to(second, name_of(first)));
	OK(connect_to(first, server));
	CHECK_ERRNO(connect_to(second, server), EADDRNOTAVAIL);
}

TEST(tcp_arrival_is_no_edge_for_a_writer)
{
	int fd = bound_socket(SOCK_STREAM, ANY_PORT), epoll = OK(epoll_create1(0));
	struct epoll_event event = { EPOLLOUT | EPOLLET };

	OK(connect_to(fd, name_of(fd)));
	OK(epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event));
	CHECK_EQ(epoll_wait(epoll, &event, 1, -1), 1);
	put(fd, "x");
	await_events(fd, POLLIN);
	CHECK_EQ(epoll_wait(epoll, &event, 1, 0), 0);

	/* Room that was lacked is one, though bytes are still unread. */
	size_t size = fill(fd);

	CHECK_EQ(recv(fd, NULL, size, MSG_TRUNC | MSG_WAITALL), size);
	CHECK_EQ(epoll_wait(epoll, &event, 1, -1), 1);
}

TEST(tcp_low_water_mark_gives_way_to_a_sender_with_no_room)
{
	static const char block[4096];
	struct pair pair = tcp_pair();
	struct pollfd ends[] = { { pair.near, POLLOUT }, { pair.far, POLLIN } };

	set_option(pair.near, SOL_SOCKET, SO_SNDBUF, 16 << 10);
	set_option(pair.far, SOL_SOCKET, SO_RCVLOWAT, 200 << 10);
	while (!ends[1].revents) {
		CHECK(poll(ends, 2, 5000) > 0);
		if (ends[0].revents)
			OK(send(pair.near, block, sizeof(block), MSG_DONTWAIT));
	}
}

TEST(lowering_the_tcp_low_water_mark_is_an_edge)
{
	struct pair pair = tcp_pair();
	struct epoll_event event = { EPOLLIN | EPOLLET };
	int epoll = OK(epoll_create1(0));

	set_option(pair.far, SOL_SOCKET, SO_RCVLOWAT, 100);
	OK(epoll_ctl(epoll, EPOLL_CTL_ADD, pair.far, &event));
	put(pair.near, "few");
	CHECK_EQ(epoll_wait(epoll, &event, 1, 0), 0);
	set_option(pair.far, SOL_SOCKET, SO_RCVLOWAT, 1);
	CHECK_EQ(epoll_wait(epoll, &event, 1, 5000), 1);
}
