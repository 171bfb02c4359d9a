/*
 * An input is a sequence of requests from a broken sentry. It starts with a handle for each
 * export. Its size decides whether they go through a lane, or straight to the gofer's dispatch,
 * where the sanitizer knows the bounds of each.
 */
#include <assert.h>
#include <linux/capability.h>

#include "base/log.h"
#include "gofer/server/net.h"
#include "gofer/server/node.h"
#include "gofer/server/socket.h"
#include "host/privileges.h"
#include "tests/fuzz/gofer/lane.h"
#include "tests/fuzz/gofer/message.h"
#include "tests/fuzz/gofer/tree.h"
#include "tests/fuzz/support/scratch.h"
#include "warden/event_message.h"

#define REQUESTS_MAX 48
#define NO_LANE (-1)

void __real_gofer_nodes_init(size_t descriptor_limit);
typeof(__real_gofer_nodes_init) __wrap_gofer_nodes_init;

static int warden[2];
static void *reply;

/* So few that a short input makes the gofer close directories and open them again. */
void __wrap_gofer_nodes_init(size_t descriptor_limit)
{
	__real_gofer_nodes_init(16);
}

static bool changes_files(unsigned op)
{
	return (op >= GOFER_OPEN && op <= GOFER_SETATTR) || op == GOFER_SETXATTR ||
	       op == GOFER_REMOVEXATTR || op == GOFER_SOCKET_BIND_FILE;
}

/* Gives the operation that the gofer took it for. */
static unsigned send_request(const struct text *message, int lie)
{
	/* Of just its size, so that the sanitizer sees a read past its end. */
	scoped_free char *request = malloc(message->length);
	struct gofer_exchange exchange = { .data = memcpy(request, message->bytes, message->length),
					   .data_size = message->length,
					   .reply = reply,
					   .reply_fd = -1 };
	long result =
		lie == NO_LANE ? gofer_dispatch(&exchange) : lane_exchange(message, lie, &exchange);
	scoped_close int fd = exchange.reply_fd;
	scoped_close int passed_on = -1;

	assert(result >= -MAX_ERRNO && exchange.reply_size <= GOFER_DATA_MAX);
	if (result >= 0)
		tree_check_reply(reply, exchange.reply_size);
	if (fd >= 0)
		tree_check_descriptor(fd);
	if (exchange.op == GOFER_EGRESS_RESOLVE || exchange.op == GOFER_EGRESS_CONNECT)
		event_receive_packet(warden[1], reply, GOFER_DATA_MAX, &passed_on);
	return exchange.op;
}

/* Takes one of each kind, to learn what comes next. */
static struct first_handles next_handles(void)
{
	struct gofer_exchange exchange = { .reply_fd = -1 };
	long socket = kept_socket_hand_over(&exchange, dup(warden[0]), AF_UNIX, SOCK_STREAM);
	struct gofer_entry entry;

	ensure(socket > 0 && !gofer_node_attach(0, &entry));
	close(exchange.reply_fd);
	kept_socket_forget(socket);
	gofer_node_release(entry.handle);
	return (struct first_handles){ entry.handle + 1, socket + 1 };
}

static bool is_held(gofer_handle handle)
{
	scoped_node struct gofer_node *node = gofer_node_use(handle);

	return node != err_ptr(-EBADF);
}

static void release_all(struct first_handles first)
{
	for (gofer_handle handle = 0; handle < REQUESTS_MAX * GOFER_WALK_MAX + TREE_EXPORTS;
	     handle++)
		while (is_held(first.file + handle))
			gofer_node_release(first.file + handle);
	for (gofer_handle handle = 0; handle < REQUESTS_MAX; handle++)
		kept_socket_forget(first.socket + handle);
}

static void run(const uint8_t *data, size_t size)
{
	struct fuzz_input input = { data, size };
	size_t descriptors = scratch_count_descriptors();
	struct first_handles first = next_handles();
	struct gofer_entry entry;
	bool changed = false;

	for (int i = 0; i < TREE_EXPORTS; i++)
		ensure(!gofer_node_attach(i, &entry));
	gofer_net_set_warden(size % 2 ? warden[0] : -1);
	for (int i = 0; input.size && i < REQUESTS_MAX; i++) {
		scoped_text struct text message = { 0 };

		message_compose(&input, first, &message);
		changed |= changes_files(
			send_request(&message, size & 2 ? fuzz_take(&input, uint8_t) : NO_LANE));
	}
	release_all(first);
	tree_check_unchanged();
	assert(scratch_count_descriptors() == descriptors);
	while (read(gofer_nodes_changes(), reply, GOFER_DATA_MAX) > 0)
		;
	if (changed)
		tree_restore();
}

static void set_up(void)
{
	static struct gofer_lanes lanes;

	scratch_require();
	log_configure(STDERR_FILENO, LOG_LEVEL_ERROR, false);
	tree_set_up();
	ensure((reply = malloc(GOFER_DATA_MAX)));
	ensure(!socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, warden));
	ensure(!privileges_limit(BIT(CAP_CHOWN) | BIT(CAP_DAC_OVERRIDE) | BIT(CAP_FOWNER) |
				 BIT(CAP_FSETID)));
	gofer_net_allow(GOFER_NET_IP | GOFER_NET_CONNECT_FILES | GOFER_NET_BIND_FILES |
			GOFER_NET_EGRESS);
	ensure(!gofer_lanes_create(&lanes) && !gofer_server_prepare() &&
	       !gofer_server_start(&lanes));
	lane_connect(&lanes);
}

const struct fuzz_target fuzz_target = { set_up, message_add_seeds, run, 512, 20000 };
