#include "tests/fuzz/gofer/lane.h"

#include <assert.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "gofer/lane.h"
#include "warden/event_message.h"

enum {
	LIE_SIZE = 0x1f, /* an index of false_sizes, or else the true one */
	LIE_WANTS_NO_DESCRIPTOR = 0x20,
	LIE_CHANGES_ITS_MIND = 0x40, /* about the descriptor, while the gofer works */
};

static const uint32_t false_sizes[] = {
	0,
	sizeof(struct gofer_request_header) - 1,
	sizeof(struct gofer_request_header),
	GOFER_REQUEST_MAX,
	GOFER_REQUEST_MAX + 1,
	sizeof(struct gofer_lane),
	UINT32_MAX,
};

static struct gofer_lane *shared;
static int lane_socket;

/* The request that is in the lane. */
static struct {
	const struct text *message;
	uint32_t size;
	uint8_t lie;
	bool dispatched;
	unsigned op;
} current;

long __real_gofer_dispatch(struct gofer_exchange *exchange);
typeof(__real_gofer_dispatch) __wrap_gofer_dispatch;

/* Stands for a sentry that races: by now, nothing in the lane may matter to the request. */
long __wrap_gofer_dispatch(struct gofer_exchange *exchange)
{
	if (!current.message)
		return __real_gofer_dispatch(exchange);

	size_t length = min_t(size_t, current.message->length, current.size);

	memset(shared->bytes, '/', length);
	shared->size = UINT32_MAX;
	shared->wants_descriptor ^= !!(current.lie & LIE_CHANGES_ITS_MIND);
	assert(exchange->data_size == current.size &&
	       !memcmp(exchange->data, current.message->bytes, length));
	assert((uintptr_t)exchange->reply - (uintptr_t)shared >= sizeof(*shared));

	long result = __real_gofer_dispatch(exchange);

	current.dispatched = true;
	current.op = exchange->op;
	return result;
}

static int take_descriptor(void)
{
	int fd = -1;

	event_receive_packet(lane_socket, &(char){ 0 }, 1, &fd);
	return fd;
}

void lane_connect(const struct gofer_lanes *ends)
{
	lane_socket = ends->sentry[0];
	ensure(!fcntl(lane_socket, F_SETFL, O_NONBLOCK));

	scoped_close int memory = take_descriptor();

	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED, memory, 0);
	ensure(shared != MAP_FAILED);
	assert(ftruncate(memory, 0) < 0);
}

long lane_exchange(const struct text *message, uint8_t lie, struct gofer_exchange *exchange)
{
	size_t choice = (lie & LIE_SIZE) - 1UL;
	size_t length = min_t(size_t, message->length, GOFER_REQUEST_MAX);
	uint32_t size = choice < ARRAY_SIZE(false_sizes) ? false_sizes[choice] : length;

	current = (typeof(current)){ message, size, lie };
	/* What an earlier input left there would keep a failure from being replayed. */
	if (size <= GOFER_REQUEST_MAX)
		memset(shared->bytes, 0, size);
	memcpy(shared->bytes, message->bytes, length);
	shared->size = size;
	shared->wants_descriptor = !(lie & LIE_WANTS_NO_DESCRIPTOR);
	gofer_bell_ring(&shared->asked);
	gofer_bell_await(&shared->answered, NO_DEADLINE);
	current.message = NULL;

	assert(current.dispatched ==
	       (size >= sizeof(struct gofer_request_header) && size <= GOFER_REQUEST_MAX));
	assert(shared->size <= (shared->result < 0 ? 0 : GOFER_DATA_MAX));
	memcpy(exchange->reply, shared->bytes, shared->size);
	exchange->op = current.op;
	exchange->reply_size = shared->size;
	exchange->reply_fd = take_descriptor();
	assert(shared->has_descriptor == (exchange->reply_fd >= 0));
	assert(!shared->has_descriptor || (shared->wants_descriptor && shared->result >= 0));
	return shared->result;
}
