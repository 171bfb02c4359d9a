/* What goes with each change that a guest makes to the bytes of a host file. */
#pragma once

#include "sentry/fs/host/inode.h"

struct host_writing {
	bool locked;
	struct attributes kept; /* with a mode of 0 if there is nothing to put back */
};

/* Both may block. The first returns 0, or -EINTR if the task is killed. */
int host_writing_begin(struct task *task, struct file *file, struct host_writing *writing);
void host_writing_end(struct file *file, const struct host_writing *writing);
