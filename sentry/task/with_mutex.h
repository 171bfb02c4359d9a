/* Holding a mutex for the length of one call. */
#pragma once

#include "sentry/task/wait.h"

/* May block. Gives what `call` gives with the mutex held, or -EINTR if the task is killed first. */
#define with_mutex(task, mutex, call)                    \
	({                                               \
		long outcome_ = mutex_lock(task, mutex); \
		if (!outcome_) {                         \
			outcome_ = (call);               \
			mutex_unlock(mutex);             \
		}                                        \
		outcome_;                                \
	})
