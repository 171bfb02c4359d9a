/* The life of a named sandbox. Functions return 0 or -1. */
#pragma once

#include "runsc-compat/workspace/record.h"
#include "runsc-compat/workspace/sandbox.h"

/*
 * Takes up a name, and enters its project. A new one is recorded with the flags that were given.
 * Otherwise those must agree with its record, and the rest of its flags are restored. For NULL,
 * it makes a name up.
 */
int workspace_adopt(struct workspace *workspace, const char *name, struct plan *plan);
/* The same, for one that must exist. */
int workspace_adopt_existing(struct workspace *workspace, const char *name, struct plan *plan);

/* Adopts one that exists, and gives its policy as that now stands, or NULL. */
const struct policy *workspace_policy(struct workspace *workspace, const char *name);

/* Joins it, starting it first if need be. `plan` is described then, unless it already is. */
int workspace_open(struct workspace *workspace, struct plan *plan, struct sandbox *sandbox);
bool workspace_is_running(const struct workspace *workspace);

/* These two need the lock held. Stopping ends its processes, and keeps its files. */
int workspace_stop(const struct workspace *workspace);
/* Stops it, and forgets its home and its overlay. */
int workspace_reset(const struct workspace *workspace);

/* How many changes wait in its overlay, or -1. */
long workspace_count_changes(const struct workspace *workspace);
/* For one that is `unnamed`, without the lock: removes it, unless it has changes, and then says how
 * to see them. */
int workspace_finish(const struct workspace *workspace);

/* For the commands that containers share. */

/* Whether `name` is a named sandbox under the present --root. */
bool workspace_is_here(const char *name);
int workspace_start(const char *name);
int workspace_delete(const char *name, bool force);
/* Appends a state for each that has no container at present. */
void workspace_list_stopped(json_t *states);
