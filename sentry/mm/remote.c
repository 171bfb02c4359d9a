/* Reaching into an address space from outside, as debuggers do. */
#include "sentry/mm/change.h"

size_t mm_read_remote(struct mm *mm, void *to, guest_addr from, size_t size)
{
	if (from >= platform_info.vdso && from < platform_info.vdso_end)
		size = min(size, platform_info.vdso_end - from);
	else
		size = mm_accessible(mm, from, size, PROT_NONE);
	return size ? platform_space_read(mm->space, to, from, size) : 0;
}

size_t mm_write_remote(struct mm *mm, guest_addr to, const void *from, size_t size)
{
	size = mm_accessible(mm, to, size, PROT_WRITE);
	return size ? platform_space_write(mm->space, to, from, size) : 0;
}

static size_t copy(struct mm *mm, guest_addr address, char *bytes, size_t size, int access)
{
	return access == PROT_READ ? mm_read_remote(mm, bytes, address, size)
				   : platform_space_write(mm->space, address, bytes, size);
}

/* Other threads can use the wider protection for as long as the copy takes. */
static size_t copy_in_mapping(struct task *task, const struct vma *vma, guest_addr address,
			      char *bytes, size_t size, int access)
{
	guest_addr start = align_down(address, PAGE_SIZE),
		   end = align_up(address + size, PAGE_SIZE);
	struct platform_change change = {
		.kind = PLATFORM_PROTECT,
		.start = start,
		.length = end - start,
		.prot = vma->prot | PROT_READ | access,
	};

	if (vma->prot & access)
		return copy(task->mm, address, bytes, size, access);
	if (access == PROT_WRITE && vma->flags & VMA_SHARED)
		return 0;
	mm_forget_patches(task, start, end, PATCH_RESTORED);
	if (mm_order(task, &change))
		return 0;
	size = copy(task->mm, address, bytes, size, access);
	change.prot = vma->prot;
	mm_order(task, &change);
	return size;
}

static long copy_locked(struct task *task, guest_addr address, char *bytes, size_t size, int access)
{
	size_t done = 0;

	platform_settle(task->thread);
	while (done < size) {
		const struct vma *vma = mm_find(task->mm, address + done);

		if (!vma)
			break;

		size_t wanted = min(size - done, vma->end - (address + done));
		size_t moved =
			copy_in_mapping(task, vma, address + done, bytes + done, wanted, access);

		done += moved;
		if (moved < wanted)
			break;
	}
	return done;
}

static size_t copy_forced(struct task *task, guest_addr address, char *bytes, size_t size,
			  int access)
{
	long done = with_mm_locked(task, copy_locked(task, address, bytes, size, access));

	return max(done, 0L);
}

size_t mm_read_forced(struct task *task, void *to, guest_addr from, size_t size)
{
	/* The vDSO is not in the table. */
	return copy_forced(task, from, to, size, PROT_READ)
		       ?: mm_read_remote(task->mm, to, from, size);
}

size_t mm_write_forced(struct task *task, guest_addr to, const void *from, size_t size)
{
	return copy_forced(task, to, (char *)from, size, PROT_WRITE);
}
