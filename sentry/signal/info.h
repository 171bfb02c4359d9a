/* The details that travel with a signal. */
#pragma once

#include "sentry/signal/signal.h"

/* Which member of the union in a siginfo_t is in use. */
enum signal_layout {
	SIGNAL_LAYOUT_KILL,
	SIGNAL_LAYOUT_TIMER,
	SIGNAL_LAYOUT_POLL,
	SIGNAL_LAYOUT_FAULT,
	SIGNAL_LAYOUT_CHILD,
	SIGNAL_LAYOUT_QUEUED,
	SIGNAL_LAYOUT_SYSCALL,
};

enum signal_layout signal_info_layout(const siginfo_t *info);

/* True for the codes of the kernel and of kill(), which a task may send only to itself. */
static inline bool signal_info_is_privileged(const siginfo_t *info)
{
	return info->si_code >= 0 || info->si_code == SI_TKILL;
}
