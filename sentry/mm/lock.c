/*
 * mlock() and its kin. Locked pages are faulted in, counted against RLIMIT_MEMLOCK and kept from
 * madvise(), but the host is not asked to pin them: it may still swap them out.
 */
#include "sentry/mm/change.h"

static int fault_in(struct task *task, guest_addr start, guest_addr end)
{
	int result = 0;

	mm_for_each_in(vma, task->mm, start, end) {
		/* Writing would dirty shared pages, but the host reads only what is readable. */
		bool writes = vma->prot & PROT_WRITE &&
			      !(vma->flags & VMA_SHARED && vma->prot & PROT_READ);
		struct platform_change change = {
			.kind = PLATFORM_ADVISE,
			.start = max(vma->start, start),
			.length = min(vma->end, end) - max(vma->start, start),
			.flags = writes ? MADV_POPULATE_WRITE : MADV_POPULATE_READ,
		};

		if ((vma->flags & VMA_LOCK_FLAGS) != VMA_LOCKED)
			continue;

		int error = vma->prot == PROT_NONE ? -EFAULT : mm_order(task, &change);

		/* A host older than Linux 5.14 does not know the advice. */
		if (error && error != -EINVAL)
			result = error == -ENOMEM ? -EAGAIN : -ENOMEM;
	}
	return result;
}

static size_t bytes_locked(struct mm *mm, guest_addr start, guest_addr end)
{
	size_t total = 0;

	mm_for_each_in(vma, mm, start, end)
		if (vma->flags & VMA_LOCKED)
			total += min(vma->end, end) - max(vma->start, start);
	return total;
}

static long lock_range(struct task *task, guest_addr start, guest_addr end, unsigned flags)
{
	struct mm *mm = task->mm;
	guest_addr reached = start + mm_accessible(mm, start, end - start, PROT_NONE);

	if (flags && !mm_may_lock_more(task, end - start - bytes_locked(mm, start, end)))
		return -ENOMEM;
	if (reached > start && table_change_flags(mm, start, reached, VMA_LOCK_FLAGS, flags))
		return -ENOMEM;
	return reached < end ? -ENOMEM : fault_in(task, start, end);
}

long mm_lock_range(struct task *task, guest_addr start, size_t length, unsigned flags)
{
	guest_addr first = align_down(start, PAGE_SIZE), end;

	if (flags && !mm_may_lock(task))
		return -EPERM;
	if (!page_range_end(start, length, &end))
		return -EINVAL;
	return first < end ? with_mm_locked(task, lock_range(task, first, end, flags)) : 0;
}

static long lock_all(struct task *task, int request)
{
	struct mm *mm = task->mm;
	unsigned flags = request & MCL_ONFAULT ? VMA_LOCK_FLAGS : VMA_LOCKED;

	if (request & MCL_CURRENT &&
	    !mm_may_lock_more(task, mm->usage.total - min(mm->usage.total, mm->usage.locked)))
		return -ENOMEM;
	mm->future_flags = request & MCL_FUTURE ? flags : 0;
	if (request && !(request & MCL_CURRENT))
		return 0;
	mm_for_each(vma, mm) {
		bool locks = request && !(vma->flags & VMA_UNCOUNTED);

		table_set(mm, vma, vma->prot, (vma->flags & ~VMA_LOCK_FLAGS) | (locks ? flags : 0));
	}
	table_merge(mm, 0, UINT64_MAX);
	fault_in(task, 0, UINT64_MAX);
	return 0;
}

long mm_lock_all(struct task *task, int flags)
{
	if (flags && !mm_may_lock(task))
		return -EPERM;
	return with_mm_locked(task, lock_all(task, flags));
}
