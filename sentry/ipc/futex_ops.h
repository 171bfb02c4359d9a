/* Futex operations. Any may block, and all return -errno on failure. */
#pragma once

#include <linux/futex.h>

#include "sentry/ipc/futex.h"

/* A word in the calling task's memory. */
struct futex_word {
	guest_addr address;
	bool shared; /* other address spaces may wait on it too */
};

struct futex_wait {
	struct futex_word word;
	uint32_t expected;
};

/* Gives 0 once woken, -EAGAIN, -ETIMEDOUT or a restart code. */
long futex_wait(struct task *task, struct futex_wait wait, uint32_t bits, nanoseconds deadline);
/* The same for up to FUTEX_WAITV_MAX words. Gives the index of one that was woken. */
long futex_wait_any(struct task *task, const struct futex_wait *waits, size_t count,
		    nanoseconds deadline);

/* These give the number of waiters that they woke or moved. */
long futex_wake(struct task *task, struct futex_word word, int count, uint32_t bits);
/* With `expected`, fails with -EAGAIN unless `from` holds that. */
long futex_requeue(struct task *task, struct futex_word from, struct futex_word to, int wake_count,
		   int move_count, const uint32_t *expected);
/* `operation` is what FUTEX_OP() encodes. */
long futex_wake_op(struct task *task, struct futex_word first, int first_count,
		   struct futex_word second, int second_count, uint32_t operation);

/* Locks whose word holds the owner's thread id. Priorities are not passed on. */
long futex_pi_lock(struct task *task, struct futex_word word, nanoseconds deadline);
long futex_pi_try_lock(struct task *task, struct futex_word word);
long futex_pi_unlock(struct task *task, struct futex_word word);
/* Waits on one word until futex_pi_requeue() sends the task on to take `lock`. */
long futex_pi_wait_requeue(struct task *task, struct futex_wait wait, struct futex_word lock,
			   nanoseconds deadline);
long futex_pi_requeue(struct task *task, struct futex_wait from, struct futex_word lock,
		      int move_count);
