/* mremap() and remap_file_pages(): resizing, moving and rearranging a mapping. */
#include "sentry/fs/file.h"
#include "sentry/mm/change.h"

struct remap {
	guest_addr start, new_start;
	size_t length, new_length;
	unsigned long flags;
};

static bool picks_destination(const struct remap *remap)
{
	return remap->flags & (MREMAP_FIXED | MREMAP_DONTUNMAP);
}

static int check_arguments(const struct remap *remap)
{
	if (remap->flags & ~(unsigned long)(MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP) ||
	    !is_page_aligned(remap->start) || !remap->new_length || remap->new_length > MM_USER_END)
		return -EINVAL;
	if (!picks_destination(remap))
		return 0;
	if (!(remap->flags & MREMAP_MAYMOVE) || !is_page_aligned(remap->new_start) ||
	    remap->new_start > MM_USER_END - remap->new_length)
		return -EINVAL;
	if (remap->flags & MREMAP_DONTUNMAP && remap->length != remap->new_length)
		return -EINVAL;
	if (remap->start + remap->length > remap->new_start &&
	    remap->new_start + remap->new_length > remap->start)
		return -EINVAL;
	return 0;
}

static int check_source(struct task *task, const struct remap *remap, const struct vma *vma)
{
	size_t kept = min(remap->length, remap->new_length);
	size_t growth = remap->new_length - (remap->flags & MREMAP_DONTUNMAP ? 0 : kept);

	/* A length of zero asks for a second view of the same pages. */
	if (!kept && !(vma->flags & VMA_SHARED))
		return -EINVAL;
	if (kept > vma->end - remap->start)
		return -EFAULT;
	if (vma->flags & VMA_LOCKED && !mm_may_lock_more(task, remap->new_length - kept))
		return -EAGAIN;
	if (task->mm->vma_count + 2 >= MM_MAPPINGS_MAX)
		return -ENOMEM;
	return !growth || mm_may_grow(task, vma->prot, vma->flags, growth) ? 0 : -ENOMEM;
}

/* The destination is free, or else is the source with free room after it. */
static long carry_out(struct task *task, const struct remap *remap, guest_addr to)
{
	struct mm *mm = task->mm;
	guest_addr end = remap->start + remap->length;
	struct vma shape = vma_tail(mm_find(mm, remap->start), remap->start);
	scoped_free struct vma *moved = vma_new(&shape);
	bool in_place = to == remap->start;
	struct platform_change change = {
		.kind = PLATFORM_REMAP,
		.start = remap->start,
		.length = remap->length,
		.new_start = to,
		.new_length = remap->new_length,
		.flags = remap->flags & MREMAP_DONTUNMAP,
	};

	if (!moved || table_isolate(mm, remap->start, end))
		return -ENOMEM;
	if (!in_place)
		mm_forget_patches(task, remap->start, end, PATCH_RESTORED);

	int error = mm_order(task, &change);

	if (!error) {
		moved->flags |= mm_find(mm, remap->start)->flags & VMA_HIDES_PATCHES;
		moved->start = to;
		moved->end = to + remap->new_length;
		if (in_place)
			*moved = vma_tail(moved, end);
		/* In this order, so that what is mapped never lacks a holder. */
		table_insert(mm, take(moved));
		if (remap->flags & MREMAP_DONTUNMAP)
			table_change_flags(mm, remap->start, end, VMA_LOCK_FLAGS, 0);
		else if (!in_place)
			table_remove(mm, remap->start, end);
		table_merge(mm, to, to + remap->new_length);
	}
	table_merge(mm, remap->start, end);
	return error ?: (long)to;
}

static int drop_excess(struct task *task, struct remap *remap)
{
	size_t length = remap->length;

	if (length <= remap->new_length)
		return 0;
	if (length > MM_USER_END - remap->start)
		return -EINVAL;
	remap->length = remap->new_length;
	return mm_unmap_locked(task, remap->start + remap->new_length, remap->start + length);
}

static long move_to_fixed(struct task *task, struct remap *remap)
{
	if (!mm_in_guest_range(remap->new_start, remap->new_length))
		return -ENOMEM;
	if (remap->new_start < mm_lowest_address())
		return -EPERM;

	int error = mm_unmap_locked(task, remap->new_start, remap->new_start + remap->new_length);

	error = error ?: drop_excess(task, remap);
	if (error)
		return error;
	/* A source of no length may have been inside the destination. */
	return mm_find(task->mm, remap->start) ? carry_out(task, remap, remap->new_start) : -EFAULT;
}

static bool can_grow_in_place(struct mm *mm, const struct remap *remap)
{
	return remap->length && mm_in_guest_range(remap->start, remap->new_length) &&
	       table_is_free(mm, remap->start + remap->length, remap->start + remap->new_length);
}

static long remap_locked(struct task *task, struct remap *remap)
{
	const struct vma *vma = mm_find(task->mm, remap->start);

	if (!vma)
		return -EFAULT;
	if (vma->flags & VMA_SEALED)
		return -EPERM;
	if (!picks_destination(remap) && remap->new_length <= remap->length)
		return drop_excess(task, remap) ?: (long)remap->start;

	int error = check_source(task, remap, vma);

	if (error)
		return error;
	if (remap->flags & MREMAP_FIXED)
		return move_to_fixed(task, remap);
	if (!picks_destination(remap) && can_grow_in_place(task->mm, remap))
		return carry_out(task, remap, remap->start);
	if (!(remap->flags & MREMAP_MAYMOVE))
		return -ENOMEM;

	guest_addr hint = picks_destination(remap) ? remap->new_start : 0;
	guest_addr to = mm_place(task->mm, hint, remap->new_length, 0);

	return to ? carry_out(task, remap, to) : -ENOMEM;
}

long mm_remap(struct task *task, guest_addr start, size_t length, size_t new_length,
	      unsigned long flags, guest_addr new_start)
{
	struct remap remap = {
		.start = start,
		.new_start = new_start,
		.length = align_up(length, PAGE_SIZE),
		.new_length = align_up(new_length, PAGE_SIZE),
		.flags = flags,
	};

	return check_arguments(&remap) ?: with_mm_locked(task, remap_locked(task, &remap));
}

static long remap_pages(struct task *task, guest_addr start, size_t length, uint64_t offset)
{
	struct mm *mm = task->mm;
	const struct vma *first = mm_find(mm, start);

	if (!first || !first->file || !(first->flags & VMA_SHARED) ||
	    !mm_is_mapped(mm, start, start + length))
		return -EINVAL;
	mm_for_each_in(vma, mm, start, start + length)
		if (vma->file != first->file || vma->prot != first->prot ||
		    vma->flags != first->flags)
			return -EINVAL;

	scoped_file struct file *file = file_get(first->file);
	struct map_request request = {
		.address = start,
		.length = length,
		.prot = first->prot,
		.flags = MAP_SHARED | MAP_FIXED,
		.offset = offset,
		.file = file,
		.vma_flags = first->flags & VMA_LOCK_FLAGS,
	};

	return min(mm_map_locked(task, &request), 0L);
}

long mm_remap_pages(struct task *task, guest_addr start, size_t length, uint64_t offset)
{
	return with_mm_locked(task, remap_pages(task, start, length, offset));
}
