/*
 * POSIX message queues. Each is an inode in the one "mqueue" file system, whether or not that is
 * mounted. These behave as the syscalls, and may block.
 */
#pragma once

#include <mqueue.h>
#include <signal.h>

#include "sentry/fs/file.h"

/* `attributes` may be NULL. Gives a reference or an error pointer. */
struct file *mqueue_open(struct task *task, const char *name, int flags, mode_t mode,
			 const struct mq_attr *attributes);
int mqueue_unlink(struct task *task, const char *name);

/* Accepts NULL. */
bool mqueue_is(const struct file *file);

/* These take a file that is a queue. */
long mqueue_send(struct task *task, struct file *file, guest_addr message, size_t size,
		 unsigned priority, nanoseconds deadline);
long mqueue_receive(struct task *task, struct file *file, guest_addr message, size_t size,
		    guest_addr priority, nanoseconds deadline);
/* NULL ends the process's registration. */
int mqueue_notify(struct task *task, struct file *file, const struct sigevent *event);
struct mq_attr mqueue_attributes(const struct file *file);
