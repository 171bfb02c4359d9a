/* What a task's life has to do with futexes. The operations are in futex_ops.h. */
#pragma once

#include "platform/platform.h"

struct pi_lock;
struct task;

/* A zeroed one is ready, and is what a new task starts with. */
struct task_futex {
	guest_addr robust_list;
	guest_addr clear_child_tid; /* clone() sets it for CLONE_CHILD_CLEARTID */
	struct pi_lock *awaited_lock;
};

/*
 * Server. May block. Call as the task leaves its address space, by exit or exec, while task->mm,
 * task->thread and task->tid are still the old ones. Hands on the locks that it holds, and clears
 * and wakes its thread id word.
 */
void futex_task_release(struct task *task);
