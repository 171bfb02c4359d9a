/* Copies of much-used programs and libraries whose hot syscall sites are patched already. */
#pragma once

#include "sentry/mm/patch_plan.h"

struct file;
struct inode;
struct task;
struct vma;

/* The same bytes as a file, but for the patches. Their addresses are offsets in it. */
struct code_copy {
	struct ref ref;
	struct host_fd *fd;
	size_t count;
	struct patch patches[];
};

/* Accepts NULL. */
void code_copy_put(struct code_copy *copy);

/* Takes note of traps at a site in private, read-only code. */
void code_copy_note_traps(const struct vma *vma, guest_addr site, unsigned traps);

/* May block. A reference to a copy that can stand for `fd` in a new mapping, or NULL. */
struct code_copy *code_copy_find(struct task *task, const struct vma *shape, struct host_fd *fd);

/* The inode is going. */
void code_copy_forget(struct inode *inode);
