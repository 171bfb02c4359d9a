/*
 * A guest address space. The host owns the pages: it takes the faults and copies on write. The
 * sentry keeps the table of mappings, picks every address, and orders each change from the
 * platform.
 *
 * The table may be read at any time under the kernel lock, but a `struct vma` is not valid across a
 * point that blocks unless `lock` is held. Functions that take a task act on task->mm, and only
 * that task's server may call them.
 */
#pragma once

#include <bsd/sys/tree.h>
#include <sys/mman.h>

#include "base/text.h"
#include "platform/platform.h"
#include "sentry/task/wait.h"

struct file;
struct guest_iov;
struct patch_table;

#define MM_MAPPINGS_MAX 65530	     /* vm.max_map_count */
#define MM_ADDRESS_MIN 0x10000	     /* vm.mmap_min_addr */
#define MM_USER_END 0x7ffffffff000UL /* where Linux's user addresses end */
#define MM_AUXV_WORDS 56

enum vma_flag {
	VMA_SHARED = 1 << 0,
	VMA_NEVER_WRITE = 1 << 1, /* shared, of a file that the guest may not write */
	VMA_NEVER_EXEC = 1 << 2,  /* of a file on a noexec mount */
	VMA_GROWS_DOWN = 1 << 3,
	VMA_NORESERVE = 1 << 4,
	VMA_LOCKED = 1 << 5,
	VMA_LOCKED_ON_FAULT = 1 << 6,
	VMA_DONT_FORK = 1 << 7,
	VMA_WIPE_ON_FORK = 1 << 8,
	VMA_DONT_DUMP = 1 << 9,
	VMA_SEALED = 1 << 10,
	VMA_INTERNAL = 1 << 11,	     /* Picket's own, such as the code that patched sites jump to */
	VMA_UNCOUNTED = 1 << 12,     /* room that Linux would not have mapped yet, or at all */
	VMA_HIDES_PATCHES = 1 << 13, /* its private pages may undo those of a patched copy */
};

#define VMA_LOCK_FLAGS (VMA_LOCKED | VMA_LOCKED_ON_FAULT)

/* Shared memory that no file names: an anonymous shared mapping or a System V segment. */
struct shared_memory {
	uint64_t mappings; /* the vmas that point here */
	uint64_t inode_number;
	char name[16]; /* as /proc shows it */
	/* Called after each change to `mappings`. Must not block, and may free the object at 0. */
	void (*mappings_changed)(struct shared_memory *memory, bool added);
};

/* One mapping. It has a file, shared memory, or neither if it is private and anonymous. */
struct vma {
	guest_addr start, end;
	int prot;
	unsigned flags;
	uint64_t offset;
	struct file *file; /* counted */
	struct shared_memory *memory;

	/* Private to the table. */
	RB_ENTRY(vma) node;
	size_t gap, largest_gap; /* free bytes just below it; the most of that in its subtree */
};

static inline bool vma_is_anonymous(const struct vma *vma)
{
	return !vma->file && !vma->memory;
}

/* Whether it can, now or after mprotect(), change its file or shared memory. */
static inline bool vma_may_write_backing(const struct vma *vma)
{
	return (vma->flags & (VMA_SHARED | VMA_NEVER_WRITE)) == VMA_SHARED;
}

/* Whether RLIMIT_DATA counts such a mapping. */
static inline bool vma_is_data(int prot, unsigned flags)
{
	return prot & PROT_WRITE && !(flags & (VMA_SHARED | VMA_GROWS_DOWN));
}

/* Where exec put things, as /proc shows them. */
struct mm_layout {
	guest_addr code_start, code_end, data_start, data_end;
	guest_addr brk_start, brk;
	guest_addr stack_start; /* the first stack pointer */
	guest_addr args_start, args_end, env_start, env_end;
	guest_addr mmap_base; /* mappings are placed downwards from here */
	uint64_t auxv[MM_AUXV_WORDS];
	size_t auxv_words;
};

/* In bytes. */
struct mm_usage {
	size_t total, peak, data, stack, code, locked;
	size_t shared; /* accessible, and not of a file that was opened only for reading */
};

struct mm {
	struct ref ref; /* only tasks that run in it hold one, so `space` is valid while it lives */
	struct platform_space *space;
	struct mutex lock; /* held for each change */
	struct patch_table *patches;
	struct list aio_contexts;

	RB_HEAD(vma_tree, vma) vmas;
	size_t vma_count;
	struct vma *last_found;

	struct mm_layout layout;
	struct mm_usage usage;
	unsigned future_flags; /* what mlockall() adds to new mappings */

	struct file *executable; /* /proc/PID/exe, or NULL */
	int dumpable;		 /* PR_SET_DUMPABLE; the task code keeps it */
};

/* Life */

