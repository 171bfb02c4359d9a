/* The real sentry in the fuzzer's own process, on the test platform and under the scheduler. */
#pragma once

#include "tests/fuzz/support/sandbox/files.h"
#include "tests/fuzz/support/sandbox/platform.h"

/* Once. */
void sandbox_boot(guest_player *player);

/* For each input, in this order. */

void sandbox_begin(void);
/* Starts pid 1 in /tmp, as root with every capability. */
void sandbox_launch(const char *program, char *const *arguments, const struct rlimit *stack_limit);
/* Kills whatever is left, and checks that it has all gone. */
void sandbox_kill_all(void);
void sandbox_end(void);
