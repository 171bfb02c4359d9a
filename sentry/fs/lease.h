/* Leases: a signal, and time to tidy up, before another guest opens a file. The host is not bound.
 */
#pragma once

#include "sentry/fs/file.h"

/* /proc/sys/fs/lease-break-time */
#define LEASE_BREAK_SECONDS 45

/* F_SETLEASE and F_GETLEASE. */
int lease_set(struct task *task, struct file *file, int fd, int type);
int lease_get(const struct file *file);

/* May block. Waits until no lease stands in the way of a reader or a writer. */
int lease_break(struct task *task, struct inode *inode, bool writing, bool nonblock);
void lease_drop(struct file *file);
