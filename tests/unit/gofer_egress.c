/*
 * A sentry that sends whatever it likes, through a real gofer to a real warden, reaches only the
 * server that the policy allows. All of it is in a network namespace of its own.
 */
#include <arpa/inet.h>
#include <libgen.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>

#include "base/log.h"
#include "gofer/server/net.h"
#include "runsc-compat/control.h"
#include "tests/unit/stand_in.h"
#include "warden/policy/load.h"
#include "warden/protocol.h"

#define ALLOWED_PORT 7001
#define DENIED_PORT 7002
#define DNS_PORT 53
#define PATIENCE_MS 30000

static bool has_namespace;
static int channel, allowed_server, denied_server, name_server;
static pid_t warden;

static warden_verdict verdict_on(struct gofer_call *call, struct in_addr *address)
{
	scoped_close int fd = -1;
	warden_verdict verdict;

	call->fd = &fd;
	verdict = gofer_call(call);
	if (verdict == 0 && read(fd, &verdict, sizeof(verdict)) != sizeof(verdict))
		verdict = -EPIPE;
	if (verdict == 0 && address)
		assert_int_equal(read(fd, address, sizeof(*address)), sizeof(*address));
	return verdict;
}

static warden_verdict connect_to(const char *address, uint32_t port)
{
	struct gofer_egress_connect request = { .port = port };

	assert_int_equal(inet_pton(AF_INET6, address, &request.address), 1);
	return verdict_on(&(struct gofer_call){ GOFER_EGRESS_CONNECT, GOFER_BODY(&request),
						.data = { string("/usr/bin/any") } },
			  NULL);
}

static warden_verdict resolve(const char *name, struct in_addr *address)
{
	struct gofer_egress_resolve request = { true };

	return verdict_on(&(struct gofer_call){ GOFER_EGRESS_RESOLVE, GOFER_BODY(&request),
						.data = { string(name), string("/usr/bin/any") } },
			  address);
}

static bool was_reached(int server)
{
	return poll(&(struct pollfd){ server, POLLIN }, 1, 0) > 0;
}

static void need_namespace(void)
{
	if (!has_namespace)
		skip(); /* this host forbids user namespaces */
}

static void the_allowed_server_is_reached(void **state)
{
	need_namespace();
	assert_int_equal(connect_to("::ffff:127.0.0.1", ALLOWED_PORT), 0);
	assert_true(was_reached(allowed_server));
}

static void no_spelling_of_an_address_or_port_reaches_another(void **state)
{
	const char *const addresses[] = { "::ffff:127.0.0.1",
					  "::ffff:127.0.0.2",
					  "::ffff:0.0.0.0",
					  "::1",
					  "::",
					  "::127.0.0.1",
					  "::ffff:198.18.0.1",
					  "::ffff:198.18.0.2",
					  "::ffff:198.19.255.255" };
	const uint32_t ports[] = { DENIED_PORT, DENIED_PORT | ALLOWED_PORT << 16, 0 };

	need_namespace();
	for (size_t i = 0; i < ARRAY_SIZE(addresses); i++)
		for (size_t j = 0; j < ARRAY_SIZE(ports); j++)
			assert_true(connect_to(addresses[i], ports[j]) < 0);
	assert_false(was_reached(denied_server));
}

static void a_name_that_is_not_allowed_is_not_looked_up(void **state)
{
	const char *const names[] = { "denied.test",
				      "data.allowed.test",
				      "allowed.test.denied.test",
				      "allowed.test\n.denied.test",
				      "allowed.test:7001",
				      "*",
				      "" };
	struct in_addr address;

	need_namespace();
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		assert_true(resolve(names[i], &address) < 0);
	assert_false(was_reached(name_server));
}

static void the_gofer_makes_no_socket_of_its_own(void **state)
{
	struct gofer_socket_create kind = { AF_INET, SOCK_STREAM, IPPROTO_TCP };

	need_namespace();
	assert_true(gofer_call(&(struct gofer_call){ GOFER_SOCKET_CREATE, GOFER_BODY(&kind) }) < 0);
}

static void random_requests_reach_nothing(void **state)
{
	uint8_t body[GOFER_BODY_MAX];
	unsigned seed = 1;

	need_namespace();
	for (int i = 0; i < 2000; i++) {
		enum gofer_op op =
			GOFER_SOCKET_FIRST + rand_r(&seed) % (GOFER_OP_LIMIT - GOFER_SOCKET_FIRST);

		for (size_t j = 0; j < sizeof(body); j++)
			body[j] = rand_r(&seed) % 2 ? 0 : rand_r(&seed);
		if (op == GOFER_EGRESS_CONNECT)
			assert_true(verdict_on(&(struct gofer_call){ op, GOFER_BODY(&body) },
					       NULL) < 0);
		else
			gofer_call(&(struct gofer_call){ op, body, rand_r(&seed) % sizeof(body) });
	}
	assert_false(was_reached(denied_server));
	assert_false(was_reached(name_server));
	assert_int_equal(connect_to("::ffff:127.0.0.1", ALLOWED_PORT), 0);
}

