/* --strace: a decoded line in the log for each guest syscall. */
#pragma once

#include "syscalls/table.h"

/* Makes the call, and logs it. */
long strace_call(struct task *task, uint64_t number, const uint64_t *arguments);
