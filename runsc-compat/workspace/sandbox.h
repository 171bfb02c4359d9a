/*
 * A sandbox that commands join. Its pid 1 runs nothing, and each command enters as `picket exec`
 * does. Functions return 0 or -1.
 */
#pragma once

#include "runsc-compat/workspace/plan.h"

struct sandbox {
	int control;
	struct process_config process; /* what each command starts from */
	struct container container;    /* its id is NULL if it has no record */
	pid_t gofer;		       /* if it ends with this process */
	int log;		       /* -1 if its messages go straight to our standard error */
	off_t log_start;	       /* how much it had said when we came */
};

#define SANDBOX_INIT                                            \
	{                                                       \
		.control = -1, .log = -1, .container.pidfd = -1 \
	}

/* Starts one that ends with this process. With `quiet`, its messages are kept in a log. */
int sandbox_start_unnamed(struct sandbox *sandbox, struct plan *plan, bool quiet);

/* Starts one that lives on as the container `id`. */
int sandbox_start_named(struct sandbox *sandbox, struct plan *plan, const char *id,
			const char *log_path);
/* For one whose container is loaded and running. */
int sandbox_join(struct sandbox *sandbox, const char *log_path);

/* Ends one that would end with this process, and leaves any other alone. */
void sandbox_end(struct sandbox *sandbox);

/* Of what it has logged since we came: a new array of the denials, or all on standard error. */
json_t *sandbox_denials(const struct sandbox *sandbox);
void sandbox_show_log(const struct sandbox *sandbox);