/* An empty table for a fresh space, or NULL. */
struct mm *mm_create(struct platform_space *space);
/*
 * The table for a forked space, or NULL. Hold parent->lock from before platform_thread_clone()
 * until this returns.
 */
struct mm *mm_fork(struct mm *parent, struct platform_space *space);
/* Accepts NULL. Does not touch the space. */
void mm_put(struct mm *mm);

static inline struct mm *mm_get(struct mm *mm)
{
	ref_get(&mm->ref);
	return mm;
}

/* Keeps writers away from the file while the mm lives. Returns 0 or -ETXTBSY. */
int mm_set_executable(struct mm *mm, struct file *file);

/* Looking. These give NULL if there is no such mapping. */

struct vma *mm_find(struct mm *mm, guest_addr address);
/* The first mapping that ends above `address`. */
struct vma *mm_find_from(struct mm *mm, guest_addr address);
struct vma *vma_next(struct vma *vma);
struct vma *vma_previous(struct vma *vma);

/* Declares `vma`, for each mapping that overlaps the range. */
#define mm_for_each_in(vma, mm, from, to)                                        \
	for (struct vma *vma = mm_find_from(mm, from); vma && vma->start < (to); \
	     vma = vma_next(vma))
#define mm_for_each(vma, mm) mm_for_each_in(vma, mm, 0, UINT64_MAX)

/* How many bytes from `start`, up to `size`, are mapped with all of `prot`. */
size_t mm_accessible(struct mm *mm, guest_addr start, size_t size, int prot);

static inline bool mm_is_mapped(struct mm *mm, guest_addr start, guest_addr end)
{
	return mm_accessible(mm, start, end - start, PROT_NONE) == end - start;
}

/* Names a word of memory in the same way for every space that maps it. Holds no reference. */
struct memory_key {
	const void *object; /* the inode, the shared memory, or for private memory the mm */
	uint64_t offset;
};

/* For a futex without FUTEX_PRIVATE_FLAG; { mm, address } in a private mapping. 0 or -EFAULT. */
int mm_key(struct mm *mm, guest_addr address, struct memory_key *key);

/* The text of /proc/PID/maps or, with `details`, which may block, of smaps, as `reader` sees it. */
void mm_print_maps(struct task *reader, struct mm *mm, bool details, struct text *text);

/* Changing. All may block, and take mm->lock unless they say otherwise. */

struct map_request {
	guest_addr address;
	size_t length;
	int prot;
	int flags; /* MAP_* */
	uint64_t offset;
	struct file *file; /* NULL for anonymous memory */
	/* Or, for a System V segment, these. */
	struct shared_memory *memory;
	struct host_fd *memory_fd;
	unsigned vma_flags; /* besides those that follow from the rest */
};

/* These behave as the syscalls do, and return an address, 0 or -errno. */
long mm_map(struct task *task, const struct map_request *request);
long mm_unmap(struct task *task, guest_addr start, size_t length);
long mm_protect(struct task *task, guest_addr start, size_t length, unsigned long prot);
long mm_remap(struct task *task, guest_addr start, size_t length, size_t new_length,
	      unsigned long flags, guest_addr new_start);
long mm_remap_pages(struct task *task, guest_addr start, size_t length, uint64_t offset);
long mm_brk(struct task *task, guest_addr brk);
long mm_advise(struct task *task, guest_addr start, size_t length, int advice);
long mm_sync(struct task *task, guest_addr start, size_t length, int flags);
long mm_seal(struct task *task, guest_addr start, size_t length);
/* `flags` is VMA_LOCKED, perhaps with VMA_LOCKED_ON_FAULT, or 0 to unlock. */
long mm_lock_range(struct task *task, guest_addr start, size_t length, unsigned flags);
/* `flags` is MCL_*, or 0 to unlock. */
long mm_lock_all(struct task *task, int flags);

/* With mm->lock held. Maps VMA_INTERNAL memory, all of it within `reach` of `near`. */
long mm_map_near(struct task *task, guest_addr near, size_t reach, size_t length, int prot);

/* Call on SIGSEGV. True if a stack has grown to hold `address`, so the guest can try again. */
bool mm_grow_stack(struct task *task, guest_addr address);

/* Another task's memory. From any thread, never blocking. They return the bytes moved. */
size_t mm_read_remote(struct mm *mm, void *to, guest_addr from, size_t size);
size_t mm_write_remote(struct mm *mm, guest_addr to, const void *from, size_t size);

/*
 * May block. As a debugger sees memory: private pages are read and written whatever their
 * protection. Like any change, these run on the server of a task in that space.
 */
size_t mm_read_forced(struct task *task, void *to, guest_addr from, size_t size);
size_t mm_write_forced(struct task *task, guest_addr to, const void *from, size_t size);
