/* A byte queue that grows as needed. A zeroed ring is empty and ready. Its owner bounds it. */
#pragma once

#include "base/compiler.h"

struct ring {
	size_t length; /* bytes queued */
	/* Private. */
	char *bytes;
	size_t capacity, start;
};

/* A contiguous part of a ring, valid until the ring next changes. */
struct ring_span {
	char *bytes;
	size_t length;
};

/* Frees the bytes, and leaves the ring empty and ready. */
void ring_release(struct ring *ring);

/* Makes room for `size` more bytes. False if there is no memory. */
bool ring_reserve(struct ring *ring, size_t size);
/* Queues all of the bytes or, if there is no memory, none. */
bool ring_append(struct ring *ring, const void *bytes, size_t size);

/* Copies up to `size` bytes, from `offset` bytes past the oldest on. Returns the count. */
size_t ring_peek(const struct ring *ring, size_t offset, void *to, size_t size);
/* Forgets the oldest `size` bytes, which must be there. */
void ring_consume(struct ring *ring, size_t size);
/* Forgets all but the oldest `length` bytes. */
void ring_truncate(struct ring *ring, size_t length);
/* Peeks and consumes. */
size_t ring_take(struct ring *ring, void *to, size_t size);

/* For copying in place. The queued bytes from `offset` on, as far as they are contiguous. */
struct ring_span ring_data(const struct ring *ring, size_t offset);
/* The reserved room after the newest byte, as far as it is contiguous. */
struct ring_span ring_room(const struct ring *ring);
/* Queues `size` bytes that were written to ring_room(). */
void ring_commit(struct ring *ring, size_t size);
