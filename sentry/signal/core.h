/* Core dumps. */
#pragma once

#include "sentry/signal/signal.h"

/*
 * Server. May block. Ends the task's process by this signal, and leaves a file named "core" in its
 * directory if RLIMIT_CORE and the process's secrecy allow.
 */
void core_dump_and_exit(struct task *task, const siginfo_t *info);
