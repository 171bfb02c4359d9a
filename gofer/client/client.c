/*
 * A request takes a lane for itself until the reply has come. The gofer's thread for a lane moves
 * to the CPU that asked last, so a lane that was last used from this CPU is the one to take.
 */
#include "gofer/client/client.h"

#include <poll.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/counters.h"
#include "base/list.h"
#include "base/lock.h"
#include "gofer/lane.h"
#include "jail/jail.h"

/* A reply that takes this long may be from a gofer that has died. */
#define PATIENCE NS_PER_SECOND

_Static_assert(GOFER_LANES <= JAIL_GOFER_FD_COUNT, "every lane needs a descriptor number");

struct lane {
	int cpu;
	bool busy;
};

struct lane_waiter {
	struct list link;
	struct sleeper sleeper;
};

static struct gofer_lane *shared_lanes;
static struct lane lanes[GOFER_LANES];
static int lanes_used, lanes_served = GOFER_LANES;
static DEFINE_LIST(lane_waiters);

static gofer_handle *releases;
static size_t release_count, release_capacity;

void gofer_release(gofer_handle handle)
{
	if (handle == GOFER_NO_HANDLE)
		return;
	if (release_count == release_capacity) {
		size_t capacity = max_t(size_t, 2 * release_capacity, GOFER_RELEASES_MAX);
		gofer_handle *grown = reallocarray(releases, capacity, sizeof(*releases));

		/* The gofer then keeps the handle, which costs it memory and nothing else. */
		if (!grown)
			return;
		releases = grown;
		release_capacity = capacity;
	}
	releases[release_count++] = handle;
}

/* Returns -1 if all are busy. */
static int choose_lane(int cpu)
{
	int other = -1;

	for (int i = 0; i < min(lanes_used, lanes_served); i++) {
		if (lanes[i].busy)
			continue;
		if (lanes[i].cpu == cpu)
			return i;
		other = i;
	}
	return lanes_used < lanes_served ? lanes_used++ : other;
}

/* May block. */
static int take_lane(int cpu)
{
	for (;;) {
		int lane = choose_lane(cpu);
		struct lane_waiter waiter = { 0 };

		if (lane >= 0) {
			lanes[lane] = (struct lane){ cpu, .busy = true };
			return lane;
		}
		list_append(&lane_waiters, &waiter.link);
		sleeper_sleep(&waiter.sleeper, NO_DEADLINE);
		list_remove(&waiter.link);
	}
}

static void free_lane(int lane)
{
	lanes[lane].busy = false;
	list_for_each(struct lane_waiter, waiter, &lane_waiters, link)
		sleeper_wake(&waiter->sleeper);
}

static char *put(char *to, const void *bytes, size_t size)
{
	return size ? mempcpy(to, bytes, size) : to;
}

/* Returns the request's size. */
static size_t assemble(char *start, int cpu, const struct gofer_call *call)
{
	struct gofer_request_header header = {
		.op = call->op,
		.releases = min_t(size_t, release_count, GOFER_RELEASES_MAX),
		.cpu = cpu,
	};
	char *to = put(start, &header, sizeof(header));

	release_count -= header.releases;
	if (header.releases)
		to = put(to, releases + release_count, header.releases * sizeof(*releases));
	to = put(to, call->body, call->body_size);
	for (int i = 0; i < GOFER_CALL_PARTS; i++)
		to = put(to, call->data[i].iov_base, call->data[i].iov_len);
	return to - start;
}

/* Returns the descriptor or -errno. */
static int receive_descriptor(int socket)
{
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(int))];
	} control;
	struct msghdr message = { .msg_iov = &(struct iovec){ &(char){ 0 }, 1 },
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = sizeof(control) };
	int fd;

	if (TEMP_FAILURE_RETRY(recvmsg(socket, &message, 0)) <= 0)
		return -EIO;
	if (message.msg_controllen < CMSG_LEN(sizeof(int)))
		return -ENFILE;
	memcpy(&fd, CMSG_DATA(&control.header), sizeof(int));
	return fd;
}

struct gofer_lane *gofer_connect(void)
{
	scoped_close int memory = receive_descriptor(JAIL_GOFER_FD_FIRST);
	off_t size = memory < 0 ? -1 : lseek(memory, 0, SEEK_END);
	void *mapped = size < 0 ? MAP_FAILED
				: mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, memory, 0);

	shared_lanes = mapped == MAP_FAILED ? NULL : mapped;
	lanes_used = 0;
	lanes_served = shared_lanes ? min_t(int, size / sizeof(*shared_lanes), GOFER_LANES) : 0;
	return shared_lanes;
}

/* Runs without the lock. */
static long exchange(struct gofer_lane *shared, int socket, struct gofer_call *call)
{
	gofer_bell_ring(&shared->asked);
	while (!gofer_bell_await(&shared->answered, deadline_after(PATIENCE)))
		if (poll(&(struct pollfd){ socket }, 1, 0) > 0)
			return -EIO;
	if (shared->closed)
		return -EIO;
	call->reply_size = min_t(size_t, shared->size, call->reply_capacity);
	put(call->reply, shared->bytes, call->reply_size);
	if (call->fd && shared->has_descriptor) {
		int fd = receive_descriptor(socket);

		if (fd < 0)
			return fd;
		*call->fd = fd;
	}
	return shared->result;
}

/* May block. */
static long submit(struct gofer_call *call)
{
	for (;;) {
		int cpu = sched_getcpu(), lane = take_lane(cpu);
		struct gofer_lane *shared = &shared_lanes[lane];

		shared->size = assemble(shared->bytes, cpu, call);
		shared->wants_descriptor = call->fd;
		kernel_unlock();

		long result = exchange(shared, JAIL_GOFER_FD_FIRST + lane, call);

		kernel_lock();
		free_lane(lane);
		if (!shared->closed)
			return result;
		lanes_served = min(lanes_served, lane);
	}
}

long gofer_call(struct gofer_call *call)
{
	size_t size = 0;

	counters.gofer_requests++;
	call->reply_size = 0;
	if (call->fd)
		*call->fd = -1;
	for (int i = 0; i < GOFER_CALL_PARTS; i++)
		size += call->data[i].iov_len;
	if (size > GOFER_DATA_MAX || call->body_size > GOFER_BODY_MAX)
		return -EMSGSIZE;
	if (!shared_lanes && (!lanes_served || !gofer_connect()))
		return -EIO;
	return submit(call);
}

void gofer_flush_releases(void)
{
	while (release_count && gofer_call(&(struct gofer_call){ GOFER_NOTHING }) == 0)
		continue;
}
