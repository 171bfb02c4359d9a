#include "sentry/fs/ring_io.h"

ssize_t ring_append_iov(struct ring *ring, struct guest_iov *from, size_t size)
{
	ssize_t done = 0;

	size = min(size, from->left);
	if (!ring_reserve(ring, size))
		return -ENOMEM;
	while ((size_t)done < size) {
		struct ring_span room = ring_room(ring);
		ssize_t wanted = min(room.length, size - done);
		ssize_t moved = guest_iov_read(from, room.bytes, wanted);

		if (moved < 0)
			return done ?: moved;
		ring_commit(ring, moved);
		done += moved;
		if (moved < wanted)
			break;
	}
	return done;
}

ssize_t ring_peek_iov(const struct ring *ring, size_t offset, struct guest_iov *to, size_t size)
{
	ssize_t done = 0;

	size = min(size, to->left);
	while ((size_t)done < size && offset + done < ring->length) {
		struct ring_span data = ring_data(ring, offset + done);
		ssize_t wanted = min(data.length, size - done);
		ssize_t moved = guest_iov_write(to, data.bytes, wanted);

		if (moved < 0)
			return done ?: moved;
		done += moved;
		if (moved < wanted)
			break;
	}
	return done;
}
