/*
 * The probe times one operation from inside whatever runs it. It is an ordinary program, which
 * knows nothing of Picket and works in its current directory.
 */
#pragma once

#include <err.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/compiler.h"

struct operation {
	const char *group, *name;
	void (*prepare)(void); /* optional; not timed */
	void (*step)(void);
};

/* Enters the function `step_` under its own name. */
#define OPERATION(group_, step_, prepare_)                                                 \
	static const struct operation entry_##step_ = { group_, #step_, prepare_, step_ }; \
	static const struct operation *const link_##step_                                  \
		__attribute__((used, section("operations"))) = &entry_##step_

/* Gives the call's result, or ends the probe if that is -1. */
#define MUST(call)                                      \
	({                                              \
		__auto_type result_ = (call);           \
		if ((long)result_ == -1)                \
			err(EXIT_FAILURE, "%s", #call); \
		result_;                                \
	})

/* How many objects an operation of the "scale" group runs among. */
extern long probe_population;
/* How the probe was run, for running it again. */
extern const char *probe_program;

/* Like fork(), but the child dies with the probe. */
pid_t probe_fork(void);
/* Starts a thread with a small stack. */
pthread_t probe_thread(void *(*run)(void *));
