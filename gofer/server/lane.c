/*
 * Each lane has a thread, which runs on the CPU where the sentry's thread is waiting: taking turns
 * on one core costs a tenth of waking another. The sentry takes lanes into use in order, so a
 * lane's first request starts the thread of the next.
 */
#include "gofer/server/lane.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "gofer/lane.h"

#define LANE_STACK_SIZE (256UL << 10)

struct lane {
	struct gofer_lane *shared;
	int socket, cpu;
	char *request, *reply;
};

static struct lane lanes[GOFER_LANES];
static size_t lane_count;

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

/* The sentry takes each before it asks again, so one that keeps the rules leaves room. */
static int send_descriptor(int socket, int fd)
{
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(int))];
	} control = { .bytes = { 0 } };
	struct msghdr message = { .msg_iov = &(struct iovec){ &(char){ 0 }, 1 },
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = sizeof(control) };

	control.header = (struct cmsghdr){ CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS };
	memcpy(CMSG_DATA(&control.header), &fd, sizeof(int));
	return sendmsg(socket, &message, MSG_NOSIGNAL | MSG_DONTWAIT) < 0 ? -errno : 0;
}

static long carry_out(struct lane *lane, struct gofer_exchange *exchange)
{
	const struct gofer_request_header *header = (const void *)lane->request;
	size_t size = READ_ONCE(lane->shared->size);

	if (size < sizeof(*header) || size > GOFER_REQUEST_MAX)
		return -EPROTO;
	exchange->data = memcpy(lane->request, lane->shared->bytes, size);
	exchange->data_size = size;
	compiler_barrier();
	follow_cpu(lane, header->cpu);
	return gofer_dispatch(exchange);
}

static void answer(struct lane *lane)
{
	struct gofer_lane *shared = lane->shared;
	struct gofer_exchange exchange = { .reply = lane->reply, .reply_fd = -1 };
	long result = carry_out(lane, &exchange);
	bool passes = result >= 0 && exchange.reply_fd >= 0 && READ_ONCE(shared->wants_descriptor);

	if (passes)
		result = send_descriptor(lane->socket, exchange.reply_fd) ?: result;
	/* Before the reply, so that the guest's close is the file's last. */
	if (exchange.reply_fd >= 0)
		close(exchange.reply_fd);
	if (result < 0)
		exchange.reply_size = 0;
	memcpy(shared->bytes, lane->reply, exchange.reply_size);
	shared->size = exchange.reply_size;
	shared->result = result;
	shared->has_descriptor = passes && result >= 0;
	gofer_bell_ring(&shared->answered);
}

static int lane_start(struct lane *lane);

/* Tells the sentry to make do with the lanes that it has. */
static void close_lanes_after(struct lane *lane)
{
	while (++lane < lanes + lane_count) {
		lane->shared->closed = true;
		gofer_bell_ring(&lane->shared->answered);
	}
}

static void *lane_serve(void *argument)
{
	struct lane *lane = argument;
	bool next_started = lane == &lanes[lane_count - 1];

	while (gofer_bell_await(&lane->shared->asked, NO_DEADLINE)) {
		if (!next_started && lane_start(lane + 1) < 0)
			close_lanes_after(lane);
		next_started = true;
		answer(lane);
	}
	return NULL;
}

static int lane_start(struct lane *lane)
{
	size_t request_room = align_up(GOFER_REQUEST_MAX, PAGE_SIZE);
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

/* Their memory is a file, to which the user's limit on sizes applies. */
static size_t count_lanes(void)
{
	struct rlimit limit = { RLIM_INFINITY };

	getrlimit(RLIMIT_FSIZE, &limit);
	return min_t(size_t, max(limit.rlim_cur / sizeof(struct gofer_lane), 1UL), GOFER_LANES);
}

int gofer_lanes_serve(const struct gofer_lanes *ends)
{
	lane_count = count_lanes();

	size_t size = lane_count * sizeof(struct gofer_lane);
	scoped_close int memory = memfd_create("lanes", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	/* Sealed, since the sentry could otherwise cut it short under the gofer. */
	if (memory < 0 || ftruncate(memory, size) < 0 ||
	    fcntl(memory, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) < 0)
		return -errno;

	struct gofer_lane *shared = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, memory, 0);

	if (shared == MAP_FAILED)
		return -errno;
	for (size_t i = 0; i < lane_count; i++)
		lanes[i] = (struct lane){ &shared[i], ends->gofer[i], .cpu = -1 };

	int error = lane_start(&lanes[0]) ?: send_descriptor(lanes[0].socket, memory);

	/* A sentry that could not start has left its own reason on the control socket. */
	return error == -EPIPE ? 0 : error;
}
