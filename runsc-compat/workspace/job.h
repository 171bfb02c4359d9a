/* One command in a running sandbox, and what became of it. */
#pragma once

#include "base/clock.h"
#include "runsc-compat/guest_stdio.h"
#include "runsc-compat/workspace/capture.h"
#include "runsc-compat/workspace/sandbox.h"

enum {
	STATUS_TIMED_OUT = 124,
	STATUS_PICKET_FAILED = 125,
	STATUS_CANNOT_RUN = 126,
	STATUS_NOT_FOUND = 127,
};

struct job {
	const char *const *arguments;
	const char *directory; /* NULL for the sandbox's own */
	nanoseconds timeout;   /* 0 for none */
	int signals;	       /* from relay_open() */
	bool signal_cancels;   /* one that would end us kills the job instead of reaching it */

	/* Without `stdio`, it reads `input`, or nothing if that is 0, and its output is captured.
	 */
	const struct stdio *stdio;
	int input;
	size_t capture_limit;

	/* The outcome. */
	const char *error; /* why it did not start, or did not end by itself or by a signal */
	int status;	   /* as a shell reports it, or one of the above */
	int signal;
	bool timed_out, cancelled, oom_killed;
	nanoseconds duration;
	uint64_t cpu_ms, peak_memory;
	struct capture output, errors;
};

/* Whatever goes wrong is in the outcome, and no failure stays recorded. */
void job_run(struct job *job, const struct sandbox *sandbox);
/* Makes the recorded failure the outcome. */
void job_fail(struct job *job);

/* The outcome as an object, with the denials that the sandbox has logged since it was opened. */
json_t *job_to_json(const struct job *job, const struct sandbox *sandbox);

/* The status for the recorded failure, as env(1) and shells choose it. */
int status_for_failure(void);
