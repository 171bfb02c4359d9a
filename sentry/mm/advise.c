/* madvise() and msync(): calls that visit each mapping in a range, and step over its holes. */
#include <fcntl.h>

#include "sentry/fs/file.h"
#include "sentry/mm/change.h"

#ifndef MADV_DONTNEED_LOCKED
#define MADV_DONTNEED_LOCKED 24
#endif

enum advice_trait {
	KNOWN = 1 << 0,
	NOT_IF_LOCKED = 1 << 1,
	ONLY_ANONYMOUS = 1 << 2,
	DISCARDS = 1 << 3,
	HOST_MAY_REFUSE = 1 << 4,
	STOPS_AT_HOLE = 1 << 5,
};

/* Advice with neither a `host` advice nor flags is a hint that Linux too is free to ignore. */
static const struct advice {
	unsigned traits;
	int host;
	unsigned set, clear; /* VMA_* */
} advices[] = {
	[MADV_NORMAL] = { KNOWN },
	[MADV_RANDOM] = { KNOWN },
	[MADV_SEQUENTIAL] = { KNOWN },
	[MADV_WILLNEED] = { KNOWN },
	[MADV_DONTNEED] = { KNOWN | NOT_IF_LOCKED | DISCARDS, MADV_DONTNEED },
	[MADV_DONTNEED_LOCKED] = { KNOWN | DISCARDS, MADV_DONTNEED },
	[MADV_FREE] = { KNOWN | NOT_IF_LOCKED | ONLY_ANONYMOUS | DISCARDS, MADV_FREE },
	[MADV_REMOVE] = { KNOWN | NOT_IF_LOCKED | DISCARDS | HOST_MAY_REFUSE, MADV_REMOVE },
	[MADV_DONTFORK] = { KNOWN | DISCARDS, MADV_DONTFORK, .set = VMA_DONT_FORK },
	[MADV_DOFORK] = { KNOWN, MADV_DOFORK, .clear = VMA_DONT_FORK },
	[MADV_WIPEONFORK] = { KNOWN | ONLY_ANONYMOUS | DISCARDS, MADV_WIPEONFORK,
			      .set = VMA_WIPE_ON_FORK },
	[MADV_KEEPONFORK] = { KNOWN, MADV_KEEPONFORK, .clear = VMA_WIPE_ON_FORK },
	[MADV_HUGEPAGE] = { KNOWN | HOST_MAY_REFUSE, MADV_HUGEPAGE },
	[MADV_NOHUGEPAGE] = { KNOWN | HOST_MAY_REFUSE, MADV_NOHUGEPAGE },
	[MADV_DONTDUMP] = { KNOWN, .set = VMA_DONT_DUMP },
	[MADV_DODUMP] = { KNOWN, .clear = VMA_DONT_DUMP },
	[MADV_COLD] = { KNOWN | NOT_IF_LOCKED },
	[MADV_PAGEOUT] = { KNOWN | NOT_IF_LOCKED },
	[MADV_POPULATE_READ] = { KNOWN | HOST_MAY_REFUSE | STOPS_AT_HOLE, MADV_POPULATE_READ },
	[MADV_POPULATE_WRITE] = { KNOWN | HOST_MAY_REFUSE | STOPS_AT_HOLE, MADV_POPULATE_WRITE },
};

/* May block. It may split and merge mappings. */
typedef int visitor(struct task *task, const struct vma *vma, guest_addr start, guest_addr end,
		    int argument);

static long visit_range(struct task *task, guest_addr start, guest_addr end, visitor *visit,
			int argument)
{
	long result = mm_is_mapped(task->mm, start, end) ? 0 : -ENOMEM;
	const struct vma *vma;

	while (start < end && (vma = mm_find_from(task->mm, start)) && vma->start < end) {
		guest_addr stop = min(vma->end, end);
		int error = visit(task, vma, max(vma->start, start), stop, argument);

		if (error)
			return error;
		start = stop;
	}
	return result;
}

static int check_advice(const struct vma *vma, const struct advice *advice)
{
	if (advice->traits & DISCARDS && vma->flags & VMA_SEALED && !(vma->prot & PROT_WRITE) &&
	    !(vma->flags & VMA_SHARED))
		return -EPERM;
	if (advice->traits & NOT_IF_LOCKED && vma->flags & VMA_LOCKED)
		return -EINVAL;
	if (advice->traits & ONLY_ANONYMOUS && !vma_is_anonymous(vma))
		return -EINVAL;
	if (advice->host != MADV_REMOVE)
		return 0;
	if (vma_is_anonymous(vma))
		return -EINVAL;
	if (!vma_may_write_backing(vma))
		return -EACCES;
	return vma->file && vma->file->inode->seals & F_SEAL_FUTURE_WRITE ? -EPERM : 0;
}

