/* Job control: stopping and continuing a process, and telling its parent. */
#pragma once

#include "sentry/signal/signal.h"

/* Tells every thread, the caller's too, to stop. */
void job_begin_stop(struct process *process, int signo);
/* Server. May block. For a task with `must_stop`: stays here until continued or killed. */
void job_stop(struct task *task);
void job_continue(struct process *process);
