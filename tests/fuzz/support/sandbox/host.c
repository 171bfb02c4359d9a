#include "tests/fuzz/support/sandbox/host.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "base/lock.h"
#include "base/log.h"
#include "gofer/client/client.h"
#include "tests/fuzz/support/fuzz.h"
#include "tests/fuzz/support/simulation/scheduler.h"

/* Memory files do not count as resident, so libFuzzer's limit would not see them grow. */
#define STORAGE_MAX (8L << 20)

static off_t storage_left;
static uint8_t next_random;

void host_reset(void)
{
	storage_left = STORAGE_MAX;
	next_random = 0;
}

static bool has_room(off_t size)
{
	errno = ENOSPC;
	if (size > storage_left)
		return false;
	storage_left -= max(size, (off_t)PAGE_SIZE);
	return true;
}

WRAPPER(ssize_t, pwrite, int fd, const void *bytes, size_t size, off_t offset)
{
	return has_room(size) ? __real_pwrite(fd, bytes, size, offset) : -1;
}

WRAPPER(int, fallocate, int fd, int mode, off_t offset, off_t length)
{
	return mode & FALLOC_FL_PUNCH_HOLE || has_room(length)
		       ? __real_fallocate(fd, mode, offset, length)
		       : -1;
}

WRAPPER(ssize_t, getrandom, void *bytes, size_t size, unsigned flags)
{
	memset(bytes, ++next_random, size);
	return size;
}

WRAPPER(long, gofer_call, struct gofer_call *call)
{
	static const char text[] = "processor\t: 0\n\n";

	kernel_unlock();
	kernel_lock();
	call->reply_size = 0;
	if (call->fd)
		*call->fd = -1;
	switch (call->op) {
	case GOFER_HOST_TEXT:
		call->reply_size = strlen(text);
		memcpy(call->reply, text, call->reply_size);
		return 0;
	case GOFER_STUB_FACTS:
	case GOFER_STUB_PAGES:
		call->reply_size = call->reply_capacity;
		memset(call->reply, ++next_random, call->reply_size);
		return 0;
	case GOFER_POOL_FILE:
		ensure(call->fd);
		*call->fd = memfd_create("pool", MFD_CLOEXEC);
		return min(host_result(*call->fd), 0);
	default:
		return -EIO;
	}
}
