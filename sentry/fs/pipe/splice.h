/*
 * Moving bytes between files without a trip through the guest. Every function may block, and
 * returns the count or -errno. Pages are copied, never shared.
 */
#pragma once

#include "sentry/fs/file.h"

/* One side of a transfer. */
struct splice_end {
	struct file *file;
	bool has_offset; /* otherwise the file's own position is used */
	off_t offset;	 /* advanced by the transfer */
};

bool splice_is_pipe(const struct file *file);

/* As splice(), tee(), vmsplice() and sendfile(). */
ssize_t splice_move(struct task *task, struct splice_end *from, struct splice_end *to, size_t size,
		    bool nonblock);
ssize_t splice_tee(struct task *task, struct file *from, struct file *to, size_t size,
		   bool nonblock);
ssize_t splice_memory(struct task *task, struct file *file, struct guest_iov *iov, bool nonblock);
ssize_t splice_send_file(struct task *task, struct splice_end *from, struct file *to, size_t size);
