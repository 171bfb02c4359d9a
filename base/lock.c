#include "base/lock.h"

#include <string.h>

#include "base/futex.h"

enum {
	FREE,
	HELD,
	CONTENDED
};
enum {
	AWAKE,
	ASLEEP
};

/* The lock is held for microseconds, and waking a core that went idle costs tens of them. */
enum {
	SPIN_TRIES = 400,
	LATE_WAKES_MAX = 16
};

static uint32_t lock_word __attribute__((aligned(64)));
static uint32_t *late_wakes[LATE_WAKES_MAX];
static unsigned late_wake_count;

static bool try_lock(void)
{
	uint32_t expected = FREE;

	return __atomic_compare_exchange_n(&lock_word, &expected, HELD, false, __ATOMIC_ACQUIRE,
					   __ATOMIC_RELAXED);
}

void kernel_lock(void)
{
	if (likely(try_lock()))
		return;
	for (int i = 0; i < SPIN_TRIES; i++) {
		__builtin_ia32_pause();
		if (READ_ONCE(lock_word) == FREE && try_lock())
			return;
	}

	int saved_errno = errno;

	while (__atomic_exchange_n(&lock_word, CONTENDED, __ATOMIC_ACQUIRE) != FREE)
		host_futex_wait(&lock_word, CONTENDED, FUTEX_PRIVATE_FLAG, NO_DEADLINE);
	errno = saved_errno;
}

static void release(void)
{
	if (__atomic_exchange_n(&lock_word, FREE, __ATOMIC_RELEASE) == CONTENDED)
		host_futex_wake(&lock_word, FUTEX_PRIVATE_FLAG);
}

static __attribute__((noinline)) void release_and_wake(void)
{
	uint32_t *words[LATE_WAKES_MAX];
	unsigned count = late_wake_count;

	memcpy(words, late_wakes, count * sizeof(*words));
	late_wake_count = 0;
	release();
	/* A sleeper may be freed by now: a private futex is only an address, so that is harmless.
	 */
	for (unsigned i = 0; i < count; i++)
		host_futex_wake(words[i], FUTEX_PRIVATE_FLAG);
}

void kernel_unlock(void)
{
	if (late_wake_count)
		release_and_wake();
	else
		release();
}

bool sleeper_sleep(struct sleeper *sleeper, nanoseconds deadline)
{
	int result = 0;

	WRITE_ONCE(sleeper->state, ASLEEP);
	kernel_unlock();
	while (READ_ONCE(sleeper->state) == ASLEEP && result != -ETIMEDOUT)
		result = host_futex_wait(&sleeper->state, ASLEEP, FUTEX_PRIVATE_FLAG,
					 max(deadline, 0L));
	kernel_lock();
	return __atomic_exchange_n(&sleeper->state, AWAKE, __ATOMIC_RELAXED) == AWAKE;
}

void sleeper_wake(struct sleeper *sleeper)
{
	if (READ_ONCE(sleeper->state) != ASLEEP)
		return;
	WRITE_ONCE(sleeper->state, AWAKE);
	if (late_wake_count < LATE_WAKES_MAX)
		late_wakes[late_wake_count++] = &sleeper->state;
	else
		host_futex_wake(&sleeper->state, FUTEX_PRIVATE_FLAG);
}
