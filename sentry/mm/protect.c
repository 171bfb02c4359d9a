/* Changing what may be done with mappings: mprotect() and mseal(). */
#include <sys/personality.h>

#include "sentry/mm/change.h"

#define PROT_SEM 0x8

static int check_protection(struct task *task, const struct vma *vma, int prot, size_t length)
{
	if ((prot & PROT_WRITE && vma->flags & VMA_NEVER_WRITE) ||
	    (prot & PROT_EXEC && vma->flags & VMA_NEVER_EXEC))
		return -EACCES;
	if (vma->flags & VMA_SEALED)
		return -EPERM;
	/* Only RLIMIT_DATA can refuse: the address space does not grow. */
	if (!vma_is_data(vma->prot, vma->flags) && !mm_may_grow(task, prot, vma->flags, length) &&
	    mm_may_grow(task, vma->prot, vma->flags, length))
		return -ENOMEM;
	return 0;
}

static int protect_range(struct task *task, guest_addr start, guest_addr end, int prot)
{
	struct mm *mm = task->mm;
	bool differs = false;
	struct platform_change change = {
		.kind = PLATFORM_PROTECT,
		.start = start,
		.length = end - start,
		.prot = prot,
		.certain = mm_host_will_agree(mm, prot & PROT_WRITE ? end - start : 0),
	};

	mm_for_each_in(vma, mm, start, end) {
		differs |= vma->prot != prot;
		if (vma->file && prot & ~vma->prot & (PROT_EXEC | PROT_WRITE))
			change.certain = false;
	}
	if (!differs)
		return 0;

	int error = table_isolate(mm, start, end);

	if (error)
		return error;
	mm_forget_patches(task, start, end, PATCH_RESTORED);
	error = mm_order(task, &change);
	if (!error)
		mm_for_each_in(vma, mm, start, end)
			table_set(mm, vma, prot, vma->flags);
	table_merge(mm, start, end);
	return error;
}

/* As Linux, this changes everything up to the first hole or refusal. */
static long protect(struct task *task, guest_addr start, guest_addr end, int prot, int grows)
{
	struct vma *vma = mm_find_from(task->mm, start);
	int error = 0;

	if (!vma || vma->start >= end || (grows != PROT_GROWSDOWN && vma->start > start))
		return -ENOMEM;
	if (grows && (grows == PROT_GROWSUP || !(vma->flags & VMA_GROWS_DOWN)))
		return -EINVAL;
	if (grows)
		start = vma->start;
	if (prot & PROT_READ && task->personality & READ_IMPLIES_EXEC &&
	    !(vma->flags & VMA_NEVER_EXEC))
		prot |= PROT_EXEC;

	guest_addr reached = start;

	for (; reached < end; vma = vma_next(vma)) {
		if (!vma || vma->start > reached)
			error = -ENOMEM;
		else
			error = check_protection(task, vma, prot, min(vma->end, end) - reached);
		if (error)
			break;
		reached = min(vma->end, end);
	}
	return (reached > start ? protect_range(task, start, reached, prot) : 0) ?: error;
}

long mm_protect(struct task *task, guest_addr start, size_t length, unsigned long prot)
{
	int grows = prot & (PROT_GROWSDOWN | PROT_GROWSUP);
	guest_addr end;

	if (grows == (PROT_GROWSDOWN | PROT_GROWSUP) || !is_page_aligned(start))
		return -EINVAL;
	if (!length)
		return 0;
	if (!page_range_end(start, length, &end))
		return -ENOMEM;
	if (prot & ~(unsigned long)(PROT_ALL | PROT_SEM | grows))
		return -EINVAL;
	return with_mm_locked(task, protect(task, start, end, prot & PROT_ALL, grows));
}

static long seal(struct mm *mm, guest_addr start, guest_addr end)
{
	if (!mm_is_mapped(mm, start, end))
		return -ENOMEM;
	return table_change_flags(mm, start, end, 0, VMA_SEALED);
}

long mm_seal(struct task *task, guest_addr start, size_t length)
{
	guest_addr end;

	if (!is_page_aligned(start) || !page_range_end(start, length, &end))
		return -EINVAL;
	return length ? with_mm_locked(task, seal(task->mm, start, end)) : 0;
}
