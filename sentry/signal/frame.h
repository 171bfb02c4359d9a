/* The frame that a signal handler runs on. */
#pragma once

#include "sentry/signal/signal.h"

#define USER_CS 0x33
#define USER_SS 0x2b
/* Those that a program may change: arithmetic, trap, direction, resume and alignment checking. */
#define USER_FLAGS 0x50dd5UL

#define XSAVE_LEGACY_FEATURES 3 /* x87 and SSE */

/* The part of an XSAVE area that is the same on every processor. */
struct xsave_start {
	uint8_t legacy[464];
	struct _fpx_sw_bytes layout;
	uint64_t features_in_use;
	uint8_t rest_of_header[56];
};

/*
 * Server. May block. Saves the task's state on its stack, with `mask` as the mask to go back to,
 * and points its registers at the handler. Returns 0 or -EFAULT.
 */
int signal_frame_push(struct task *task, const siginfo_t *info, const struct signal_action *action,
		      signal_set mask);

/* Server. May block. Restores that state, for rt_sigreturn(). Returns 0 or -errno. */
int signal_frame_pop(struct task *task);
