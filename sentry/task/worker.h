/* What the run loop needs of the sentry's threads. run.h has the rest. */
#pragma once

#include "base/clock.h"

struct worker *worker_self(void);
/* Spent on its present job. */
nanoseconds worker_cpu_time(const struct worker *worker);
