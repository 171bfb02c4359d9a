/* Sockets, as the rest of the sentry sees them. The protocols' side is in protocol.h. */
#pragma once

#include "base/host_fd.h"

struct file;
struct task;

bool file_is_socket(const struct file *file);

/*
 * Wraps a host socket that the sandbox inherited, such as its standard input, and takes a reference
 * to it. The host's O_NONBLOCK is left alone. Returns the file or an error pointer.
 */
struct file *socket_inherit(struct task *task, struct host_fd *fd);

/*
 * The connected, non-blocking host stream socket behind a file, for the host's sendfile(), or NULL.
 * The reference is borrowed. Raising SIGPIPE is the caller's job.
 */
struct host_fd *socket_host_stream(struct file *file);
