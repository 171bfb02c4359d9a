/* The signal state of a task and of a process. Only sentry/signal/ and sentry/trace/ change it. */
#pragma once

#include <signal.h>

#include "base/list.h"
#include "base/ref.h"
#include "platform/platform.h"

#define SIGNAL_FIRST_REALTIME 32

#define SIGNALS_ALL (~(signal_set)0)

#define HANDLER_DEFAULT 0
#define HANDLER_IGNORE 1

/* Shared by the processes that CLONE_SIGHAND joins. */
struct signal_actions {
	struct ref ref;
	bool shown;			     /* the stub's copy is current; see shortcut.h */
	struct signal_action of[SIGNAL_MAX]; /* by number, less one */
};

/* Laid out as sigaltstack() takes it. */
struct signal_stack {
	guest_addr base;
	uint32_t flags, padding;
	uint64_t size;
};

/* A signal may be in `pending` with no entry, if there was no room for its details. */
struct signal_queue {
	signal_set pending;
	struct list entries; /* of struct queued_signal, oldest first */
};

struct task_signals {
	bool attention; /* it must call signal_deliver() before it runs or sleeps again */
	signal_set blocked;
	struct signal_queue queue;
	struct signal_stack stack;

	bool mask_borrowed; /* `blocked` goes back to `saved_mask` as the syscall returns */
	signal_set saved_mask;
	signal_set blocked_before_wait; /* while sigtimedwait() has some of them unblocked */

	bool must_stop; /* it has yet to join the stop of its process */
	bool stopped;
	bool must_trap; /* it has yet to stop for its tracer */
	bool trapped;	/* it is stopped for its tracer */

	signal_set broadcasts; /* sent to many processes, its own too, since it began to fork */

	/* See shortcut.h. */
	unsigned calls;
	bool backlog_open;

	/* The last fault, which every signal frame reports. */
	uint64_t trap_number, error_code;
	guest_addr fault_address;
};

struct process_signals {
	struct signal_actions *actions; /* stays until the process is freed */
	struct signal_queue queue;

	int stop_signal; /* not 0 from the start of a stop until SIGCONT */
	bool stopped;	 /* every thread has stopped */
	bool stop_unreported, continue_unreported; /* to wait() */
	unsigned stops_awaited;			   /* threads with `must_stop` */

	bool mortal; /* for pid 1: default actions apply to it as to any other process */
};
