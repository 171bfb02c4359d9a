/* The heap of code that runs under the scheduler. */
#pragma once

#include "base/compiler.h"

/* Makes the `count`th allocation from now fail; 0 for none. */
void heap_fail_after(unsigned count);

/* Zeroed memory for the test's own use, which never fails. */
void *heap_allocate(size_t size);

/*
 * Calls `run` and aborts if it leaks. Unlike LeakSanitizer, this also sees what stays reachable,
 * such as an object that is left in a table.
 */
void heap_check_run(void (*run)(const uint8_t *data, size_t size), const uint8_t *data,
		    size_t size);
