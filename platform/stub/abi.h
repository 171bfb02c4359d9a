/*
 * What the sentry and a stub agree on.
 *
 * Every guest address space has one reserved 4 GiB window: the stub's code in its first slot and a
 * channel, shared with the sentry, in a slot for each thread. The two sides take turns. The stub
 * posts an event; the sentry posts an order, which is a list of steps and what to do after them.
 * The guest can write all of a channel at any time, so the sentry reads each field once and
 * believes none.
 */
#pragma once

#define STUB_WINDOW_SIZE 0x100000000
#define CHANNEL_SIZE 0x10000
#define CHANNEL_STACK_SIZE 0x6000

/* Not a Linux syscall: its notification tells the sentry that the calls before it are over. */
#define STUB_FENCE_CALL 4000

#define USER_CODE_SEGMENT 0x33
#define USER_DATA_SEGMENT 0x2b
#define FLAG_TRAP 0x100
#define FLAG_DIRECTION 0x400
#define FLAG_NESTED_TASK 0x4000
#define FLAG_RESUME 0x10000
#define FLAG_ALIGNMENT_CHECK 0x40000

/* Offsets into struct channel, for entry.S. */
#define CHANNEL_SELF 0
#define CHANNEL_INTERRUPT 8
#define CHANNEL_SIGNAL_STACK 16
#define CHANNEL_REGS 256
#define REGS_RCX (CHANNEL_REGS + 11 * 8)
#define REGS_RIP (CHANNEL_REGS + 16 * 8)
#define REGS_CS (CHANNEL_REGS + 17 * 8)
#define REGS_FLAGS (CHANNEL_REGS + 18 * 8)
#define REGS_RSP (CHANNEL_REGS + 19 * 8)
#define REGS_GS_BASE (CHANNEL_REGS + 22 * 8)

#ifndef __ASSEMBLER__

#include <signal.h>
#include <sys/user.h>

#include "base/compiler.h"
#include "platform/shortcuts.h"

/* Fetches a stub from guest code. */
#define STUB_KICK_SIGNAL SIGURG

/* The start of the stub's image: offsets from there. */
struct stub_header {
	uint32_t start; /* takes a channel in rdi and serves it */
	uint32_t signal_handler, signal_return;
	uint32_t patched_entry; /* takes a syscall, with the return address in rcx */
	uint32_t inject_call, inject_clone, inject_compare_exchange; /* each ends at a breakpoint */
};

enum mailbox_state {
	MAILBOX_EMPTY,
	MAILBOX_POSTED,
	MAILBOX_AWAITED,   /* empty, and its reader needs a futex wake */
	MAILBOX_LISTENING, /* empty, and its reader needs a fence */
};

enum stub_event {
	STUB_PATCHED_CALL,
	STUB_SIGNAL,
	STUB_INTERRUPTED,
	STUB_REPLY,
};

enum stub_step_kind {
	STEP_NOTHING,
	STEP_CALL,	       /* the host syscall `number` */
	STEP_CLONE,	       /* see stub_clone() */
	STEP_COPY_OUT,	       /* address, offset in data, length; 8 bytes are stored as one */
	STEP_SAVE_FPU,	       /* offset in data, features */
	STEP_LOAD_FPU,	       /* the same */
	STEP_COMPARE_EXCHANGE, /* address, expected, desired; gives the old value */
};

struct stub_step {
	uint32_t kind, number;
	uint64_t arguments[6];
};

enum stub_ending {
	END_RESUME, /* or a fence, if a step fails */
	END_REPLY,
	END_FENCE,
};

/* Guest memory that the stub copied into `data` before it posted a syscall. */
struct stub_input {
	uint64_t address;
	uint32_t offset, length;
};

#define STUB_STEPS_MAX 24
#define STUB_INPUTS_MAX 4
#define STUB_TRAP_SAMPLING 7 /* a prime, so that few loops keep in step with it */
#define STUB_COPY_MAX 0x4000 /* past this, one process_vm call beats copying twice */
#define SIGNAL_BACKLOG_OPEN 0x80000000
#define CHANNEL_SIGNALS_SIZE 0xc00
#define CHANNEL_DATA_OFFSET 0xa00
#define CHANNEL_DATA_SIZE \
	(CHANNEL_SIZE - CHANNEL_STACK_SIZE - CHANNEL_SIGNALS_SIZE - CHANNEL_DATA_OFFSET)

#define own_cache_line __attribute__((aligned(64)))

struct channel {
	/* Rarely written. */
	uint64_t self; /* its address in the stub */
	uint32_t interrupt;
	uint32_t signal_frame_size;
	stack_t signal_stack;
	uint32_t shortcuts;
	struct platform_identity identity;
	struct {
		uint32_t permit, has_free_descriptor;
	} names;
	struct {
		int32_t signo, code, call_number;
		uint32_t is_sample; /* it stands for STUB_TRAP_SAMPLING traps */
		uint32_t call_arch;
		uint64_t address, trap_number, error_code;
	} signal;

	/* The order. */
	uint32_t to_stub own_cache_line;
	uint32_t step_count, ending;
	uint32_t poll_cycles;  /* how long to wait for the next without sleeping */
	uint32_t pause_cycles; /* how much of that to spin for, before yielding */

	/* The event. */
	uint32_t to_sentry own_cache_line;
	uint32_t event, cpu, input_count, steps_done;
	uint32_t calls_answered;     /* by the stub itself, since the last order */
	uint64_t left_at, posted_at; /* by the time-stamp counter */
	int64_t result;		     /* of the last step tried */

	struct user_regs_struct regs own_cache_line;
	uint32_t traps_answered;
	uint32_t signal_state; /* how many changes `signals` has, and SIGNAL_BACKLOG_OPEN */
	struct stub_input inputs[STUB_INPUTS_MAX];
	struct forecast_use forecast_use;
	uint32_t content_offset; /* in data */
	struct forecast forecast;
	struct epoll_backlog epoll own_cache_line;
	struct stub_step steps[STUB_STEPS_MAX];
	uint8_t data[CHANNEL_DATA_SIZE] own_cache_line;
	union {
		struct signal_backlog signals;
		uint8_t signals_room[CHANNEL_SIGNALS_SIZE];
	};
	uint8_t stack[CHANNEL_STACK_SIZE];
};

_Static_assert(offsetof(struct channel, interrupt) == CHANNEL_INTERRUPT, "entry.S");
_Static_assert(offsetof(struct channel, signal_stack) == CHANNEL_SIGNAL_STACK, "entry.S");
_Static_assert(offsetof(struct channel, regs.rip) == REGS_RIP, "entry.S");
_Static_assert(sizeof(struct channel) == CHANNEL_SIZE, "a stub finds its channel from its stack");

#endif
