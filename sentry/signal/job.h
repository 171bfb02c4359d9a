/* Job control: stopping and continuing a process, and telling its parent. */
#pragma once

#include "sentry/signal/signal.h"

/* Tells every thread, the caller's too, to stop. */
void job_begin_stop(struct process *process, int signo);
/* Server. May block. For `must_stop` or `must_trap`: stays here until continued or killed. */
void job_stop(struct task *task);
void job_continue(struct process *process);

/* For a task that its tracer has let go: it stops again if its process is stopped. */
void job_rejoin_stop(struct task *task);
/* Tells a tracer, as a parent would be told, of a change with this CLD_* code. */
void job_notify_tracer(struct task *tracee, struct task *tracer, int code, int status);
