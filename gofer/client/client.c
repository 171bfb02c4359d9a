/*
 * A request takes a lane for itself until the reply has come. The gofer's thread for a lane moves
 * to the CPU that asked last, so a lane that was last used from this CPU is the one to take.
 */
#include "gofer/client/client.h"

#include <sched.h>
#include <string.h>
#include <sys/socket.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/counters.h"
#include "base/list.h"
#include "base/lock.h"
#include "jail/jail.h"

/* Most requests are put together on the stack. */
#define SMALL_REQUEST_SIZE 768

_Static_assert(GOFER_LANES <= JAIL_GOFER_FD_COUNT, "every lane needs a descriptor number");

struct lane {
	int cpu;
	bool busy;
};

struct lane_waiter {
	struct list link;
	struct sleeper sleeper;
};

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

static void assemble(char *to, const struct gofer_request_header *header,
		     const struct gofer_call *call)
{
	to = put(to, header, sizeof(*header));
	release_count -= header->releases;
	if (header->releases)
		to = put(to, releases + release_count, header->releases * sizeof(*releases));
	to = put(to, call->body, call->body_size);
	for (int i = 0; i < GOFER_CALL_PARTS; i++)
		to = put(to, call->data[i].iov_base, call->data[i].iov_len);
}

/* Runs without the lock. Returns false if the lane is closed. */
static bool exchange(int socket, const struct iovec *request, struct gofer_call *call, long *result)
{
	struct gofer_reply_header header;
	struct iovec parts[] = { { &header, sizeof(header) },
				 { call->reply, call->reply_capacity } };
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(int))];
	} control;
	struct msghdr message = { .msg_iov = parts,
				  .msg_iovlen = ARRAY_SIZE(parts),
				  .msg_control = &control,
				  .msg_controllen = sizeof(control) };
	scoped_close int fd = -1;

	if (TEMP_FAILURE_RETRY(send(socket, request->iov_base, request->iov_len, MSG_NOSIGNAL)) <
	    0) {
		*result = -ENOMEM;
		return errno == ENOMEM || errno == ENOBUFS;
	}

	ssize_t size = TEMP_FAILURE_RETRY(recvmsg(socket, &message, 0));

	if (size < (ssize_t)sizeof(header))
		return false;
	if (message.msg_controllen >= CMSG_LEN(sizeof(int)))
		memcpy(&fd, CMSG_DATA(&control.header), sizeof(int));
	call->reply_size = size - sizeof(header);
	*result = message.msg_flags & MSG_CTRUNC ? -ENFILE : header.result;
	if (call->fd && *result >= 0)
		*call->fd = take_fd(&fd);
	return true;
}

/* May block. A lane that the gofer could not start is closed, like every one after it. */
static long submit(const struct iovec *request, int cpu, struct gofer_call *call)
{
	for (;;) {
		int lane = take_lane(cpu);
		long result;

		kernel_unlock();

		bool answered = exchange(JAIL_GOFER_FD_FIRST + lane, request, call, &result);

		kernel_lock();
		free_lane(lane);
		if (answered)
			return result;
		if (lane == 0)
			return -EIO;
		lanes_served = min(lanes_served, lane);
	}
}

long gofer_call(struct gofer_call *call)
{
	struct gofer_request_header header = {
		.op = call->op,
		.releases = min_t(size_t, release_count, GOFER_RELEASES_MAX),
		.cpu = sched_getcpu(),
	};
	size_t size = 0;

	counters.gofer_requests++;
	call->reply_size = 0;
	if (call->fd)
		*call->fd = -1;
	for (int i = 0; i < GOFER_CALL_PARTS; i++)
		size += call->data[i].iov_len;
	if (size > GOFER_DATA_MAX)
		return -EMSGSIZE;
	size += sizeof(header) + header.releases * sizeof(*releases) + call->body_size;

	char small[SMALL_REQUEST_SIZE];
	scoped_free char *large = size > sizeof(small) ? malloc(size) : NULL;
	struct iovec request = { size > sizeof(small) ? large : small, size };

	if (!request.iov_base)
		return -ENOMEM;
	assemble(request.iov_base, &header, call);
	return submit(&request, header.cpu, call);
}

void gofer_flush_releases(void)
{
	while (release_count && gofer_call(&(struct gofer_call){ GOFER_NOTHING }) == 0)
		continue;
}
