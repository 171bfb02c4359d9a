/* Making and removing mappings. */
#include <fcntl.h>
#include <string.h>
#include <sys/personality.h>

#include "base/alloc.h"
#include "sentry/fs/file.h"
#include "sentry/fs/mount.h"
#include "sentry/mm/batch.h"
#include "sentry/mm/change.h"
#include "sentry/mm/code_copy.h"

#define MAP_ANY_FIXED (MAP_FIXED | MAP_FIXED_NOREPLACE)
/* What MAP_SHARED_VALIDATE accepts. */
#define MAP_KNOWN_FLAGS                                                                \
	(MAP_SHARED_VALIDATE | MAP_FIXED | MAP_ANONYMOUS | MAP_32BIT | MAP_GROWSDOWN | \
	 MAP_DENYWRITE | MAP_EXECUTABLE | MAP_LOCKED | MAP_NORESERVE | MAP_POPULATE |  \
	 MAP_NONBLOCK | MAP_STACK | MAP_HUGETLB)

/* A mapping on its way into the space. */
struct plan {
	struct vma shape;
	struct host_fd *fd;
	struct code_copy *copy; /* what `fd` is, if it is not the file itself */
	struct vma *vma;
	struct shared_memory *new_memory;
};

static void plan_release(struct plan *plan)
{
	host_fd_put(plan->fd);
	code_copy_put(plan->copy);
	free(plan->vma);
	free(plan->new_memory);
}
#define scoped_plan __attribute__((cleanup(plan_release)))

static void free_unmapped_memory(struct shared_memory *memory, bool added)
{
	if (!memory->mappings)
		free(memory);
}

static struct shared_memory *anonymous_memory_new(void)
{
	static uint64_t last_number;
	struct shared_memory *memory = new_object(struct shared_memory);

	if (!memory)
		return NULL;
	memory->inode_number = ++last_number;
	memory->mappings_changed = free_unmapped_memory;
	strcpy(memory->name, "/dev/zero");
	return memory;
}

static long choose_address(struct task *task, const struct map_request *request, size_t length)
{
	guest_addr start = request->address;

	if (!mm_in_guest_range(0, length))
		return -ENOMEM;
	if (!(request->flags & MAP_ANY_FIXED))
		return (long)mm_place(task->mm, start, length, request->flags) ?: -ENOMEM;
	if (!mm_in_guest_range(start, length))
		return -ENOMEM;
	if (!is_page_aligned(start))
		return -EINVAL;
	if (start < mm_lowest_address())
		return -EPERM;
	if (request->flags & MAP_FIXED_NOREPLACE && !table_is_free(task->mm, start, start + length))
		return -EEXIST;
	return start;
}

static int check_sharing(struct vma *shape, const struct file *file)
{
	bool sealed = file->inode->seals & (F_SEAL_WRITE | F_SEAL_FUTURE_WRITE);

	if (!(shape->flags & VMA_SHARED) || (file->writable && !sealed))
		return 0;
	shape->flags |= VMA_NEVER_WRITE;
	if (!(shape->prot & PROT_WRITE))
		return 0;
	return file->writable ? -EPERM : -EACCES;
}

static int plan_file(struct task *task, struct plan *plan, const struct map_request *request)
{
	struct file *file = request->file;
	struct vma *shape = &plan->shape;
	bool no_exec = file->path.mount->flags & MOUNT_NO_EXEC;

	if (inode_is_regular(file->inode) && request->offset > FILE_SIZE_MAX - vma_length(shape))
		return -EOVERFLOW;
	if ((request->flags & MAP_TYPE) == MAP_SHARED_VALIDATE && request->flags & ~MAP_KNOWN_FLAGS)
		return -EOPNOTSUPP;
	if (!file->readable)
		return -EACCES;
	if (no_exec && request->prot & PROT_EXEC)
		return -EPERM;
	if (no_exec) {
		shape->prot &= ~PROT_EXEC;
		shape->flags |= VMA_NEVER_EXEC;
	}
	if (file->ops->map) {
		struct host_fd *fd = file->ops->map(task, file, shape->flags & VMA_SHARED);

		if (is_err(fd))
			return ptr_err(fd);
		plan->fd = fd;
	}

	int error = check_sharing(shape, file);

	if (error || !file->ops->map)
		return error ?: -ENODEV;
	if (plan->fd) {
		shape->file = file;
		shape->offset = request->offset;
		plan->copy = patch_find_copy(task, shape, plan->fd);
	}
	if (plan->copy) {
		host_fd_put(plan->fd);
		plan->fd = host_fd_get(plan->copy->fd);
	}
	return 0;
}

