/*
 * Keeping a tmpfs within its size.
 *
 * The sentry counts what calls write, but only the host sees a mapping fill a page. So a tmpfs with
 * a size takes its host files from a pool, a host tmpfs of the same size that the gofer holds, and
 * a store that finds the pool full raises SIGBUS as on Linux.
 *
 * The pool knows nothing of the files in the sentry's heap. Once mappings could reach the limit, a
 * ballast file takes up their share of it. That costs their memory twice, so it is put off until
 * then.
 */
#include <sys/statfs.h>

#include "gofer/client/client.h"
#include "sentry/fs/tmpfs/node.h"

void tmpfs_use_pool(struct filesystem *fs, size_t mount)
{
	struct tmpfs *tmpfs = tmpfs_from(fs);

	tmpfs->pool = (struct tmpfs_pool){ .offered = true, .mount = mount };
}

/* May block. Or -errno. */
static int take_from_pool(const struct tmpfs_pool *pool)
{
	struct gofer_pool request = { pool->mount };
	int fd;
	int error = gofer_call(
		&(struct gofer_call){ GOFER_POOL_FILE, GOFER_BODY(&request), .fd = &fd });

	return error ?: fd;
}

/* May block. Finds out whether there is a pool. */
static int open_pool(struct tmpfs_pool *pool)
{
	if (!pool->offered || pool->ballast)
		return 0;

	scoped_close int fd = take_from_pool(pool);

	if (fd == -ENOENT)
		pool->offered = false;
	else if (fd >= 0 && !pool->ballast)
		pool->ballast = host_fd_adopt(take_fd(&fd));
	return pool->offered && !pool->ballast ? -ENOSPC : 0;
}

int tmpfs_new_host_file(struct tmpfs *tmpfs)
{
	struct tmpfs_pool *pool = &tmpfs->pool;

	if (open_pool(pool))
		return -ENOSPC;

	int fd = pool->ballast ? take_from_pool(pool) : memfd_create("tmpfs", MFD_CLOEXEC);

	return fd < 0 ? -ENOSPC : fd;
}

/* If the host does not say, the sentry's own count is left to decide. */
static uint64_t free_in_pool(const struct tmpfs_pool *pool)
{
	struct statfs status;

	return fstatfs(pool->ballast->number, &status) || !status.f_blocks ? UINT64_MAX
									   : status.f_bavail;
}

uint64_t tmpfs_pages_left(const struct tmpfs *tmpfs)
{
	/* A mapping can free pages as well as fill them, so then only the pool knows. */
	uint64_t free = tmpfs->pool.ballast && tmpfs->mapped_pages ? free_in_pool(&tmpfs->pool)
								   : UINT64_MAX;
	uint64_t owed = tmpfs->heap_pages - min(tmpfs->heap_pages, tmpfs->pool.ballast_pages);

	if (free == UINT64_MAX)
		return quota_left(&tmpfs->pages);
	return min(tmpfs->pages.limit, free - min(free, owed));
}

static void grow_ballast(struct tmpfs_pool *pool, uint64_t pages)
{
	uint64_t more = min(pages - pool->ballast_pages, free_in_pool(pool));

	if (more &&
	    !fallocate(pool->ballast->number, 0, pool->ballast_pages * PAGE_SIZE, more * PAGE_SIZE))
		pool->ballast_pages += more;
}

void tmpfs_balance(struct tmpfs *tmpfs)
{
	struct tmpfs_pool *pool = &tmpfs->pool;

	if (!pool->ballast || pool->ballast_pages == tmpfs->heap_pages)
		return;
	if (pool->ballast_pages > tmpfs->heap_pages) {
		if (!ftruncate(pool->ballast->number, tmpfs->heap_pages * PAGE_SIZE))
			pool->ballast_pages = tmpfs->heap_pages;
	} else if (tmpfs->mapped_pages > quota_left(&tmpfs->pages)) {
		grow_ballast(pool, tmpfs->heap_pages);
	}
}
