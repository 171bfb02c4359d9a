/* System V IPC. These behave as the syscalls, and may block. The objects are the sandbox's own. */
#pragma once

#include <sys/types.h>

#include "platform/platform.h"

struct task;

long shm_get(struct task *task, key_t key, size_t size, int flags);
long shm_attach(struct task *task, int id, guest_addr address, int flags);
long shm_detach(struct task *task, guest_addr address);
long shm_control(struct task *task, int id, int command, guest_addr buffer);

long semaphore_get(struct task *task, key_t key, int count, int flags);
long semaphore_operate(struct task *task, int id, guest_addr operations, unsigned count,
		       guest_addr timeout);
long semaphore_control(struct task *task, int id, int number, int command, uint64_t argument);

long message_get(struct task *task, key_t key, int flags);
long message_send(struct task *task, int id, guest_addr message, size_t size, int flags);
long message_receive(struct task *task, int id, guest_addr message, size_t size, long type,
		     int flags);
long message_control(struct task *task, int id, int command, guest_addr buffer);

/* task->ipc holds what SEM_UNDO will undo. These two never block. */

/* For CLONE_SYSVSEM. Returns 0 or -ENOMEM. */
int semaphore_share_undo(struct task *child, struct task *parent);
/* At exit, and for unshare(CLONE_SYSVSEM). The last task to let go undoes everything. */
void semaphore_release_undo(struct task *task);
