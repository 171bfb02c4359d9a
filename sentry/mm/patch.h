/* Turns syscall instructions that trap often into jumps to the stub. */
#pragma once

#include "platform/platform.h"

struct code_copy;
struct mm;
struct task;
struct vma;

/* What has been patched in one address space. NULL is the empty table. */
struct patch_table;

/* For fork. Returns an error pointer if there is no memory. */
struct patch_table *patch_table_copy(const struct patch_table *table);
void patch_table_free(struct patch_table *table);

enum patch_fate {
	PATCH_UNMAPPED,	 /* the code is about to be unmapped or replaced */
	PATCH_DISCARDED, /* or to lose its private changes */
	PATCH_RESTORED,	 /* or to be moved or made writable, so its first bytes are put back */
};

/* These three are called with the mm's lock held. */

/* May block. Forgets the patches in a range. */
void patch_forget(struct task *task, guest_addr start, guest_addr end, enum patch_fate fate);
/* May block. A reference to a patched copy from which to make a mapping of `fd`, or NULL. */
struct code_copy *patch_find_copy(struct task *task, const struct vma *shape, struct host_fd *fd);
/* The mapping has been made from that copy. */
void patch_adopt(struct mm *mm, const struct code_copy *copy, const struct vma *shape);

/* May block. Restores all of the task's code and patches it no more, as a debugger needs. */
void patch_disable(struct task *task);

/* May block. Counts traps at the site of the present syscall, and patches it if it is hot. */
void patch_note_traps(struct task *task, unsigned traps);

/* If the task was stopped on a patch's detour, moves it back to the instruction it came from. */
void patch_leave_detour(struct task *task);
