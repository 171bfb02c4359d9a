/* The ledger of what the sentry has allocated and mapped. */
#pragma once

#include "tests/faults/protocol.h"

void memory_count(struct census *census);
void memory_begin_run(void);
/* Prints the stack of each allocation that was made in this run and is not yet freed. */
void memory_print_survivors(void);
