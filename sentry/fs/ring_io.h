/* Moves bytes between a ring and the buffers of a read or write. Neither drops the kernel lock. */
#pragma once

#include "base/ring.h"
#include "sentry/mm/usercopy.h"

/* Queues up to `size` bytes. Returns the count, or -EFAULT or -ENOMEM if none could move. */
ssize_t ring_append_iov(struct ring *ring, struct guest_iov *from, size_t size);

/* Copies up to `size` bytes from `offset` on, and consumes none. Returns the count or -EFAULT. */
ssize_t ring_peek_iov(const struct ring *ring, size_t offset, struct guest_iov *to, size_t size);
