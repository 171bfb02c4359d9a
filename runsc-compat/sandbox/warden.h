/*
 * Starting the processes that stand beside a sandbox with a policy: the warden, and the clerk. Both
 * stay outside its namespaces, and end by themselves when the gofer does. Functions return 0 or -1.
 */
#pragma once

#include "runsc-compat/oversight.h"
#include "runsc-compat/sandbox/launch.h"

/*
 * Call once before sandbox_launch(), when the configuration is otherwise complete. Starts what the
 * policy needs, gives the guest its placeholders and certificates, and leaves no secret in this
 * process. Of `clerk`, the policy fills in all but `sandbox`, `use_terminal` and `journal_fd`.
 */
int warden_prepare(struct config *config, struct clerk_request clerk);
struct overseers warden_pids(void);

/* Closes our own sockets to the two, so that they end when the gofer does. */
void warden_hang_up(void);
/* For a foreground run whose gofer has ended: waits until all is sent and the audit log sealed. */
void warden_finish(void);

/* Within this folder. */

/* The gofer's sockets to the two. */
struct overseers warden_sockets(void);
/* The memory file that the gofer is to export, or -1. */
int warden_trust_file(void);

/* Once the gofer has its mounts: moves the warden to a container's network, and closes its jail. */
int warden_place(const struct launch *launch);
