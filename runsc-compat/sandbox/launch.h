/*
 * Starting a sandbox's processes.
 *
 *	command line --fork--> usher --fork--> gofer --exec--> sentry
 *
 * The usher lives only to enter the cgroup and the namespaces, so that the gofer is born in them as
 * pid 1. When it exits, the gofer passes to the nearest subreaper: the engine's shim, or a command
 * line that stays in the foreground. The gofer starts the sentry, builds its own root while that
 * boots, and then waits to be told to go on. If the command line dies first, so do they all.
 */
#pragma once

#include "runsc-compat/container.h"
#include "runsc-compat/guest_stdio.h"

struct launch {
	const struct config *config;
	const struct stdio *stdio;
	struct container *container; /* NULL for `picket do`, whose sandbox ends with its caller */
	bool attached;		     /* it ends with its caller even though it is a container */

	/* Set by sandbox_launch(). */
	pid_t gofer;
	int control;		   /* a connection to the sentry */
	bool namespaces_blameless; /* whatever failed, it was not the namespaces */

	/* For the children. */
	int sentry_control, sentry_program, status_file;
};

/*
 * Returns 0 with the sandbox ready for CONTROL_START, or -1. The caller then destroys
 * the container, if there is one.
 */
int sandbox_launch(struct launch *launch);

/* Within this folder. Each reports to the command line on `channel`. */

/* Returns 0 or -1. */
int namespaces_enter(const struct namespaces_config *namespaces, int channel);
/* The command line's side of that. */
int namespaces_map_ids(const struct namespaces_config *namespaces, pid_t usher, int channel);
/* Becomes root of a user namespace, once the caller's own access to files is no longer needed. */
int namespaces_become_root(const struct namespaces_config *namespaces);
/* Names the host, brings up a new network's loopback, and sets its sysctls. */
int namespaces_configure(const struct config *config);

_Noreturn void gofer_main(const struct launch *launch, int channel);
