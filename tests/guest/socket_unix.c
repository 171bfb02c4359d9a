#include <grp.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "tests/guest/sockets.h"

static struct pair unix_pair(int type)
{
	int fds[2];

	OK(socketpair(AF_UNIX, type, 0, fds));
	return (struct pair){ fds[0], fds[1] };
}

union control {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(4 * sizeof(int))];
};

static ssize_t send_control(int fd, const char *text, int type, const void *payload, size_t size)
{
	union control control = { { CMSG_LEN(size), SOL_SOCKET, type } };
	struct iovec part = { (void *)text, strlen(text) };
	struct msghdr message = { NULL, 0, &part, 1, &control, CMSG_SPACE(size) };

	memcpy(CMSG_DATA(&control.header), payload, size);
	return sendmsg(fd, &message, 0);
}

static ssize_t send_fd(int fd, const char *text, int passed)
{
	return send_control(fd, text, SCM_RIGHTS, &passed, sizeof(passed));
}

struct received {
	char text[32];
	int flags;
	size_t payload_size;
	union {
		int fds[4];
		struct ucred credentials;
	};
};

static struct received receive(int fd, size_t payload_room, int flags)
{
	struct received result = { 0 };
	union control control = { 0 };
	struct iovec part = { result.text, sizeof(result.text) - 1 };
	struct msghdr message = { NULL, 0, &part, 1, &control, CMSG_LEN(payload_room) };

	OK(recvmsg(fd, &message, flags));
	result.flags = message.msg_flags;
	if (message.msg_controllen) {
		result.payload_size = control.header.cmsg_len - CMSG_LEN(0);
		memcpy(result.fds, CMSG_DATA(&control.header), result.payload_size);
	}
	return result;
}

TEST(stream_joins_writes_and_ends_at_close)
{
	struct pair pair = unix_pair(SOCK_STREAM);

	put(pair.near, "one");
	put(pair.near, "two");
	CHECK_EQ(measure(pair.far, FIONREAD), 6);
	CHECK_STR(get_some(pair.far, 4, MSG_PEEK), "onet");
	CHECK_STR(get_some(pair.far, 2, 0), "on");
	close(pair.near);
	CHECK_EQ(events_now(pair.far), POLLIN | POLLOUT | POLLHUP | POLLRDHUP);
	CHECK_STR(get(pair.far), "etwo");
	CHECK_STR(get(pair.far), "");
}

TEST(stream_carries_more_than_its_buffer)
{
	check_bulk_transfer(unix_pair(SOCK_STREAM));
}

TEST(close_with_unread_bytes_resets_the_peer)
{
	struct pair pair = unix_pair(SOCK_STREAM);
	char byte;

	put(pair.near, "unread");
	close(pair.far);
	CHECK_ERRNO(read(pair.near, &byte, 1), ECONNRESET);
	CHECK_ERRNO(send(pair.near, "x", 1, MSG_NOSIGNAL), EPIPE);
	CHECK_EQ(reap(SPAWN(put(pair.near, "x"))), -SIGPIPE);
}

TEST(shutdown_closes_one_direction)
{
	struct pair pair = unix_pair(SOCK_STREAM);

	OK(shutdown(pair.near, SHUT_WR));
	CHECK_EQ(events_now(pair.far), POLLIN | POLLOUT | POLLRDHUP);
	CHECK_STR(get(pair.far), "");
	put(pair.far, "back");
	CHECK_STR(get(pair.near), "back");
	CHECK_ERRNO(shutdown(pair.near, 3), EINVAL);
}

TEST(draining_a_full_stream_raises_an_edge)
{
	struct pair pair = unix_pair(SOCK_STREAM);
	size_t size = fill(pair.near);
	int epoll = OK(epoll_create1(0));
	struct epoll_event event = { EPOLLOUT | EPOLLET };
	char *bytes = malloc(size + 1);

	OK(epoll_ctl(epoll, EPOLL_CTL_ADD, pair.near, &event));
	CHECK_EQ(epoll_wait(epoll, &event, 1, 0), 0);
	CHECK_EQ(read(pair.far, bytes, size), size);
	CHECK_EQ(epoll_wait(epoll, &event, 1, 0), 1);
	free(bytes);
}

