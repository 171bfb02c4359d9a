/*
 * The gofer's socket operations, under its filter, against a client that does not keep to the
 * rules. The test has a network namespace of its own, in which no interface is up.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <linux/rtnetlink.h>

#include "base/cleanup.h"
#include "base/lock.h"
#include "gofer/client/client.h"
#include "gofer/server/net.h"
#include "gofer/server/server.h"
#include "gofer/socket_protocol.h"
#include "jail/jail.h"

#define DESCRIPTOR_LIMIT 128

static pid_t gofer;

static long create(int family, int type, int protocol)
{
	struct gofer_socket_create kind = { family, type, protocol };
	scoped_close int fd = -1;

	return gofer_call(
		&(struct gofer_call){ GOFER_SOCKET_CREATE, GOFER_BODY(&kind), .fd = &fd });
}

static long create_udp(void)
{
	return create(AF_INET, SOCK_DGRAM, IPPROTO_UDP);
}

static void close_handle(gofer_handle handle)
{
	gofer_call(&(struct gofer_call){ GOFER_SOCKET_CLOSE,
					 .data = { { &handle, sizeof(handle) } } });
}

static long bind_any(gofer_handle handle, uint64_t length)
{
	struct gofer_socket_address at = { handle, length, { AF_INET } };

	return gofer_call(&(struct gofer_call){ GOFER_SOCKET_BIND, GOFER_BODY(&at) });
}

static long set_option(gofer_handle handle, int level, int name)
{
	struct gofer_socket_option option = { handle, level, name };
	int value = 1;

	return gofer_call(&(struct gofer_call){ GOFER_SOCKET_SET_OPTION, GOFER_BODY(&option),
						.data = { { &value, sizeof(value) } } });
}

/* With no destination, so that nothing can leave. */
static long send_control(gofer_handle handle, size_t length, int type, uint32_t claimed_length)
{
	struct gofer_socket_send request = { { handle }, 0, claimed_length };
	struct cmsghdr header = { length, SOL_IP, type };
	int value = 1;

	return gofer_call(&(struct gofer_call){
		GOFER_SOCKET_SEND, GOFER_BODY(&request),
		.data = { { &header, sizeof(header) }, { &value, sizeof(value) } } });
}

static long read_file(const char *path)
{
	struct gofer_network_read request = { 0 };

	return gofer_call(&(struct gofer_call){ GOFER_NETWORK_READ, GOFER_BODY(&request),
						.data = { { (void *)path, strlen(path) + 1 } } });
}

static long dump(unsigned type)
{
	struct gofer_network_dump request = { type };

	return gofer_call(&(struct gofer_call){ GOFER_NETWORK_DUMP, GOFER_BODY(&request) });
}

static void without_permission_no_socket_is_made(void **state)
{
	struct gofer_socket_file file = { .type = SOCK_STREAM };

	assert_int_equal(create_udp(), -ENOSYS);
	assert_int_equal(dump(RTM_GETLINK), -ENOSYS);
	assert_int_equal(read_file("net/dev"), -ENOSYS);
	assert_int_equal(
		gofer_call(&(struct gofer_call){ GOFER_SOCKET_CONNECT_FILE, GOFER_BODY(&file) }),
		-ENOSYS);
}

static void only_tcp_udp_and_ping_are_offered(void **state)
{
	assert_true(create(AF_INET, SOCK_STREAM, IPPROTO_TCP) > 0);
	assert_int_equal(create(AF_INET, SOCK_RAW, IPPROTO_ICMP), -EPERM);
	assert_int_equal(create(AF_INET, SOCK_STREAM, IPPROTO_SCTP), -EPERM);
	assert_int_equal(create(AF_PACKET, SOCK_DGRAM, IPPROTO_UDP), -EPERM);
	assert_int_equal(create(AF_NETLINK, SOCK_DGRAM, 0), -EPERM);
	assert_int_equal(create(AF_UNIX, SOCK_STREAM, 0), -EPERM);
}

static void a_closed_handle_stays_dead(void **state)
{
	gofer_handle handle = create_udp();

	assert_int_equal(bind_any(handle, UINT32_MAX), -EINVAL);
	assert_int_equal(bind_any(handle, sizeof(struct sockaddr_in)), 0);
	close_handle(handle);
	close_handle(handle);
	assert_int_equal(set_option(handle, SOL_IP, IP_PKTINFO), -ENOPROTOOPT);
}