/* Last, since it shows that the others were watching the right name server. */
static void an_allowed_name_is_looked_up(void **state)
{
	struct gofer_egress_resolve request = { true };
	scoped_close int fd = -1;
	struct gofer_call call = { GOFER_EGRESS_RESOLVE, GOFER_BODY(&request),
				   .data = { string("allowed.test"), string("") }, .fd = &fd };

	need_namespace();
	assert_int_equal(gofer_call(&call), 0);
	assert_int_equal(poll(&(struct pollfd){ name_server, POLLIN }, 1, PATIENCE_MS), 1);
}

static int start_server(int type, uint16_t port)
{
	struct sockaddr_in address = { AF_INET, htons(port) };
	int fd = socket(AF_INET, type | SOCK_CLOEXEC, 0);

	assert_int_equal(bind(fd, (struct sockaddr *)&address, sizeof(address)), 0);
	assert_true(type == SOCK_DGRAM || listen(fd, SOMAXCONN) == 0);
	return fd;
}

static void tell_warden(const void *message, size_t size)
{
	assert_int_equal(write(channel, message, size), size);
	assert_true(reply_await(channel, "the warden") >= 0);
}

static void start_warden(void)
{
	const char *flags[] = { "allow-host", "localhost:7001", "allow-host", "allowed.test:7001" };
	struct policy_request request = { top,
					  "/home/nobody",
					  "/usr/bin",
					  .config_directory = top,
					  .state_directory = top,
					  .flags = { flags, ARRAY_SIZE(flags) } };
	scoped_text struct text problem = { 0 }, program = { 0 };
	struct policy *policy = policy_load(&request, &problem);
	scoped_free char *self = realpath("/proc/self/exe", NULL);
	struct warden_placement placement = { 0 };
	int ends[2];

	assert_non_null(policy);

	struct warden_setup setup = {
		WARDEN_VERSION, LOG_LEVEL_ERROR, false, policy_save(policy), -1, -1, -1
	};

	policy_free(policy);
	text_printf(&program, "%s/../" WARDEN_PROGRAM, dirname(self));
	assert_int_equal(reply_channel(ends), 0);
	warden = fork();
	if (warden == 0) {
		dup2(ends[1], WARDEN_CHANNEL_FD);
		fcntl(setup.policy, F_SETFD, 0);
		execl(program.bytes, WARDEN_PROGRAM, NULL);
		_exit(1);
	}
	close(ends[1]);
	channel = ends[0];

	scoped_close int resolvers = open("resolv.conf", O_WRONLY | O_CREAT, 0644);

	dprintf(resolvers, "nameserver 127.0.0.1\n");
	snprintf(placement.resolver_file, sizeof(placement.resolver_file), "%s/resolv.conf", top);
	tell_warden(&setup, sizeof(setup));
	tell_warden(&placement, sizeof(placement));
}

static void configure_gofer(void)
{
	gofer_net_allow(GOFER_NET_EGRESS);
	gofer_net_set_warden(channel);
}

static int set_up(void **state)
{
	struct ifreq loopback = { .ifr_name = "lo", .ifr_flags = IFF_UP };

	has_namespace = unshare(CLONE_NEWNET | (geteuid() ? CLONE_NEWUSER : 0)) == 0;
	if (!has_namespace)
		return 0;
	assert_int_equal(chdir(mkdtemp(top)), 0);
	name_server = start_server(SOCK_DGRAM, DNS_PORT);
	assert_int_equal(ioctl(name_server, SIOCSIFFLAGS, &loopback), 0);
	allowed_server = start_server(SOCK_STREAM, ALLOWED_PORT);
	denied_server = start_server(SOCK_STREAM, DENIED_PORT);
	start_warden();
	start_gofer(configure_gofer);
	close(channel);
	return 0;
}

static int tear_down(void **state)
{
	if (!has_namespace)
		return 0;
	kill(warden, SIGKILL);
	waitpid(warden, NULL, 0);
	return stop_gofer(state);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_allowed_server_is_reached),
		cmocka_unit_test(no_spelling_of_an_address_or_port_reaches_another),
		cmocka_unit_test(a_name_that_is_not_allowed_is_not_looked_up),
		cmocka_unit_test(the_gofer_makes_no_socket_of_its_own),
		cmocka_unit_test(random_requests_reach_nothing),
		cmocka_unit_test(an_allowed_name_is_looked_up),
	};

	return cmocka_run_group_tests(tests, set_up, tear_down);
}