TEST(messages_keep_their_boundaries)
{
	static const int types[] = { SOCK_DGRAM, SOCK_SEQPACKET };
	static char large[1 << 20];

	for (int i = 0; i < 2; i++) {
		struct pair pair = unix_pair(types[i]);

		put(pair.near, "first");
		put(pair.near, "");
		put(pair.near, "third");
		CHECK_EQ(recv(pair.far, NULL, 0, MSG_PEEK | MSG_TRUNC), 5);
		CHECK_STR(get_some(pair.far, 2, 0), "fi");
		CHECK_STR(get(pair.far), "");
		CHECK_STR(get(pair.far), "third");
		CHECK_ERRNO(send(pair.near, large, sizeof(large), 0), EMSGSIZE);
	}
}

TEST(peek_offset_walks_the_queue)
{
	struct pair pair = unix_pair(SOCK_STREAM);

	put(pair.near, "aabb");
	put(pair.near, "cc");
	set_option(pair.far, SOL_SOCKET, SO_PEEK_OFF, 2);
	CHECK_STR(get_some(pair.far, 3, MSG_PEEK), "bbc");
	CHECK_STR(get_some(pair.far, 2, 0), "aa");
	CHECK_STR(get_some(pair.far, 3, MSG_PEEK), "c");
}

static void check_named_listener(const char *name)
{
	int listener = listener_at(unix_address(name), 1);
	int other = OK(socket(AF_UNIX, SOCK_STREAM, 0));
	int client = connected_socket(SOCK_STREAM, unix_address(name));
	int served = OK(accept(listener, NULL, NULL));

	CHECK_ERRNO(bind_to(other, unix_address(name)), EADDRINUSE);
	CHECK_ERRNO(connect_to(client, unix_address(name)), EISCONN);
	CHECK_STR(name_of(served).un.sun_path + 1, name + 1);
	OK(send_fd(client, "hello", other));
	CHECK_EQ(receive(served, sizeof(int), 0).payload_size, sizeof(int));
	close(listener);
	CHECK_ERRNO(connect_to(other, unix_address(name)), ECONNREFUSED);
}

TEST(listeners_are_found_by_every_kind_of_name)
{
	check_named_listener("on-host");
	check_named_listener("/tmp/in-memory");
	check_named_listener("@abstract");
	OK(unlink("/tmp/in-memory"));
}

TEST(socket_file_obeys_umask_rename_and_permissions)
{
	struct stat status;

	umask(027);
	listener_at(unix_address("old"), 4);
	OK(rename("old", "new"));
	OK(stat("new", &status));
	CHECK_EQ(status.st_mode, S_IFSOCK | 0750);
	connected_socket(SOCK_STREAM, unix_address("new"));
	CHECK_ERRNO(connect_to(socket(AF_UNIX, SOCK_DGRAM, 0), unix_address("new")), EPROTOTYPE);
	OK(chmod(".", 0755));
	OK(setuid(NOBODY));
	CHECK_ERRNO(connect_to(socket(AF_UNIX, SOCK_STREAM, 0), unix_address("new")), EACCES);
}

TEST(binding_no_name_picks_an_abstract_one)
{
	int fd = bound_socket(SOCK_DGRAM, unix_address(""));

	CHECK_EQ(name_of(fd).length, sizeof(sa_family_t) + 6);
	CHECK_ERRNO(bind_to(fd, unix_address("@again")), EINVAL);
}

TEST(full_backlog_makes_connect_wait)
{
	struct address address = unix_address("@busy");
	int listener = listener_at(address, 0);

	connected_socket(SOCK_STREAM, address);
	CHECK_ERRNO(connect_to(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0), address), EAGAIN);

	pid_t caller = SPAWN(connected_socket(SOCK_STREAM, address));

	await_sleep(caller);
	OK(accept(listener, NULL, NULL));
	CHECK_EQ(reap(caller), 0);
}

TEST(datagram_names_its_sender_and_notices_a_dead_peer)
{
	int server = bound_socket(SOCK_DGRAM, unix_address("server"));
	int client = bound_socket(SOCK_DGRAM, unix_address("client"));
	struct address source = { sizeof(source.un) };

	OK(connect_to(client, unix_address("server")));
	put(client, "x");
	OK(recvfrom(server, NULL, 0, 0, &source.any, &source.length));
	CHECK_STR(source.un.sun_path, "client");
	CHECK_ERRNO(send_to(socket(AF_UNIX, SOCK_DGRAM, 0), "x", unix_address("client")), EPERM);
	close(server);
	CHECK_ERRNO(send(client, "x", 1, 0), ECONNREFUSED);
	CHECK_ERRNO(send(client, "x", 1, 0), ENOTCONN);
}