/* May block. Discarding the pages would bring the copy's patches back, so map the file itself. */
static int map_original(struct task *task, const struct vma *vma, guest_addr start, guest_addr end)
{
	struct host_fd *fd = vma->file->ops->map(task, vma->file, false);

	if (is_err_or_null(fd))
		return -EAGAIN;

	const struct platform_change changes[] = {
		{ PLATFORM_MAP, start, end - start, vma->prot,
		  MAP_PRIVATE | (vma->flags & VMA_NORESERVE ? MAP_NORESERVE : 0), fd,
		  vma->offset + (start - vma->start) },
		{ PLATFORM_ADVISE, start, end - start, .flags = MADV_DONTFORK },
	};

	mm_forget_patches(task, start, end, PATCH_UNMAPPED);

	int error = platform_change_mappings(task->thread, changes,
					     vma->flags & VMA_DONT_FORK ? 2 : 1, NULL);

	host_fd_put(fd);
	return error;
}

static int advise_one(struct task *task, const struct vma *vma, guest_addr start, guest_addr end,
		      int number)
{
	const struct advice *advice = &advices[number];
	bool marks = advice->set || advice->clear;
	struct platform_change change = {
		.kind = PLATFORM_ADVISE,
		.start = start,
		.length = end - start,
		.flags = advice->host,
		.certain = !(advice->traits & HOST_MAY_REFUSE) && mm_host_will_agree(task->mm, 0),
	};
	int error = check_advice(vma, advice);

	if (error)
		return error;
	if (advice->host == MADV_DONTNEED && vma->flags & VMA_HIDES_PATCHES)
		return map_original(task, vma, start, end);
	if (marks && table_isolate(task->mm, start, end))
		return -EAGAIN;
	if (advice->traits & DISCARDS)
		mm_forget_patches(task, start, end,
				  advice->host == MADV_DONTNEED ? PATCH_DISCARDED : PATCH_RESTORED);
	error = advice->host ? mm_order(task, &change) : 0;
	if (!error && marks)
		error = table_change_flags(task->mm, start, end, advice->clear, advice->set);
	return error;
}

static long advise_range(struct task *task, guest_addr start, guest_addr end, int advice)
{
	guest_addr stop = end;

	if (advices[advice].traits & STOPS_AT_HOLE)
		stop = start + mm_accessible(task->mm, start, end - start, PROT_NONE);
	return visit_range(task, start, stop, advise_one, advice) ?: stop < end ? -ENOMEM : 0;
}

long mm_advise(struct task *task, guest_addr start, size_t length, int advice)
{
	guest_addr end;

	if ((unsigned)advice >= ARRAY_SIZE(advices) || !(advices[advice].traits & KNOWN)) {
		log_unsupported("madvise advice %d", advice);
		return -EINVAL;
	}
	if (!is_page_aligned(start) || !page_range_end(start, length, &end))
		return -EINVAL;
	return with_mm_locked(task, advise_range(task, start, end, advice));
}

static int sync_one(struct task *task, const struct vma *vma, guest_addr start, guest_addr end,
		    int flags)
{
	struct platform_change change = {
		.kind = PLATFORM_SYNC,
		.start = start,
		.length = end - start,
		.flags = MS_SYNC,
	};

	if (flags & MS_INVALIDATE && vma->flags & VMA_LOCKED)
		return -EBUSY;
	if (!(flags & MS_SYNC) || !vma->file || !vma_may_write_backing(vma) ||
	    vma->file->inode->fs->type->in_memory)
		return 0;
	return mm_order(task, &change);
}

long mm_sync(struct task *task, guest_addr start, size_t length, int flags)
{
	guest_addr end;

	if (flags & ~(MS_ASYNC | MS_INVALIDATE | MS_SYNC) || !is_page_aligned(start) ||
	    (flags & MS_ASYNC && flags & MS_SYNC))
		return -EINVAL;
	if (!page_range_end(start, length, &end))
		return -ENOMEM;
	return with_mm_locked(task, visit_range(task, start, end, sync_one, flags));
}
