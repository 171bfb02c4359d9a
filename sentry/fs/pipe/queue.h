/*
 * What a pipe holds. Linux keeps a pipe's bytes in pages, and programs can tell: the pages decide
 * when a pipe is full, which writes are atomic and where packets end. Here the bytes lie end to
 * end, so that a read or write is one copy, and a second queue only counts the pages that Linux
 * would have used.
 */
#pragma once

#include "sentry/fs/ring_io.h"

/* A zeroed queue is empty, and full until it is given a capacity. */
struct pipe_queue {
	struct ring bytes;
	struct ring pages;
	size_t capacity; /* in pages */
};

enum pipe_write_kind {
	PIPE_WRITE_STREAM,  /* may share a page with the write before it */
	PIPE_WRITE_PACKETS, /* each page is read by itself, whole or not at all */
	PIPE_WRITE_SPLICED, /* shares no page */
};

void pipe_queue_release(struct pipe_queue *queue);

size_t pipe_queue_pages(const struct pipe_queue *queue);
/* The bytes that fit in pages not yet used. */
size_t pipe_queue_room(const struct pipe_queue *queue);

/*
 * Adds the odd bytes of a write, those short of a whole page, to the last page if they all fit
 * there. Returns the count, which may be 0, or -errno.
 */
ssize_t pipe_queue_top_up(struct pipe_queue *queue, struct guest_iov *from);
/* Adds `size` bytes in new pages, whatever the capacity. Returns the count or -errno. */
ssize_t pipe_queue_add(struct pipe_queue *queue, struct guest_iov *from, size_t size,
		       enum pipe_write_kind kind);
/*
 * Copies up to `size` bytes, page for page while `to` has room. Returns the count or -ENOMEM. If
 * the caller `moves` them, a whole page can still be added to.
 */
ssize_t pipe_queue_copy(struct pipe_queue *to, const struct pipe_queue *from, size_t size,
			bool moves);

/* Moves bytes out, no further than the end of a packet. Returns the count or -EFAULT. */
ssize_t pipe_queue_read(struct pipe_queue *queue, struct guest_iov *to);
/* Forgets the oldest `size` bytes, which must be there. */
void pipe_queue_consume(struct pipe_queue *queue, size_t size);
