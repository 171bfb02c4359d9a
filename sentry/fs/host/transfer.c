#include "sentry/fs/host/transfer.h"

#include <sys/syscall.h>

#include "base/lock.h"

ssize_t host_transfer_in_once(int fd, struct guest_iov *to, size_t size, off_t offset)
{
	void *buffer = bounce_buffer();
	ssize_t got;

	size = min(size, to->left);
	if (offset == AT_POSITION) {
		size = guest_iov_writable(to, size);
		got = size ? unlocked_host_call(read(fd, buffer, size)) : -EFAULT;
	} else {
		got = unlocked_host_call(pread(fd, buffer, size, offset));
	}
	return got <= 0 ? got : guest_iov_write(to, buffer, got);
}

ssize_t host_transfer_in(int fd, struct guest_iov *to, off_t offset)
{
	ssize_t total = 0;

	while (to->left) {
		size_t size = min(to->left, BOUNCE_SIZE);
		ssize_t moved = host_transfer_in_once(
			fd, to, size, offset == AT_POSITION ? offset : offset + total);

		if (moved < 0)
			return total ?: moved;
		total += moved;
		if ((size_t)moved < size)
			break;
	}
	return total;
}

static ssize_t write_part(int fd, void *bytes, size_t size, off_t offset, int flags)
{
	if (!flags && offset != AT_POSITION)
		return pwrite(fd, bytes, size, offset);
	/* The C library's wrapper may fall back on calls that the sentry is not allowed. */
	return syscall(SYS_pwritev2, fd, &(struct iovec){ bytes, size }, 1, offset, 0, flags);
}

ssize_t host_transfer_out_once(int fd, struct guest_iov *from, size_t size, off_t offset, int flags)
{
	void *buffer = bounce_buffer();
	ssize_t taken = guest_iov_read(from, buffer, min(size, from->left));

	if (taken < 0)
		return taken;

	ssize_t written = unlocked_host_call(write_part(fd, buffer, taken, offset, flags));

	guest_iov_revert(from, taken - max(written, 0L));
	return written;
}

ssize_t host_transfer_out(int fd, struct guest_iov *from, off_t offset, int flags)
{
	ssize_t total = 0;

	while (from->left) {
		size_t size = min(from->left, BOUNCE_SIZE);
		ssize_t moved = host_transfer_out_once(
			fd, from, size, offset == AT_POSITION ? offset : offset + total, flags);

		if (moved < 0)
			return total ?: moved;
		total += moved;
		if ((size_t)moved < size)
			break;
	}
	return total;
}
