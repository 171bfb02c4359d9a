#include "sentry/fs/pipe/queue.h"

struct pipe_page {
	uint16_t length;    /* bytes not yet read */
	uint16_t room : 15; /* bytes that a later write may add */
	uint16_t packet : 1;
};

_Static_assert(sizeof(struct pipe_page) == 4, "a page must not straddle the end of its ring");

static struct pipe_page *page_at(const struct pipe_queue *queue, size_t index)
{
	return (struct pipe_page *)ring_data(&queue->pages, index * sizeof(struct pipe_page)).bytes;
}

static bool reserve_pages(struct pipe_queue *queue, size_t count)
{
	return ring_reserve(&queue->pages, count * sizeof(struct pipe_page));
}

void pipe_queue_release(struct pipe_queue *queue)
{
	ring_release(&queue->bytes);
	ring_release(&queue->pages);
}

size_t pipe_queue_pages(const struct pipe_queue *queue)
{
	return queue->pages.length / sizeof(struct pipe_page);
}

size_t pipe_queue_room(const struct pipe_queue *queue)
{
	size_t used = pipe_queue_pages(queue);

	return used < queue->capacity ? (queue->capacity - used) * PAGE_SIZE : 0;
}

/* As in Linux, a page in which the copy faults is not kept. */
static ssize_t append_bytes(struct pipe_queue *queue, struct guest_iov *from, size_t size)
{
	ssize_t moved = ring_append_iov(&queue->bytes, from, size);

	if (moved < 0 || (size_t)moved == size)
		return moved;

	size_t torn = moved % PAGE_SIZE;

	ring_truncate(&queue->bytes, queue->bytes.length - torn);
	guest_iov_revert(from, torn);
	return (moved - (ssize_t)torn) ?: -EFAULT;
}

ssize_t pipe_queue_top_up(struct pipe_queue *queue, struct guest_iov *from)
{
	size_t size = from->left % PAGE_SIZE, used = pipe_queue_pages(queue);
	struct pipe_page *last = used ? page_at(queue, used - 1) : NULL;

	if (!size || !last || size > last->room)
		return 0;

	ssize_t moved = append_bytes(queue, from, size);

	if (moved > 0) {
		last->length += moved;
		last->room -= moved;
	}
	return moved;
}

ssize_t pipe_queue_add(struct pipe_queue *queue, struct guest_iov *from, size_t size,
		       enum pipe_write_kind kind)
{
	if (!reserve_pages(queue, size / PAGE_SIZE + 1))
		return -ENOMEM;

	ssize_t moved = append_bytes(queue, from, size);

	for (ssize_t done = 0; done < moved; done += PAGE_SIZE) {
		struct pipe_page page = { .length = min_t(size_t, moved - done, PAGE_SIZE),
					  .packet = kind == PIPE_WRITE_PACKETS };

		if (kind == PIPE_WRITE_STREAM)
			page.room = PAGE_SIZE - page.length;
		ring_append(&queue->pages, &page, sizeof(page));
	}
	return moved;
}

ssize_t pipe_queue_copy(struct pipe_queue *to, const struct pipe_queue *from, size_t size,
			bool moves)
{
	size_t pages = min(pipe_queue_pages(from), pipe_queue_room(to) / PAGE_SIZE), total = 0;

	size = min(size, min(from->bytes.length, pages * PAGE_SIZE));
	if (!reserve_pages(to, pages) || !ring_reserve(&to->bytes, size))
		return -ENOMEM;
	for (size_t index = 0; index < pages && total < size; index++) {
		const struct pipe_page *source = page_at(from, index);
		struct pipe_page page = { .length = min_t(size_t, source->length, size - total),
					  .packet = source->packet };

		if (moves && page.length == source->length)
			page.room = source->room;
		ring_append(&to->pages, &page, sizeof(page));
		total += page.length;
	}
	for (size_t done = 0; done < total;) {
		struct ring_span data = ring_data(&from->bytes, done);
		size_t length = min(data.length, total - done);

		ring_append(&to->bytes, data.bytes, length);
		done += length;
	}
	return total;
}

void pipe_queue_consume(struct pipe_queue *queue, size_t size)
{
	ring_consume(&queue->bytes, size);
	while (size) {
		struct pipe_page *page = page_at(queue, 0);
		size_t length = min_t(size_t, page->length, size);

		page->length -= length;
		size -= length;
		if (!page->length)
			ring_consume(&queue->pages, sizeof(*page));
	}
}

/* Where the first packet that a read of `size` bytes would touch ends, or 0 if it touches none. */
static size_t packet_end(const struct pipe_queue *queue, size_t size)
{
	size_t end = 0;

	for (size_t index = 0; index < pipe_queue_pages(queue) && end < size; index++) {
		const struct pipe_page *page = page_at(queue, index);

		end += page->length;
		if (page->packet)
			return end;
	}
	return 0;
}

ssize_t pipe_queue_read(struct pipe_queue *queue, struct guest_iov *to)
{
	size_t end = packet_end(queue, to->left);
	ssize_t wanted = min(to->left, end ?: queue->bytes.length);
	ssize_t moved = ring_peek_iov(&queue->bytes, 0, to, wanted);

	if (moved > 0)
		pipe_queue_consume(queue, end && moved == wanted ? end : (size_t)moved);
	return moved;
}
