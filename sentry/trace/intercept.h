/* What happens around each syscall of a task that is traced or filtered. */
#pragma once

#include "sentry/task/task.h"

/*
 * Server. May block. Call while task->intercepted, before the handler is looked up: a tracer may
 * change any register. If it returns false, the call is skipped and regs.rax is left as it is.
 */
bool syscall_intercept_enter(struct task *task);
/* Server. May block. Call while task->intercepted, with the result in regs.rax, skipped or not. */
void syscall_intercept_exit(struct task *task);

/* True if nothing needs to see this syscall, so that the stub may answer it. */
bool syscall_intercept_ignores(const struct task *task, unsigned number);

/* Brings task->intercepted up to date after a change of tracer or filter. */
void syscall_intercept_review(struct task *task);
