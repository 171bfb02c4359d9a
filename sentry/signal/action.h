/* What a process does with each signal. */
#pragma once

#include "sentry/signal/signal.h"

/* By default action. Any other signal kills. */
#define SIGNALS_THAT_STOP \
	(SIGNAL_BIT(SIGSTOP) | SIGNAL_BIT(SIGTSTP) | SIGNAL_BIT(SIGTTIN) | SIGNAL_BIT(SIGTTOU))
#define SIGNALS_THAT_DO_NOTHING \
	(SIGNAL_BIT(SIGCONT) | SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGWINCH) | SIGNAL_BIT(SIGURG))
#define SIGNALS_THAT_DUMP                                                                       \
	(SIGNAL_BIT(SIGQUIT) | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGABRT) | \
	 SIGNAL_BIT(SIGFPE) | SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGSYS) |   \
	 SIGNAL_BIT(SIGXCPU) | SIGNAL_BIT(SIGXFSZ))

static inline struct signal_action *signal_action_of(const struct process *process, int signo)
{
	return &process->signals.actions->of[signo - 1];
}

/* True if delivery would do nothing, by request or by default. */
bool signal_action_ignores(const struct process *process, int signo);

/* Pid 1 gets only the signals that it has a handler for. */
static inline bool signal_is_immune(const struct process *process)
{
	return process->pid == INIT_PID && !process->signals.mortal;
}

/* As rt_sigaction(). `action` may be NULL. Returns 0 or -EINVAL. */
int signal_change_action(struct process *process, int signo, const struct signal_action *action,
			 struct signal_action *old);
