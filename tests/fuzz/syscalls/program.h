/*
 * An input is a program: a row of operations, each a length byte, a 16-bit code and its values.
 * A code is a syscall's number or one of the actions below. With its own length, an operation can
 * be changed, moved or cut short without disturbing the next.
 */
#pragma once

#include "sentry/signal/action.h"
#include "syscalls/table.h"
#include "tests/fuzz/support/fuzz.h"

#define PROGRAM_SIZE_MAX 1024
#define OPERATION_SIZE_MAX 256

/* What else a guest, its host or chance can do. */
enum action {
	ACTION_TURN = SYSCALL_NUMBER_LIMIT, /* tid: that task takes the next operations */
	ACTION_PREEMPT,	     /* count: at that drop of the kernel lock, another task runs */
	ACTION_WAIT,	     /* milliseconds */
	ACTION_STORE,	     /* address, source, size */
	ACTION_FAULT,	     /* signal, code, address */
	ACTION_JUMP,	     /* address: the next call is made from there, and has often trapped */
	ACTION_REPEAT,	     /* count: of the next call */
	ACTION_FOREIGN_CALL, /* by a 32-bit entry */
	ACTION_DIE,	     /* the host kills the stub */
	ACTION_FAIL_HEAP,    /* count: that allocation fails */
	ACTION_FAIL_HOST,    /* count: the host refuses that mapping or thread */
	ACTION_MORTAL,	     /* pid 1 takes signals like any other process */
	CODE_LIMIT
};

/* A value is one of these bytes and what the comment lists. */
enum form {
	FORM_NATURAL, /* a byte, read as suits the argument's kind in the syscall table */
	FORM_8,	      /* a number of that many bits, with its sign */
	FORM_32,
	FORM_64,
	FORM_BIT,     /* its index */
	FORM_EDGE,    /* an index into numbers that lie at a limit */
	FORM_COMMAND, /* an index into requests and options */
	FORM_FD,      /* how far below the first free descriptor */
	FORM_ID,      /* how many System V objects ago */
	FORM_MAPPING, /* how many mappings ago, and a page in it */
	FORM_BUFFER,  /* which of a few that keep their contents */
	FORM_LOADED,  /* the word at the start of such a buffer */
	FORM_STACK,   /* how many words above the stack pointer */
	FORM_PATH,    /* an index; this and the rest give a pointer to fresh memory */
	FORM_BYTES,   /* a length, and the bytes; a NUL is added */
	FORM_SHORTS,  /* a count, and that many values, each stored in 16 bits */
	FORM_INTS,
	FORM_WORDS,
	FORM_LIMIT
};

#define NESTING_MAX 4

/* Guest memory that a program's values point into. A hole follows it. */
#define ARENA 0x10000000UL
#define ARENA_SIZE (32 * PAGE_SIZE)

/* A signal handler that returns at once. */
#define HANDLER 0x400060

/* False at the end of the program. */
static inline bool program_next(struct fuzz_input *program, struct fuzz_input *operation)
{
	if (!program->size)
		return false;

	size_t length = fuzz_take(program, uint8_t);

	*operation = (struct fuzz_input){ program->data, min(length, program->size) };
	program->data += operation->size;
	program->size -= operation->size;
	return true;
}

/* values.c */

void values_reset(void);
/* Notes the result of a call, if later values can refer to it. */
void values_note_result(unsigned number, long result);
/* Reads an operation's values, and writes what they point to into the task's memory. */
void values_decode(struct task *task, struct fuzz_input *operation, const uint8_t *kinds,
		   uint64_t arguments[SYSCALL_ARGUMENTS_MAX]);
/* The index for FORM_PATH, or -1. */
int values_find_path(const char *path);

/* script.c */

/* Gives `add` each of the programs that the fuzzer starts from. */
void scenarios_write(void (*add)(const void *program, size_t size));
