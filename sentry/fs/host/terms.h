/* The two parts of a policy that only the sentry can see to: execs, and the bytes written. */
#pragma once

#include "sentry/fs/file.h"

/* May block. Greets the gofer, once. Returns its inotify descriptor, or -1. */
int host_greet_gofer(void);
/* May block. The same; false if that fails, and then no guest may run. */
bool host_learn_terms(void);

/*
 * May block, even for the user's answer. `arguments` are strings end to end, or NULL for a dynamic
 * linker. Returns 0 or -errno.
 */
int host_exec_permitted(struct file *file, const struct text *arguments);

/* May block. Counts bytes that are about to be written to the host. Returns 0 or -EDQUOT. */
int host_charge(uint64_t bytes);
/* The same for `size` bytes at `offset`, and the hole before them, which a mapping could fill. */
int host_charge_growth(struct task *task, struct dentry *dentry, off_t offset, size_t size);