static int plan_backing(struct task *task, struct plan *plan, const struct map_request *request)
{
	int type = request->flags & MAP_TYPE;

	if (type != MAP_PRIVATE && type != MAP_SHARED &&
	    (type != MAP_SHARED_VALIDATE || !request->file))
		return -EINVAL;
	if (type != MAP_PRIVATE)
		plan->shape.flags |= VMA_SHARED;

	int error = request->file ? plan_file(task, plan, request) : 0;

	if (error)
		return error;
	if (request->flags & MAP_GROWSDOWN && (request->file || type != MAP_PRIVATE))
		return -EINVAL;
	if (request->memory) {
		plan->shape.memory = request->memory;
		plan->shape.offset = request->offset;
		plan->fd = host_fd_get(request->memory_fd);
	} else if (!plan->fd && type != MAP_PRIVATE) {
		plan->shape.memory = plan->new_memory = anonymous_memory_new();
		if (!plan->new_memory)
			return -ENOMEM;
	}
	return 0;
}

static size_t bytes_mapped(struct mm *mm, guest_addr start, guest_addr end)
{
	size_t total = 0;

	mm_for_each_in(vma, mm, start, end)
		total += min(vma->end, end) - max(vma->start, start);
	return total;
}

static struct vma shape_from(const struct task *task, const struct map_request *request)
{
	struct vma shape = { .prot = request->prot & PROT_ALL, .flags = request->vma_flags };

	if (!(shape.flags & VMA_UNCOUNTED))
		shape.flags |= task->mm->future_flags;
	if (shape.prot & PROT_READ && task->personality & READ_IMPLIES_EXEC)
		shape.prot |= PROT_EXEC;
	if (request->flags & MAP_GROWSDOWN)
		shape.flags |= VMA_GROWS_DOWN;
	if (request->flags & MAP_NORESERVE)
		shape.flags |= VMA_NORESERVE;
	if (request->flags & MAP_LOCKED)
		shape.flags |= VMA_LOCKED;
	return shape;
}

/* Makes every check, in Linux's order, and every allocation. Only the host can refuse after it. */
static int plan_mapping(struct task *task, struct plan *plan, const struct map_request *request)
{
	struct mm *mm = task->mm;
	struct vma *shape = &plan->shape;
	size_t length = align_up(request->length, PAGE_SIZE);

	if (!request->length)
		return -EINVAL;
	if (!length || mm->vma_count > MM_MAPPINGS_MAX)
		return -ENOMEM;

	long start = choose_address(task, request, length);

	if (start < 0)
		return start;
	*shape = shape_from(task, request);
	shape->start = start;
	shape->end = start + length;
	if (request->flags & MAP_LOCKED && !mm_may_lock(task))
		return -EPERM;
	if (shape->flags & VMA_LOCKED && !mm_may_lock_more(task, length))
		return -EAGAIN;

	int error = plan_backing(task, plan, request);

	if (error)
		return error;
	if (mm_range_has(mm, start, shape->end, VMA_SEALED))
		return -EPERM;
	if (!mm_may_grow(task, shape->prot, shape->flags,
			 length - bytes_mapped(mm, start, shape->end)))
		return -ENOMEM;
	plan->vma = vma_new(shape);
	return plan->vma ? table_isolate(mm, start, shape->end) : -ENOMEM;
}

/* The host may refuse a file for its own reasons, such as a noexec mount, but then always does. */
static int rights_to_prove(const struct vma *shape)
{
	return PROT_READ | (shape->prot & (shape->flags & VMA_SHARED ? PROT_ALL : PROT_EXEC));
}

static bool is_certain(const struct mm *mm, const struct vma *shape)
{
	bool commits =
		!(shape->flags & VMA_NORESERVE) &&
		(shape->memory || (shape->prot & PROT_WRITE && !(shape->flags & VMA_SHARED)));

	if (shape->file && rights_to_prove(shape) & ~shape->file->inode->proven_prot)
		return false;
	return mm_host_will_agree(mm, commits ? vma_length(shape) : 0);
}

static struct platform_change change_for(struct mm *mm, const struct plan *plan, int flags)
{
	const struct vma *shape = &plan->shape;
	bool populate = (flags & (MAP_POPULATE | MAP_NONBLOCK)) == MAP_POPULATE ||
			(shape->flags & VMA_LOCK_FLAGS) == VMA_LOCKED;

	return (struct platform_change){
		.kind = PLATFORM_MAP,
		.start = shape->start,
		.length = vma_length(shape),
		.prot = shape->prot,
		.flags = (shape->flags & VMA_SHARED ? MAP_SHARED : MAP_PRIVATE) |
			 (flags & (MAP_NORESERVE | MAP_STACK)) | (populate ? MAP_POPULATE : 0),
		.file = plan->fd,
		.offset = shape->offset,
		.certain = is_certain(mm, shape),
	};
}

