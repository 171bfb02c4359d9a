/* Files from which a task reads its own pending signals. */
#pragma once

#include "sentry/fs/file.h"
#include "sentry/signal/state.h"

/* `flags` may have O_NONBLOCK. Gives an error pointer on failure. */
struct file *signal_file_create(signal_set wanted, int flags);
/* Returns 0, or -EINVAL if `file` is of another kind. */
int signal_file_change(struct file *file, signal_set wanted);

/* Tells the files that want `signo` that it has been queued somewhere. */
void signal_files_notify(int signo);
