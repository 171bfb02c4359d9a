/* From flags to a running sandbox made of the host's own files. Functions return 0 or -1. */
#pragma once

#include "runsc-compat/sandbox/launch.h"
#include "runsc-compat/workspace/record.h"

struct plan {
	const struct workspace *workspace; /* NULL if it has no name */
	bool attached;			   /* it ends with this process */
	int journal;			   /* for the clerk to write each event to, or 0 */
	bool described;
	struct config config;
};

/* For the current directory. Without `operands`, pid 1 is idle. Only the first call counts. */
int plan_describe(struct plan *plan, char **operands);
bool plan_needs_cgroup(const struct plan *plan);

/*
 * Starts the warden if one is needed, then the sandbox, and publishes its ports. With an `id`,
 * makes launch->container too. Leaves nothing running if it fails.
 */
int plan_launch(struct plan *plan, struct launch *launch, const char *id);