TEST(passed_files_end_a_stream_read)
{
	struct pair pair = unix_pair(SOCK_STREAM);

	put(pair.near, "a");
	OK(send_fd(pair.near, "b", create_file("file", "content")));
	put(pair.near, "c");

	struct received first = receive(pair.far, sizeof(int), MSG_CMSG_CLOEXEC);

	CHECK_STR(first.text, "ab");
	CHECK_EQ(lseek(first.fds[0], 0, SEEK_END), 7);
	CHECK_EQ(fcntl(first.fds[0], F_GETFD), FD_CLOEXEC);
	CHECK_STR(get(pair.far), "c");
	CHECK_ERRNO(send_fd(pair.near, "x", 999), EBADF);
}

TEST(files_that_do_not_fit_are_closed)
{
	struct pair pair = unix_pair(SOCK_DGRAM), passed = unix_pair(SOCK_STREAM);
	int fds[] = { pair.near, passed.far };

	OK(send_control(pair.near, "x", SCM_RIGHTS, fds, sizeof(fds)));
	close(passed.far);

	struct received result = receive(pair.far, sizeof(int), 0);

	CHECK_EQ(result.flags, MSG_CTRUNC);
	CHECK_EQ(result.payload_size, sizeof(int));
	CHECK_STR(get(passed.near), "");
}

TEST(only_unreachable_cycles_are_collected)
{
	struct pair kept = unix_pair(SOCK_STREAM), holder = unix_pair(SOCK_STREAM);
	struct pair lost = unix_pair(SOCK_STREAM);
	struct pollfd hangup = { lost.near, 0 };

	OK(send_fd(kept.near, "alive", kept.far));
	OK(send_fd(holder.near, "x", kept.far));
	OK(send_fd(lost.near, "x", lost.far));
	close(kept.far);
	close(lost.far);
	/* Closing a Unix socket is what starts a collection. */
	do
		close(OK(socket(AF_UNIX, SOCK_STREAM, 0)));
	while (!OK(poll(&hangup, 1, 20)));
	CHECK_STR(get(receive(holder.far, sizeof(int), 0).fds[0]), "alive");
}

TEST(files_in_flight_are_limited)
{
	struct pair pair = unix_pair(SOCK_DGRAM);
	int sent = 0;

	OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 32, 32 }));
	while (sent < 64 && send_fd(pair.near, "x", STDERR_FILENO) > 0)
		sent++;
	CHECK_EQ(errno, ETOOMANYREFS);
}

TEST(credentials_are_passed_and_checked)
{
	struct pair pair = unix_pair(SOCK_STREAM);
	struct ucred claim = { getpid(), 7, 8 };

	set_option(pair.far, SOL_SOCKET, SO_PASSCRED, 1);
	put(pair.near, "own");
	OK(send_control(pair.near, "claimed", SCM_CREDENTIALS, &claim, sizeof(claim)));

	struct received own = receive(pair.far, sizeof(claim), 0);

	CHECK_STR(own.text, "own");
	CHECK_EQ(own.credentials.pid, getpid());
	CHECK_EQ(receive(pair.far, sizeof(claim), 0).credentials.gid, 8);
	OK(setuid(NOBODY));
	CHECK_ERRNO(send_control(pair.near, "x", SCM_CREDENTIALS, &claim, sizeof(claim)), EPERM);
}

TEST(peer_identity_is_that_at_connection)
{
	int listener = listener_at(unix_address("@who"), 1);
	pid_t client = SPAWN(OK(setgroups(2, (gid_t[]){ 11, 22 })); OK(seteuid(5));
			     connected_socket(SOCK_STREAM, unix_address("@who")));
	int served = OK(accept(listener, NULL, NULL));
	struct ucred peer;
	gid_t groups[2];
	socklen_t size = sizeof(peer);

	CHECK_EQ(reap(client), 0);
	OK(getsockopt(served, SOL_SOCKET, SO_PEERCRED, &peer, &size));
	CHECK_EQ(peer.pid, client);
	CHECK_EQ(peer.uid, 5);
	size = 1;
	CHECK_ERRNO(getsockopt(served, SOL_SOCKET, SO_PEERGROUPS, groups, &size), ERANGE);
	OK(getsockopt(served, SOL_SOCKET, SO_PEERGROUPS, groups, &size));
	CHECK_EQ(groups[1], 22);
}

