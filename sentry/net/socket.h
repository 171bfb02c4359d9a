/* Sockets, as the rest of the sentry sees them. The syscalls' side is in calls.h. */
#pragma once

#include <sys/types.h>

#include "base/host_fd.h"

struct file;
struct task;

bool file_is_socket(const struct file *file);

/* Accepts any file. Its owner is to get signals for what happens on the host too. */
void socket_gains_owner(struct file *file);

/*
 * Wraps a host socket that the sandbox inherited, such as its standard input, and takes a reference
 * to it. The host's O_NONBLOCK is left alone. Returns the file or an error pointer.
 */
struct file *socket_inherit(struct task *task, struct host_fd *fd);

/*
 * May block, as a write would. Has the host send part of a host file, and advances `offset`.
 * Returns the count, or -EOPNOTSUPP unless `out` is a connection that the host carries.
 */
ssize_t socket_sendfile(struct task *task, struct file *out, struct host_fd *in, off_t *offset,
			size_t count);
