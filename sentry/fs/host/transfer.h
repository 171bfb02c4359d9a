/* Moving bytes between a host descriptor and the buffers of a call. */
#pragma once

#include "sentry/fs/file.h"

/*
 * May block. `offset` may be AT_POSITION for the host's own, and `flags` are RWF_*. All return the
 * bytes moved, or -errno if there were none.
 */
ssize_t host_transfer_in(int fd, struct guest_iov *to, off_t offset);
ssize_t host_transfer_out(int fd, struct guest_iov *from, off_t offset, int flags);

/* The same with one host call, for at most `size` bytes, which is at most BOUNCE_SIZE. */
ssize_t host_transfer_in_once(int fd, struct guest_iov *to, size_t size, off_t offset);
ssize_t host_transfer_out_once(int fd, struct guest_iov *from, size_t size, off_t offset,
			       int flags);
