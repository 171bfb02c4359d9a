/*
 * Lanes and dispatch. Each lane has a thread, which runs on the CPU where the sentry's thread is
 * waiting: taking turns on one core costs a tenth of waking another. The sentry takes lanes into
 * use in order, so a lane's first request starts the thread of the next.
 */
#include "gofer/server/server.h"

#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "gofer/server/node.h"
#include "gofer/server/operations.h"

#define LANE_STACK_SIZE (256UL << 10)
#define REQUEST_MAX                                                                        \
	(sizeof(struct gofer_request_header) + GOFER_RELEASES_MAX * sizeof(gofer_handle) + \
	 GOFER_BODY_MAX + GOFER_DATA_MAX)

struct lane {
	int socket, cpu;
	char *request, *reply;
};

static struct lane lanes[GOFER_LANES];
static const struct gofer_operation *operations[GOFER_OP_LIMIT];
static int descriptor_directory = -1;

int gofer_lanes_create(struct gofer_lanes *ends)
{
	for (int i = 0; i < GOFER_LANES; i++) {
		int pair[2];

		if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0) {
			int error = -errno;

			while (i--) {
				close(ends->gofer[i]);
				close(ends->sentry[i]);
			}
			return error;
		}
		ends->gofer[i] = pair[0];
		ends->sentry[i] = pair[1];
	}
	return 0;
}

int gofer_server_prepare(void)
{
	descriptor_directory = open("/proc/self/fd", O_PATH | O_DIRECTORY | O_CLOEXEC);
	return descriptor_directory < 0 ? -errno : 0;
}

void gofer_operations_add(const struct gofer_operation *table)
{
	for (; table->handle; table++) {
		ensure(table->op < GOFER_OP_LIMIT && table->body_size <= GOFER_BODY_MAX);
		operations[table->op] = table;
	}
}

const char *gofer_take_string(struct gofer_exchange *exchange, size_t limit)
{
	const char *string = exchange->data;
	size_t length = strnlen(string, exchange->data_size);

	if (length == exchange->data_size || length > limit)
		return NULL;
	exchange->data += length + 1;
	exchange->data_size -= length + 1;
	return string;
}

void *gofer_reply(struct gofer_exchange *exchange, size_t size)
{
	exchange->reply_size = size;
	return memset(exchange->reply, 0, size);
}

/* NULL if the request is too short. */
static const void *take_bytes(struct gofer_exchange *exchange, size_t size)
{
	const char *bytes = exchange->data;

	if (size > exchange->data_size)
		return NULL;
	exchange->data += size;
	exchange->data_size -= size;
	return bytes;
}

static void follow_cpu(struct lane *lane, int cpu)
{
	cpu_set_t set;

	if (cpu == lane->cpu || cpu < 0 || cpu >= CPU_SETSIZE)
		return;
	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	sched_setaffinity(0, sizeof(set), &set);
	lane->cpu = cpu;
}

static long dispatch(struct lane *lane, struct gofer_exchange *exchange)
{
	const struct gofer_request_header *header = take_bytes(exchange, sizeof(*header));

	if (!header || header->releases > GOFER_RELEASES_MAX || header->op >= GOFER_OP_LIMIT)
		return -EPROTO;

	const gofer_handle *releases = take_bytes(exchange, header->releases * sizeof(*releases));
	const struct gofer_operation *operation = operations[header->op];

	if (!releases)
		return -EPROTO;
	follow_cpu(lane, header->cpu);
	for (unsigned i = 0; i < header->releases; i++)
		gofer_node_release(releases[i]);
	if (!operation)
		return header->op == GOFER_NOTHING ? 0 : -ENOSYS;
	exchange->op = header->op;
	exchange->body = take_bytes(exchange, operation->body_size);
	return exchange->body ? operation->handle(exchange) : -EPROTO;
}

