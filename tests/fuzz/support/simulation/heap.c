#include "tests/fuzz/support/simulation/heap.h"

#include <errno.h>
#include <sanitizer/allocator_interface.h>
#include <stdlib.h>

#include "base/log.h"
#include "tests/fuzz/support/fuzz.h"
#include "tests/fuzz/support/simulation/scheduler.h"

/* Tables and pools grow now and then, and stay grown. Only a leak grows every time. */
#define GROWING_RUNS_MAX 12

static unsigned allocations_until_failure;

void heap_fail_after(unsigned count)
{
	allocations_until_failure = count;
}

static bool fails(void)
{
	if (!scheduler_is_active() || !allocations_until_failure || --allocations_until_failure)
		return false;
	errno = ENOMEM;
	return true;
}

WRAPPER(void *, malloc, size_t size)
{
	return fails() ? NULL : __real_malloc(size);
}

WRAPPER(void *, calloc, size_t count, size_t size)
{
	return fails() ? NULL : __real_calloc(count, size);
}

WRAPPER(void *, realloc, void *old, size_t size)
{
	return fails() ? NULL : __real_realloc(old, size);
}

WRAPPER(void *, reallocarray, void *old, size_t count, size_t size)
{
	return fails() ? NULL : __real_reallocarray(old, count, size);
}

WRAPPER(char *, strdup, const char *string)
{
	return fails() ? NULL : __real_strdup(string);
}

void *heap_allocate(size_t size)
{
	void *memory = __real_calloc(1, size);

	ensure(memory);
	return memory;
}

void heap_check_run(void (*run)(const uint8_t *data, size_t size), const uint8_t *data, size_t size)
{
	long growth = 0;

	for (int i = 0; i < GROWING_RUNS_MAX; i++) {
		size_t before = __sanitizer_get_current_allocated_bytes();

		run(data, size);
		growth = __sanitizer_get_current_allocated_bytes() - before;
		if (growth <= 0)
			return;
	}
	log_error("this input leaks %ld bytes each time it runs", growth);
	abort();
}
