/* Which signals a task takes, and waiting for one. */
#pragma once

#include "sentry/signal/signal.h"

/* Interrupts whatever the task is doing. */
static inline void signal_alert(struct task *task)
{
	task->signals.attention = true;
	task_kick(task);
}

/* Server. Sets or clears `attention`, by what is pending now. */
void signal_review(struct task *task);

/* Alerts other threads to the process's pending signals in `signals`, which `task` will not take.
 */
void signal_pass_on(struct task *task, signal_set signals);

/* May block. As sigtimedwait(): returns the signal's number, -EAGAIN or -EINTR. */
int signal_await(struct task *task, signal_set wanted, nanoseconds deadline, siginfo_t *info);
