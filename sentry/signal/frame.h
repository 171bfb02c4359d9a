/* The frame that a signal handler runs on. */
#pragma once

#include "sentry/signal/signal.h"

/*
 * Server. May block. Saves the task's state on its stack, with `mask` as the mask to go back to,
 * and points its registers at the handler. Returns 0 or -EFAULT.
 */
int signal_frame_push(struct task *task, const siginfo_t *info, const struct signal_action *action,
		      signal_set mask);

/* Server. May block. Restores that state, for rt_sigreturn(). Returns 0 or -errno. */
int signal_frame_pop(struct task *task);
