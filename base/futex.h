/* The host's futex call, which the C library does not wrap. */
#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/errptr.h"

/* `scope` is FUTEX_PRIVATE_FLAG, or 0 for a word that another process maps. */
static inline int host_futex_wait(uint32_t *word, uint32_t value, int scope, nanoseconds deadline)
{
	struct timespec until = ns_to_timespec(deadline);

	return host_result(syscall(SYS_futex, word, FUTEX_WAIT_BITSET | scope, value,
				   deadline == NO_DEADLINE ? NULL : &until, NULL,
				   FUTEX_BITSET_MATCH_ANY));
}

static inline void host_futex_wake(uint32_t *word, int scope)
{
	syscall(SYS_futex, word, FUTEX_WAKE | scope, 1);
}