static void enter_in_table(struct mm *mm, struct plan *plan)
{
	table_remove(mm, plan->shape.start, plan->shape.end);
	table_insert(mm, take(plan->vma));
	plan->new_memory = NULL;
	if (plan->copy)
		patch_adopt(mm, plan->copy, &plan->shape);
}

static void note_proven(const struct vma *vma)
{
	if (vma && vma->file)
		vma->file->inode->proven_prot |= rights_to_prove(vma);
}

long mm_map_locked(struct task *task, const struct map_request *request)
{
	struct mm *mm = task->mm;
	scoped_plan struct plan plan = { 0 };
	int error = plan_mapping(task, &plan, request);

	if (error)
		return error;
	mm_forget_patches(task, plan.shape.start, plan.shape.end, PATCH_UNMAPPED);

	struct platform_change change = change_for(mm, &plan, request->flags);

	error = mm_order(task, &change);
	if (!error) {
		note_proven(&plan.shape);
		enter_in_table(mm, &plan);
	}
	table_merge(mm, plan.shape.start, plan.shape.end);
	return error ?: (long)plan.shape.start;
}

long mm_map(struct task *task, const struct map_request *request)
{
	return with_mm_locked(task, mm_map_locked(task, request));
}

long mm_map_near(struct task *task, guest_addr near, size_t reach, size_t length, int prot)
{
	guest_addr low = max(near - min(near, reach), mm_lowest_address());
	/*
	 * Far below is best: it is out of the heap's way, and not in a hole that the guest has just
	 * made and counts on.
	 */
	const guest_addr ceilings[] = { near - min(near, reach / 2), near, near + reach };

	length = align_up(length, PAGE_SIZE);
	for (size_t i = 0; i < ARRAY_SIZE(ceilings); i++) {
		guest_addr high = min(ceilings[i], task->mm->layout.mmap_base);
		struct map_request request = {
			.address = table_find_gap(task->mm, length, align_up(low, PAGE_SIZE),
						  align_down(high, PAGE_SIZE)),
			.length = length,
			.prot = prot,
			.flags = MAP_PRIVATE | MAP_FIXED,
			.vma_flags = VMA_INTERNAL | VMA_UNCOUNTED,
		};

		if (request.address)
			return mm_map_locked(task, &request);
	}
	return -ENOMEM;
}

long map_batch_add(struct task *task, struct map_batch *batch, const struct map_request *request)
{
	scoped_plan struct plan plan = { 0 };
	int error = batch->count == MAP_BATCH_SIZE ? map_batch_flush(task, batch) : 0;

	error = error ?: plan_mapping(task, &plan, request);
	if (error)
		return error;
	batch->changes[batch->count++] = change_for(task->mm, &plan, request->flags);
	plan.fd = NULL;
	enter_in_table(task->mm, &plan);
	return plan.shape.start;
}

int map_batch_flush(struct task *task, struct map_batch *batch)
{
	int error = platform_change_mappings(task->thread, batch->changes, batch->count, NULL);

	for (size_t i = 0; i < batch->count && !error; i++)
		note_proven(mm_find(task->mm, batch->changes[i].start));
	map_batch_release(batch);
	return error;
}

void map_batch_release(struct map_batch *batch)
{
	while (batch->count)
		host_fd_put(batch->changes[--batch->count].file);
}

int mm_unmap_locked(struct task *task, guest_addr start, guest_addr end)
{
	struct mm *mm = task->mm;

	start = max(start, mm_lowest_address());
	end = min(end, platform_info.guest_end);
	if (start >= end || table_is_free(mm, start, end))
		return 0;
	if (mm_range_has(mm, start, end, VMA_SEALED))
		return -EPERM;

	struct platform_change change = {
		.kind = PLATFORM_UNMAP,
		.start = start,
		.length = end - start,
		.certain = mm_host_will_agree(mm, 0),
	};
	int error = table_isolate(mm, start, end);

	if (error)
		return error;
	mm_forget_patches(task, start, end, PATCH_UNMAPPED);
	error = mm_order(task, &change);
	if (error)
		table_merge(mm, start, end);
	else
		table_remove(mm, start, end);
	return error;
}

long mm_unmap(struct task *task, guest_addr start, size_t length)
{
	if (!is_page_aligned(start) || start > MM_USER_END || length > MM_USER_END - start ||
	    !length)
		return -EINVAL;
	return with_mm_locked(task,
			      mm_unmap_locked(task, start, align_up(start + length, PAGE_SIZE)));
}
