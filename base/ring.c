#include "base/ring.h"

#include <stdlib.h>
#include <string.h>

#include "base/log.h"

#define RING_MIN_CAPACITY 256UL
/* An emptied ring keeps this much, so that a busy one does not allocate for every message. */
#define RING_KEPT_CAPACITY (256UL << 10)

/* The capacity is a power of two. */
static size_t ring_index(const struct ring *ring, size_t offset)
{
	return (ring->start + offset) & (ring->capacity - 1);
}

static struct ring_span ring_span(const struct ring *ring, size_t offset, size_t length)
{
	size_t index = ring_index(ring, offset);

	return (struct ring_span){ ring->bytes + index, min(length, ring->capacity - index) };
}

struct ring_span ring_data(const struct ring *ring, size_t offset)
{
	if (offset >= ring->length)
		return (struct ring_span){ 0 };
	return ring_span(ring, offset, ring->length - offset);
}

struct ring_span ring_room(const struct ring *ring)
{
	if (ring->length == ring->capacity)
		return (struct ring_span){ 0 };
	return ring_span(ring, ring->length, ring->capacity - ring->length);
}

void ring_commit(struct ring *ring, size_t size)
{
	ensure(size <= ring->capacity - ring->length);
	ring->length += size;
}

void ring_release(struct ring *ring)
{
	free(ring->bytes);
	*ring = (struct ring){ 0 };
}

bool ring_reserve(struct ring *ring, size_t size)
{
	size_t capacity = max(ring->capacity, RING_MIN_CAPACITY), needed;
	char *bytes;

	if (add_overflows(ring->length, size, &needed) || needed > SIZE_MAX / 2)
		return false;
	if (needed <= ring->capacity)
		return true;
	while (capacity < needed)
		capacity *= 2;
	bytes = malloc(capacity);
	if (!bytes)
		return false;
	ring_peek(ring, 0, bytes, ring->length);
	free(ring->bytes);
	*ring = (struct ring){ .length = ring->length, .bytes = bytes, .capacity = capacity };
	return true;
}

bool ring_append(struct ring *ring, const void *bytes, size_t size)
{
	if (!ring_reserve(ring, size))
		return false;
	for (size_t done = 0; done < size;) {
		struct ring_span room = ring_span(ring, ring->length, size - done);

		memcpy(room.bytes, (const char *)bytes + done, room.length);
		ring->length += room.length;
		done += room.length;
	}
	return true;
}

size_t ring_peek(const struct ring *ring, size_t offset, void *to, size_t size)
{
	size = offset < ring->length ? min(size, ring->length - offset) : 0;
	for (size_t done = 0; done < size;) {
		struct ring_span data = ring_span(ring, offset + done, size - done);

		memcpy((char *)to + done, data.bytes, data.length);
		done += data.length;
	}
	return size;
}

void ring_consume(struct ring *ring, size_t size)
{
	ensure(size <= ring->length);
	ring->length -= size;
	/* Starting over keeps the next message in one piece, which makes it one copy. */
	ring->start = ring->length ? ring_index(ring, size) : 0;
	if (!ring->length && ring->capacity > RING_KEPT_CAPACITY)
		ring_release(ring);
}

void ring_truncate(struct ring *ring, size_t length)
{
	ring->length = min(ring->length, length);
}

size_t ring_take(struct ring *ring, void *to, size_t size)
{
	size = ring_peek(ring, 0, to, size);
	ring_consume(ring, size);
	return size;
}