TEST(receive_timeout_gives_eagain)
{
	struct pair pair = unix_pair(SOCK_STREAM);
	struct timeval timeout = { 0, 1000 }, invalid = { 0, 1000000 };
	char bytes[4];

	CHECK_ERRNO(setsockopt(pair.far, SOL_SOCKET, SO_RCVTIMEO, &invalid, sizeof(invalid)), EDOM);
	OK(setsockopt(pair.far, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)));
	CHECK_ERRNO(read(pair.far, bytes, sizeof(bytes)), EAGAIN);
	put(pair.near, "ab");
	CHECK_EQ(recv(pair.far, bytes, sizeof(bytes), MSG_WAITALL), 2);
}

TEST(batches_move_several_datagrams)
{
	struct pair pair = unix_pair(SOCK_DGRAM);
	char bytes[] = "abc";
	struct iovec parts[] = { { bytes, 1 }, { bytes, 2 }, { bytes, 3 } };
	struct mmsghdr batch[3] = { 0 };

	for (int i = 0; i < 3; i++)
		batch[i].msg_hdr = (struct msghdr){ .msg_iov = &parts[i], .msg_iovlen = 1 };
	CHECK_EQ(sendmmsg(pair.near, batch, 2, 0), 2);
	batch[1].msg_len = 0;
	CHECK_EQ(recvmmsg(pair.far, batch, 3, MSG_WAITFORONE, NULL), 2);
	CHECK_EQ(batch[1].msg_len, 2);
}

TEST(unix_message_bears_the_name_that_its_sender_has_now)
{
	struct pair pair = unix_pair(SOCK_DGRAM);
	struct address from = { sizeof(from.un) };

	put(pair.near, "a");
	OK(bind_to(pair.near, unix_address("@named-late")));
	OK(recvfrom(pair.far, NULL, 0, 0, &from.any, &from.length));
	CHECK_STR(from.un.sun_path + 1, "named-late");
}

TEST(unix_sender_is_checked_before_its_destination)
{
	int fd = OK(socket(AF_UNIX, SOCK_DGRAM, 0)), bad = -1;

	set_option(fd, SOL_SOCKET, SO_PASSCRED, 1);
	CHECK_ERRNO(connect_to(fd, unix_address("missing")), ENOENT);
	CHECK(name_of(fd).length > sizeof(sa_family_t));
	OK(shutdown(fd, SHUT_WR));
	CHECK_ERRNO(send_to(fd, "a", unix_address("missing")), EPIPE);
	CHECK_ERRNO(send_control(OK(socket(AF_UNIX, SOCK_SEQPACKET, 0)), "a", SCM_RIGHTS, &bad,
				 sizeof(bad)),
		    ENOTCONN);
}

TEST(unix_message_has_no_credentials_unless_they_were_wanted)
{
	struct pair pair = unix_pair(SOCK_STREAM);
	union control control;
	struct msghdr message = { NULL, 0,	  &(struct iovec){ &(char){ 0 }, 1 },
				  1,	&control, sizeof(control) };
	const struct ucred *sender = (void *)CMSG_DATA(&control.header);

	put(pair.near, "a");
	set_option(pair.far, SOL_SOCKET, SO_PASSCRED, 1);
	CHECK_EQ(recvmsg(pair.far, &message, 0), 1);
	CHECK_EQ(sender->pid, 0);
	CHECK_EQ(sender->uid, NOBODY);
	close(pair.near);
	CHECK_EQ(recvmsg(pair.far, &message, 0), 0);
	CHECK_EQ(message.msg_controllen, CMSG_SPACE(sizeof(*sender)));
}

TEST(shut_unix_listener_refuses_only_to_wait)
{
	int listener = listener_at(unix_address("socket"), 1);

	OK(shutdown(listener, SHUT_RD));
	CHECK_ERRNO(accept(listener, NULL, NULL), EINVAL);
	OK(fcntl(listener, F_SETFL, O_NONBLOCK));
	CHECK_ERRNO(accept(listener, NULL, NULL), EAGAIN);
}
