/* What the run loop needs of the sentry's threads. run.h has the rest. */
#pragma once

#include "base/clock.h"

struct worker *worker_self(void);
/* Spent on its present job. */
nanoseconds worker_cpu_time(const struct worker *worker);

/* A buffer of the calling sentry thread's own, for bytes between a host call and a guest_iov. */
#define BOUNCE_SIZE (128UL << 10)
void *bounce_buffer(void);
