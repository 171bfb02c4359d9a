/* The host tmpfs behind each of the sentry's that has a size. Fixed once the server has started. */
#include <fcntl.h>

#include "base/cleanup.h"
#include "gofer/server/operations.h"

static struct pool {
	uint64_t mount;
	int fd;
} * pools;
static size_t pool_count;

int gofer_pool_add(int fd, uint64_t mount)
{
	struct pool *grown = reallocarray(pools, pool_count + 1, sizeof(*pools));

	if (!grown) {
		close(fd);
		return -ENOMEM;
	}
	pools = grown;
	pools[pool_count++] = (struct pool){ mount, fd };
	return 0;
}

/* No rule applies: like a memfd, the file never has a name, and O_EXCL keeps it so. */
static long serve_pool_file(struct gofer_exchange *exchange)
{
	const struct gofer_pool *request = exchange->body;

	for (size_t i = 0; i < pool_count; i++) {
		if (pools[i].mount != request->mount)
			continue;
		exchange->reply_fd =
			openat(pools[i].fd, ".", O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
		return exchange->reply_fd < 0 ? -errno : 0;
	}
	return -ENOENT;
}

const struct gofer_operation gofer_pool_operations[] = {
	{ GOFER_POOL_FILE, sizeof(struct gofer_pool), serve_pool_file },
	{ 0 },
};
