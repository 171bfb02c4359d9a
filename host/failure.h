/*
 * Why a command failed. The function that finds the cause records one line and returns -1, and so
 * do its callers. Only the first cause is kept, so that cleaning up cannot hide it.
 */
#pragma once

#include "base/compiler.h"

printf_like(1) void failure_record(const char *format, ...);
/* Adds errno's text in lower case, which is what engines match to choose an exit status. */
printf_like(1) void failure_record_errno(const char *format, ...);

#define fail(...) (failure_record(__VA_ARGS__), -1)
#define fail_errno(...) (failure_record_errno(__VA_ARGS__), -1)
#define fail_no_memory() fail("out of memory")

/* NULL if nothing has failed. */
const char *failure_message(void);
void failure_clear(void);
/* Logs the failure as a warning, for when the command carries on. */
void failure_to_warning(void);

static inline int failure_status(void)
{
	return failure_message() ? -1 : 0;
}
