/*
 * What a named sandbox keeps between runs and across reboots, in $XDG_STATE_HOME/picket/workspaces:
 *
 *	NAME/workspace.json	its version, its project, and the flags that it was made with
 *	NAME/log		what the sandbox has said since it last started, denials included
 *	NAME/home/		with --persist
 *	NAME/overlay/		with --overlay; the overlay code's own
 *
 * While it runs it is also an ordinary container, whose id is NAME. Functions return 0 or -1.
 */
#pragma once

#include "runsc-compat/document.h"

struct workspace {
	const char *name, *directory;
	const char *project; /* where it was made, and where its commands start */
	const char *root;    /* the --root under which it last ran */
	const char *created;
	json_t *flags; /* by name */
	bool unnamed;  /* Picket chose its name, and it lasts only while it has changes to review */
	bool is_new;   /* this process made it */
};

/* A --root for an ordinary user who has no runtime directory, or NULL. */
const char *workspace_spare_root(void);

bool workspace_exists(const char *name);
/* Fills in `name` and `directory`, and touches no file. */
int workspace_locate(struct workspace *workspace, const char *name);
int workspace_load(struct workspace *workspace, const char *name);
int workspace_save(const struct workspace *workspace);
/* The names of all of them. */
struct strings workspace_names(void);

/* Without memory, gives a path that names nothing. */
const char *workspace_path(const struct workspace *workspace, const char *entry);
bool workspace_has_flag(const struct workspace *workspace, const char *flag);

/* Keeps others from starting, stopping or removing it. Makes its directory. Gives a descriptor. */
int workspace_lock(const struct workspace *workspace);
void workspace_unlock(const int *lock);
#define scoped_workspace_lock __attribute__((cleanup(workspace_unlock)))

/* Keeps a value for as long as the command lasts, and gives it back. */
json_t *json_keep(json_t *value);

/* Removes a directory and all below it, whatever its depth and modes, and follows no link. */
int remove_tree(const char *path);
