/* The sentry thread that serves a task, from its first instruction to its exit. */
#pragma once

#include "base/clock.h"

struct task;

/* Gives the task a server, which takes a reference to it. Returns 0 or -EAGAIN. */
int task_start(struct task *task);

/* Runs `work` on a spare sentry thread, where it may block. Returns 0 or -EAGAIN. */
int worker_run(void (*work)(void *argument), void *argument);

/* Carries out the syscall in task->regs. The syscall table provides it. */
void syscall_dispatch(struct task *task);
