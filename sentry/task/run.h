/* The sentry thread that serves a task, from its first instruction to its exit. */
#pragma once

#include "base/clock.h"

struct task;

/* A task's server. It is NULL before task_start() and after task_finish(). */
struct worker;

/* Gives the task a server, which takes a reference to it. Returns 0 or -EAGAIN. */
int task_start(struct task *task);

/* Runs `work` on a spare sentry thread, where it may block. Returns 0 or -EAGAIN. */
int worker_run(void (*work)(void *argument), void *argument);

/* The task that this sentry thread serves, or NULL. For the rare code that is not given it. */
struct task *task_current(void);

/* Call when the task's pid, parent, ids, stub or `intercepted` change. */
void task_publish_identity(struct task *task);

/* What the task's server has spent on it so far: its system time. 0 if it has no server. */
nanoseconds task_server_cpu_time(struct task *task);

/* The syscall table provides these. */

void syscalls_init(bool strace);
/* Prints how far each syscall is supported, in place of running a sandbox. */
void syscalls_print_support(bool as_markdown);
/* NULL for a number that Linux does not use. */
const char *syscall_name(uint64_t number);
/* Carries out the syscall in task->regs. */
void syscall_dispatch(struct task *task);
/* The SHORTCUT_* families whose calls need not reach the sentry to be traced or filtered. */
unsigned syscall_shortcuts(const struct task *task);
