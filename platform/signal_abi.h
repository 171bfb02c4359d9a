/* Linux's view of signal sets and actions, which both the sentry and the stub work with. */
#pragma once

#include <signal.h>

#include "base/compiler.h"

#define SIGNAL_MAX 64

/* The kernel's sigset_t, which is not the C library's. */
typedef uint64_t signal_set;

#define SIGNAL_BIT(signo) BIT((signo)-1)
#define SIGNALS_UNBLOCKABLE (SIGNAL_BIT(SIGKILL) | SIGNAL_BIT(SIGSTOP))

#define SA_EXPOSE_TAGBITS 0x800
#define SA_RESTORER 0x04000000

/* Laid out as rt_sigaction() takes it. */
struct signal_action {
	uint64_t handler, flags, restorer;
	signal_set mask;
};

/* Any other flag reads back as clear, which is how a program learns that it is unknown. */
static inline struct signal_action signal_action_as_kept(struct signal_action action)
{
	action.flags &= SA_NOCLDSTOP | SA_NOCLDWAIT | SA_SIGINFO | SA_ONSTACK | SA_RESTART |
			SA_NODEFER | SA_RESETHAND | SA_EXPOSE_TAGBITS | SA_RESTORER;
	action.mask &= ~SIGNALS_UNBLOCKABLE;
	return action;
}
