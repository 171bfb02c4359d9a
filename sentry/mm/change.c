#include "sentry/mm/change.h"

/* No host that can run a guest refuses to commit this much. */
#define MODEST_COMMIT (64UL << 20)
#define HUGE_PAGE_SIZE (2UL << 20)
#define LOW_32BIT_START (1UL << 30)
#define LOW_32BIT_END (2UL << 30)

bool mm_host_will_agree(const struct mm *mm, size_t committed)
{
	return committed <= MODEST_COMMIT && mm->vma_count < MM_MAPPINGS_MAX / 4;
}

int mm_order(struct task *task, const struct platform_change *change)
{
	return platform_change_mappings(task->thread, change, 1, NULL);
}

bool mm_range_has(struct mm *mm, guest_addr start, guest_addr end, unsigned flags)
{
	mm_for_each_in(vma, mm, start, end)
		if (vma->flags & flags)
			return true;
	return false;
}

static bool range_has_code(struct mm *mm, guest_addr start, guest_addr end)
{
	mm_for_each_in(vma, mm, start, end)
		if (vma->prot & PROT_EXEC)
			return true;
	return false;
}

void mm_forget_patches(struct task *task, guest_addr start, guest_addr end, enum patch_fate fate)
{
	if (task->mm->patches && range_has_code(task->mm, start, end))
		patch_forget(task, start, end, fate);
}

bool mm_may_grow(struct task *task, int prot, unsigned flags, size_t length)
{
	const struct mm_usage *usage = &task->mm->usage;
	const struct rlimit *data = &task->process->rlimits[RLIMIT_DATA];

	if (flags & VMA_UNCOUNTED)
		return true;
	if (usage->total + length > task_rlimit(task, RLIMIT_AS))
		return false;
	/* A soft limit of zero only stops brk(), which Valgrind relies on. */
	return !vma_is_data(prot, flags) ||
	       usage->data + length <= (data->rlim_cur ?: data->rlim_max);
}

bool mm_may_lock(const struct task *task)
{
	return task_rlimit(task, RLIMIT_MEMLOCK) || task_capable(task, CAP_IPC_LOCK);
}

bool mm_may_lock_more(const struct task *task, size_t length)
{
	return task->mm->usage.locked + length <= task_rlimit(task, RLIMIT_MEMLOCK) ||
	       task_capable(task, CAP_IPC_LOCK);
}

static guest_addr find_room(struct mm *mm, size_t length)
{
	return table_find_gap(mm, length, mm_lowest_address(), mm->layout.mmap_base)
		       ?: table_find_gap(mm, length, mm_lowest_address(), platform_info.guest_end);
}

guest_addr mm_place(struct mm *mm, guest_addr hint, size_t length, int flags)
{
	hint = align_down(hint, PAGE_SIZE);
	if (hint)
		hint = max(hint, mm_lowest_address());
	if (flags & MAP_32BIT && hint + length > LOW_32BIT_END)
		hint = 0;
	if (hint && mm_in_guest_range(hint, length) &&
	    table_find_gap(mm, length, hint, hint + length))
		return hint;
	if (flags & MAP_32BIT)
		return table_find_gap(mm, length, LOW_32BIT_START, LOW_32BIT_END);

	/* As Linux does, so that the host can use huge pages for all of it. */
	guest_addr roomy = length % HUGE_PAGE_SIZE ? 0 : find_room(mm, length + HUGE_PAGE_SIZE);

	return roomy ? align_down(roomy + HUGE_PAGE_SIZE, HUGE_PAGE_SIZE) : find_room(mm, length);
}
