/* Who waits on which futex. For the futex code alone. */
#pragma once

#include "base/list.h"
#include "sentry/ipc/futex_ops.h"
#include "sentry/mm/mm.h"

struct futex_waiter {
	struct list link; /* on a bucket until it is woken */
	struct memory_key key;
	uint32_t bits;
	struct task *task;
	const struct memory_key *next_lock; /* where only futex_pi_requeue() may send it, or NULL */
};

static inline bool futex_keys_equal(const struct memory_key *a, const struct memory_key *b)
{
	return a->object == b->object && a->offset == b->offset;
}

/* Returns 0, -EINVAL or -EFAULT. */
int futex_key(struct task *task, struct futex_word word, struct memory_key *key);
/* Returns 0 if the word holds `expected`, else -EAGAIN or -EFAULT. */
int futex_compare(struct task *task, guest_addr address, uint32_t expected);
/* May block. As platform_compare_exchange(). */
int futex_exchange(struct task *task, guest_addr address, uint32_t *expected, uint32_t desired);

/* The waiters on this key, oldest first, among those of others. */
struct list *futex_bucket(const struct memory_key *key);

/* May block. Queues a waiter whose key and bits are set, if the word is as expected, and sleeps. */
int futex_waiter_sleep(struct task *task, struct futex_waiter *waiter, struct futex_wait wait,
		       nanoseconds deadline);
void futex_waiter_wake(struct futex_waiter *waiter);

/* Lets the waiters on the task's priority-inheritance locks take them over. */
void futex_pi_abandon(struct task *task);
