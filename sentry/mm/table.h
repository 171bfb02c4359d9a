/* Editing an address space's table of mappings. Nothing here blocks, or tells the host. */
#pragma once

#include "sentry/mm/mm.h"

/* What Linux keeps free below a mapping that grows down. */
#define STACK_GUARD_GAP (256 * PAGE_SIZE)

static inline size_t vma_length(const struct vma *vma)
{
	return vma->end - vma->start;
}

/* The part of `vma` from `start`, as a shape for vma_new(). */
static inline struct vma vma_tail(const struct vma *vma, guest_addr start)
{
	struct vma tail = *vma;

	tail.start = start;
	if (!vma_is_anonymous(vma))
		tail.offset += start - vma->start;
	return tail;
}

/* A copy that holds no references until it is inserted, and until then is freed with free(). */
struct vma *vma_new(const struct vma *shape);

/* Its range must be free. */
void table_insert(struct mm *mm, struct vma *vma);
/* Splits mappings so that none crosses `start` or `end`. Returns 0 or -ENOMEM. */
int table_isolate(struct mm *mm, guest_addr start, guest_addr end);
/* Removes the mappings of an isolated range. */
void table_remove(struct mm *mm, guest_addr start, guest_addr end);
void table_set(struct mm *mm, struct vma *vma, int prot, unsigned flags);
/* Joins the mappings in and beside a range that can be one. */
void table_merge(struct mm *mm, guest_addr start, guest_addr end);

/* Isolates, changes and merges. Returns 0 or -ENOMEM. */
int table_change_flags(struct mm *mm, guest_addr start, guest_addr end, unsigned clear,
		       unsigned set);

/* True if no mapping overlaps the range. */
bool table_is_free(struct mm *mm, guest_addr start, guest_addr end);
/* The highest start of `length` free bytes between `low` and `high`, or 0. */
guest_addr table_find_gap(struct mm *mm, size_t length, guest_addr low, guest_addr high);
