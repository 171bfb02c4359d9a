/* Turns syscall instructions that trap often into jumps to the stub. */
#pragma once

#include "platform/platform.h"

struct task;

/* What has been patched in one address space. NULL is the empty table. */
struct patch_table;

/* For fork. Returns an error pointer if there is no memory. */
struct patch_table *patch_table_copy(const struct patch_table *table);
void patch_table_free(struct patch_table *table);

/*
 * The caller holds the mm's lock. Forgets the patches in a range that is about to be unmapped or
 * replaced. With `restore`, for one about to be moved or made writable, it may block to put the
 * original code back.
 */
void patch_forget(struct task *task, guest_addr start, guest_addr end, bool restore);

/* May block. Restores all of the task's code and patches it no more, as a debugger needs. */
void patch_disable(struct task *task);

/* May block. Counts traps at the site of the present syscall, and patches it if it is hot. */
void patch_note_traps(struct task *task, unsigned traps);

/* If the task was stopped on a patch's detour, moves it back to the instruction it came from. */
void patch_leave_detour(struct task *task);
