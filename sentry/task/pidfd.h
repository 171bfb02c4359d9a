/* Descriptors that name a process, or one thread, and go on naming it after its number is reused.
 */
#pragma once

#include "sentry/fs/file.h"

#define PIDFD_THREAD O_EXCL

/* `flags` may have O_NONBLOCK and PIDFD_THREAD. Gives a file or an error pointer. */
struct file *pidfd_new(struct task *target, int flags);

/*
 * The thread, or the process's leader, that `fd` names. Not a reference. Or -EBADF, or -ESRCH once
 * it has been reaped, as a pointer. `flags`, unless it is NULL, receives the file's.
 */
struct task *pidfd_find(struct task *task, int fd, int *flags);
