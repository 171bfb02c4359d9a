/* Timers that are read as files. */
#pragma once

#include "sentry/fs/file.h"
#include "sentry/time/countdown.h"

/* `flags` may have O_NONBLOCK. Gives an error pointer on failure. */
struct file *timer_file_create(clockid_t clock_id, int flags);

/* These return 0, or -EINVAL if `file` is of another kind. `flags` are TFD_TIMER_*. */
int timer_file_get(struct file *file, struct countdown_setting *setting);
int timer_file_set(struct file *file, struct countdown_setting setting, int flags);
