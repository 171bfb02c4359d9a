/* The state of a traced task. For the ptrace code alone. */
#pragma once

#include "sentry/signal/signal.h"
#include "sentry/trace/ptrace.h"

#define TRAP_FLAG BIT(8)
#define SYSCALL_STOP_BIT 0x80

/* Work that only the tracee's own server can do, and does while it is stopped. */
struct errand {
	long (*run)(struct task *task, struct errand *errand); /* NULL once it is done */
	long result;
	guest_addr address;
	size_t size;
	uint8_t bytes[PLATFORM_FPU_MAX];
};

struct tracee {
	struct ref ref;
	struct list link;
	struct task *task, *tracer; /* the bond ends before either is freed */
	bool seized;
	unsigned options;

	/* How it was last resumed. */
	bool stop_at_syscalls, skip_syscalls, stepping;
	bool owns_trap_flag; /* it is set for stepping, and not by the guest */

	/* The present stop. */
	bool stopped, listening;
	int code; /* for wait() until it is reported; from the resume on, the signal to deliver */
	bool has_info;
	siginfo_t info;
	uint64_t message;

	uint64_t debug_registers[8]; /* kept for the tracer; no breakpoint can be enabled */
	struct errand errand;
	struct waitq errand_done;
};

static inline struct tracee *tracee_get(struct tracee *tracee)
{
	ref_get(&tracee->ref);
	return tracee;
}

void tracee_put(struct tracee *tracee);
DEFINE_CLEANUP(struct tracee, tracee_put)
#define scoped_tracee scoped(tracee_put)

/* Returns 0 or -ENOMEM. */
int tracee_attach(struct task *task, struct task *tracer, bool seized, unsigned options);
/* Makes it stop soon with no signal. */
void tracee_request_trap(struct tracee *tracee);
void tracee_set_stepping(struct tracee *tracee, bool stepping);
/* Ends a stop, with `signo` to be delivered, or 0. */
void tracee_resume(struct tracee *tracee, int signo);

/* May block. Has the stopped tracee run its errand. Gives the result, or -ESRCH. */
long tracee_run_errand(struct task *tracer, struct tracee *tracee,
		       long (*run)(struct task *task, struct errand *errand));

/* May block. The requests that read or write a stopped tracee's memory or registers. */
long tracee_access(struct task *tracer, struct tracee *tracee, long request, guest_addr address,
		   uint64_t data);
