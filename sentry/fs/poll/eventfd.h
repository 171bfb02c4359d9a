/* eventfd: a counter that can be waited for. */
#pragma once

#include "sentry/fs/file.h"

/* `flags` are EFD_SEMAPHORE and EFD_NONBLOCK. Gives a reference or an error pointer. */
struct file *eventfd_new(unsigned count, int flags);

bool eventfd_is(const struct file *file);
/* Adds one on the sentry's behalf, as when asynchronous I/O completes. */
void eventfd_signal(struct file *file);
