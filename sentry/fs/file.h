/* An open file: what a descriptor names, shared by dup() and fork(). */
#pragma once

#include <poll.h>

#include "sentry/mm/usercopy.h"
#include "sentry/task/wait.h"

struct file;

/* One read or write. */
struct file_io {
	struct guest_iov *iov;
	off_t offset; /* where a seekable file is read or written; the operation advances it */
	bool nonblock, append;
};

/* A missing operation gives the errno that Linux gives. All may block but the last three. */
struct file_ops {
	ssize_t (*read)(struct task *task, struct file *file, struct file_io *io);
	ssize_t (*write)(struct task *task, struct file *file, struct file_io *io);
	long (*ioctl)(struct task *task, struct file *file, unsigned request, guest_addr argument);
	/* A reference to the host file behind a mapping, with no more rights than `file` has. */
	struct host_fd *(*map)(struct task *task, struct file *file, bool shared);

	/* The poll events that hold now. */
	unsigned (*poll)(struct file *file);
	/* The one queue on which changes to them are announced. It lasts as long as the file. */
	struct waitq *(*poll_queue)(struct file *file);
	void (*release)(struct file *file);
};

struct file {
	struct ref ref;
	const struct file_ops *ops;
	void *private;
	int flags; /* O_* */
	off_t position;
};