static void options_that_steer_packets_are_refused(void **state)
{
	gofer_handle handle = create_udp();
	size_t length = CMSG_LEN(sizeof(int));

	assert_int_equal(set_option(handle, SOL_IP, IP_PKTINFO), 0);
	assert_int_equal(set_option(handle, SOL_IP, IP_OPTIONS), -ENOPROTOOPT);
	assert_int_equal(set_option(handle, SOL_IP, IP_TRANSPARENT), -ENOPROTOOPT);
	assert_int_equal(set_option(handle, SOL_SOCKET, SO_MARK), -ENOPROTOOPT);
	assert_int_equal(send_control(handle, length, IP_TTL, length), -EDESTADDRREQ);
	assert_int_equal(send_control(handle, length, IP_RETOPTS, length), -EINVAL);
	assert_int_equal(send_control(handle, 0, IP_TTL, length), -EINVAL);
	assert_int_equal(send_control(handle, length, IP_TTL, UINT32_MAX), -EINVAL);
}

static void the_namespace_is_only_read(void **state)
{
	assert_int_equal(dump(RTM_GETLINK), 0);
	assert_int_equal(dump(RTM_NEWLINK), -EOPNOTSUPP);
	assert_int_equal(read_file("net/dev"), 0);
	assert_int_equal(read_file("net/../self/environ"), -EPERM);
}

static void sockets_leave_descriptors_for_files(void **state)
{
	long last = 0, handle;

	while ((handle = create_udp()) > 0)
		last = handle;
	assert_int_equal(handle, -ENFILE);
	assert_int_equal(read_file("net/dev"), 0);
	close_handle(last);
	assert_true(create_udp() > 0);
}

static void under_a_policy_sockets_only_listen(void **state)
{
	gofer_handle handle = create(AF_INET, SOCK_STREAM, IPPROTO_TCP);
	struct gofer_socket_address to = { handle, sizeof(struct sockaddr_in), { AF_INET } };
	struct gofer_egress_connect egress = { IN6ADDR_LOOPBACK_INIT, 1 };

	assert_int_equal(bind_any(handle, sizeof(struct sockaddr_in)), 0);
	assert_int_equal(gofer_call(&(struct gofer_call){ GOFER_SOCKET_CONNECT, GOFER_BODY(&to) }),
			 -ENOSYS);
	assert_int_equal(create_udp(), -EPERM);
	assert_int_equal(send_control(handle, 0, 0, 0), -ENOSYS);
	assert_int_equal(gofer_call(&(struct gofer_call){ GOFER_EGRESS_CONNECT, GOFER_BODY(&egress),
							  .data = { { "", 1 } } }),
			 -EACCES);
}

static _Noreturn void serve(const struct gofer_lanes *lanes, unsigned permissions)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	for (int i = 0; i < GOFER_LANES; i++)
		close(lanes->sentry[i]);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ DESCRIPTOR_LIMIT, DESCRIPTOR_LIMIT });
	gofer_net_allow(permissions);
	if (gofer_server_prepare() || gofer_server_start(lanes) || jail_enter(&jail_gofer_filter))
		_exit(1);
	for (;;)
		poll(NULL, 0, -1);
}

static int start_gofer(unsigned permissions)
{
	struct gofer_lanes lanes;

	assert_int_equal(gofer_lanes_create(&lanes), 0);
	gofer = fork();
	if (gofer == 0)
		serve(&lanes, permissions);
	for (int i = 0; i < GOFER_LANES; i++) {
		scoped_close int low = lanes.sentry[i];

		close(lanes.gofer[i]);
		lanes.sentry[i] = fcntl(low, F_DUPFD, DESCRIPTOR_LIMIT);
	}
	for (int i = 0; i < GOFER_LANES; i++)
		dup2(lanes.sentry[i], JAIL_GOFER_FD_FIRST + i);
	return !gofer_connect();
}

static int start_closed(void **state)
{
	return start_gofer(0);
}

static int start_open(void **state)
{
	return start_gofer(GOFER_NET_IP);
}

static int start_guarded(void **state)
{
	return start_gofer(GOFER_NET_LISTEN | GOFER_NET_EGRESS);
}

static int stop(void **state)
{
	kill(gofer, SIGKILL);
	return waitpid(gofer, NULL, 0) != gofer;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(without_permission_no_socket_is_made, start_closed,
						stop),
		cmocka_unit_test_setup_teardown(only_tcp_udp_and_ping_are_offered, start_open,
						stop),
		cmocka_unit_test_setup_teardown(a_closed_handle_stays_dead, start_open, stop),
		cmocka_unit_test_setup_teardown(options_that_steer_packets_are_refused, start_open,
						stop),
		cmocka_unit_test_setup_teardown(the_namespace_is_only_read, start_open, stop),
		cmocka_unit_test_setup_teardown(sockets_leave_descriptors_for_files, start_open,
						stop),
		cmocka_unit_test_setup_teardown(under_a_policy_sockets_only_listen, start_guarded,
						stop),
	};

	if (unshare(CLONE_NEWNET) && unshare(CLONE_NEWUSER | CLONE_NEWNET)) {
		puts("SKIP gofer_socket: this user may not make a network namespace");
		return 0;
	}
	kernel_lock();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
