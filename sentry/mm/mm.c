/* The life of an address space, and questions about it. */
#include "base/alloc.h"
#include "sentry/fs/file.h"
#include "sentry/ipc/aio.h"
#include "sentry/mm/patch.h"
#include "sentry/mm/table.h"

/* The main stack is VMA_UNCOUNTED, and counts as what Linux maps of it at first. */
#define STACK_COUNTED (132UL << 10)

struct mm *mm_create(struct platform_space *space)
{
	struct mm *mm = new_object(struct mm);

	if (!mm)
		return NULL;
	ref_init(&mm->ref);
	mutex_init(&mm->lock);
	list_init(&mm->aio_contexts);
	mm->space = space;
	mm->usage.total = mm->usage.stack = STACK_COUNTED;
	return mm;
}

void mm_put(struct mm *mm)
{
	if (!mm || !ref_put(&mm->ref))
		return;
	table_remove(mm, 0, UINT64_MAX);
	patch_table_free(mm->patches);
	aio_release_all(mm);
	if (mm->executable)
		inode_allow_write(mm->executable->inode);
	file_put(mm->executable);
	free(mm);
}

int mm_set_executable(struct mm *mm, struct file *file)
{
	int error = inode_deny_write(file->inode);

	if (!error)
		mm->executable = file_get(file);
	return error;
}

static int inherit(struct mm *mm, struct mm *parent)
{
	mm_for_each(vma, parent) {
		if (vma->flags & VMA_DONT_FORK)
			continue;

		struct vma *copy = vma_new(vma);

		if (!copy)
			return -ENOMEM;
		copy->flags &= ~VMA_LOCK_FLAGS;
		table_insert(mm, copy);
	}

	struct patch_table *patches = patch_table_copy(parent->patches);

	if (is_err(patches))
		return ptr_err(patches);
	mm->patches = patches;
	mm->layout = parent->layout;
	return parent->executable ? mm_set_executable(mm, parent->executable) : 0;
}

struct mm *mm_fork(struct mm *parent, struct platform_space *space)
{
	struct mm *mm = mm_create(space);

	if (mm && inherit(mm, parent)) {
		mm_put(mm);
		return NULL;
	}
	return mm;
}

size_t mm_accessible(struct mm *mm, guest_addr start, size_t size, int prot)
{
	guest_addr reached = start;

	for (struct vma *vma = mm_find(mm, start); vma; vma = vma_next(vma)) {
		if (vma->start > reached || (vma->prot & prot) != prot)
			break;
		reached = vma->end;
		if (reached - start >= size)
			return size;
	}
	return reached - start;
}

int mm_key(struct mm *mm, guest_addr address, struct memory_key *key)
{
	const struct vma *vma = mm_find(mm, address);

	if (!vma || vma->prot == PROT_NONE)
		return -EFAULT;
	if (vma->flags & VMA_SHARED) {
		key->object = vma->file ? (const void *)vma->file->inode : vma->memory;
		key->offset = vma->offset + (address - vma->start);
	} else {
		*key = (struct memory_key){ mm, address };
	}
	return 0;
}
