/* The two things that grow in place: the heap, and stacks. */
#include "sentry/mm/change.h"

/* The main stack grows by this much beyond the fault, so that faults are few. */
#define STACK_STEP (1UL << 20)

static bool data_limit_allows(struct task *task, guest_addr brk)
{
	const struct mm_layout *layout = &task->mm->layout;

	return brk - layout->brk_start + (layout->data_end - layout->data_start) <=
	       task_rlimit(task, RLIMIT_DATA);
}

static bool resize_heap(struct task *task, guest_addr end, guest_addr new_end)
{
	struct map_request request = {
		.address = end,
		.length = new_end - end,
		.prot = PROT_READ | PROT_WRITE,
		.flags = MAP_PRIVATE | MAP_FIXED,
	};

	if (new_end <= end)
		return mm_unmap_locked(task, new_end, end) == 0;
	/* Linux keeps a page free above the heap. */
	return table_find_gap(task->mm, request.length + PAGE_SIZE, end, new_end + PAGE_SIZE) &&
	       mm_map_locked(task, &request) >= 0;
}

static long move_brk(struct task *task, guest_addr brk)
{
	struct mm_layout *layout = &task->mm->layout;

	if (brk >= layout->brk_start && brk < platform_info.guest_end &&
	    data_limit_allows(task, brk) &&
	    resize_heap(task, align_up(layout->brk, PAGE_SIZE), align_up(brk, PAGE_SIZE)))
		layout->brk = brk;
	return layout->brk;
}

long mm_brk(struct task *task, guest_addr brk)
{
	return with_mm_locked(task, move_brk(task, brk));
}

/* The lowest that a stack may reach. */
static guest_addr stack_floor(struct task *task, struct vma *stack)
{
	const struct vma *below = vma_previous(stack);
	rlim_t limit = align_down(task_rlimit(task, RLIMIT_STACK), PAGE_SIZE);
	guest_addr floor = below ? below->end : mm_lowest_address();

	if (below && below->prot != PROT_NONE && !(below->flags & VMA_GROWS_DOWN))
		floor += STACK_GUARD_GAP;
	return max(floor, stack->end - min(stack->end, limit));
}

static long grow_stack(struct task *task, guest_addr address)
{
	struct vma *stack = mm_find_from(task->mm, address);

	if (!stack || !(stack->flags & VMA_GROWS_DOWN))
		return -EFAULT;
	if (stack->start <= address)
		return 0; /* another thread has grown it meanwhile */

	guest_addr floor = stack_floor(task, stack), start = align_down(address, PAGE_SIZE);

	if (start < floor)
		return -ENOMEM;
	if (stack->flags & VMA_UNCOUNTED)
		start -= min(start - floor, STACK_STEP);

	struct map_request request = {
		.address = start,
		.length = stack->start - start,
		.prot = stack->prot,
		.flags = MAP_PRIVATE | MAP_FIXED |
			 (stack->flags & VMA_NORESERVE ? MAP_NORESERVE : 0),
		.vma_flags = stack->flags,
	};

	return mm_map_locked(task, &request);
}

bool mm_grow_stack(struct task *task, guest_addr address)
{
	return !mm_find(task->mm, address) && with_mm_locked(task, grow_stack(task, address)) >= 0;
}
