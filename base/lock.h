/*
 * The kernel lock, which guards every object in the sentry and its platform.
 *
 * Code runs with it held. It is dropped only at named points: waits, gofer requests, host I/O and
 * orders to a stub. A function that can reach one says "May block" in its header, and its caller
 * holds a reference to whatever it uses afterwards. Dropping a reference never blocks.
 */
#pragma once

#include "base/clock.h"
#include "base/errptr.h"

void kernel_lock(void);
void kernel_unlock(void);

/* Runs one host call that may take long without the lock. Gives its result or -errno. */
#define unlocked_host_call(call)                  \
	({                                        \
		kernel_unlock();                  \
		long result_ = host_result(call); \
		kernel_lock();                    \
		result_;                          \
	})

/* Where one thread sleeps until another has news for it. A zeroed one is ready. */
struct sleeper {
	uint32_t state;
};

/* May block. Returns false if the deadline came first. Callers check their condition again. */
bool sleeper_sleep(struct sleeper *sleeper, nanoseconds deadline);

/*
 * Does nothing unless the thread is asleep. The host hears of it when the lock is next dropped,
 * so that the thread does not wake only to wait for the lock.
 */
void sleeper_wake(struct sleeper *sleeper);