static int send_reply(const struct lane *lane, long result, const struct gofer_exchange *exchange)
{
	struct gofer_reply_header header = { result };
	struct iovec parts[] = { { &header, sizeof(header) },
				 { exchange->reply, result < 0 ? 0 : exchange->reply_size } };
	struct msghdr message = { .msg_iov = parts, .msg_iovlen = ARRAY_SIZE(parts) };
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(int))];
	} control = { .bytes = { 0 } };

	if (exchange->reply_fd >= 0) {
		control.header = (struct cmsghdr){ CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS };
		memcpy(CMSG_DATA(&control.header), &exchange->reply_fd, sizeof(int));
		message.msg_control = &control;
		message.msg_controllen = sizeof(control);
	}
	return host_result(TEMP_FAILURE_RETRY(sendmsg(lane->socket, &message, MSG_NOSIGNAL)));
}

static void answer(struct lane *lane, size_t size)
{
	struct gofer_exchange exchange = {
		.data = lane->request, .data_size = size, .reply = lane->reply, .reply_fd = -1
	};
	long result = size > REQUEST_MAX ? -EPROTO : dispatch(lane, &exchange);
	int sent = send_reply(lane, result, &exchange);

	if (exchange.reply_fd >= 0)
		close(take_fd(&exchange.reply_fd));
	/* The sentry must hear something, even if the host had no room for the real reply. */
	if (sent < 0)
		send_reply(lane, sent, &exchange);
}

static int lane_start(struct lane *lane);

/* Tells the sentry to make do with the lanes that it has. */
static void close_lanes_after(struct lane *lane)
{
	while (++lane < lanes + GOFER_LANES)
		close(lane->socket);
}

static void *lane_serve(void *argument)
{
	struct lane *lane = argument;
	bool next_started = lane == &lanes[GOFER_LANES - 1];

	for (;;) {
		/* Unlike recvmsg(), this takes no descriptors from the peer. */
		ssize_t size = TEMP_FAILURE_RETRY(
			recv(lane->socket, lane->request, REQUEST_MAX, MSG_TRUNC));

		if (size <= 0)
			break;
		if (!next_started && lane_start(lane + 1) < 0)
			close_lanes_after(lane);
		next_started = true;
		answer(lane, size);
	}
	close(lane->socket);
	return NULL;
}

static int lane_start(struct lane *lane)
{
	size_t request_room = align_up(REQUEST_MAX, PAGE_SIZE);
	pthread_attr_t attributes;
	pthread_t thread;
	sigset_t all;

	lane->request = mmap(NULL, request_room + GOFER_DATA_MAX, PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (lane->request == MAP_FAILED)
		return -errno;
	lane->reply = lane->request + request_room;

	sigfillset(&all);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, LANE_STACK_SIZE);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	pthread_attr_setsigmask_np(&attributes, &all);

	int error = pthread_create(&thread, &attributes, lane_serve, lane);

	pthread_attr_destroy(&attributes);
	return -error;
}

/* Returns how many descriptors the process may have. */
static size_t make_room_for_descriptors(void)
{
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);

	/* Once there are threads, each growth of the table waits for an RCU grace period. */
	int highest = fcntl(descriptor_directory, F_DUPFD_CLOEXEC,
			    (int)min_t(size_t, limit.rlim_cur, 2 * GOFER_OPEN_DIRECTORIES_MAX) - 1);

	if (highest >= 0)
		close(highest);
	return limit.rlim_cur;
}

int gofer_server_start(const struct gofer_lanes *ends)
{
	if (fchdir(descriptor_directory) < 0)
		return -errno;
	umask(0);
	/* Further arenas cost memory, and glibc makes calls of its own to size and trim them. */
	mallopt(M_ARENA_MAX, 1);
	gofer_nodes_init(make_room_for_descriptors());
	close(take_fd(&descriptor_directory));

	gofer_operations_add(gofer_lookup_operations);
	gofer_operations_add(gofer_list_operations);
	gofer_operations_add(gofer_change_operations);
	gofer_operations_add(gofer_xattr_operations);
	gofer_operations_add(gofer_fact_operations);
	gofer_operations_add(gofer_guard_operations);
	for (int i = 0; i < GOFER_LANES; i++)
		lanes[i] = (struct lane){ .socket = ends->gofer[i], .cpu = -1 };
	return lane_start(&lanes[0]);
}
