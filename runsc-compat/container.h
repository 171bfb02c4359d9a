/*
 * A container's record, in a directory of its own under --root:
 *
 *	state.json	all that is known before anything is made, so that `delete` can undo it
 *	pid		the gofer and when it started, once there is one
 *	warden, clerk	the same of those two, if its policy needs them
 *	created		there until `start`
 *	status		the guest's exit status, once the gofer has written it
 *	control		the sentry's socket
 *
 * Whether it still runs is never recorded, but asked of the host. Functions return 0 or -1.
 */
#pragma once

#include "runsc-compat/cgroup/cgroup.h"
#include "runsc-compat/oversight.h"

enum container_status {
	CONTAINER_CREATING,
	CONTAINER_CREATED,
	CONTAINER_RUNNING,
	CONTAINER_PAUSED,
	CONTAINER_STOPPED,
};

struct container {
	const char *id, *directory;
	const char *bundle, *rootfs, *created;
	struct node process, hooks, annotations;
	struct cgroup cgroup;
	struct boot_limits limits;
	bool foreign_protocol; /* its sentry is of another version */

	pid_t pid;
	int pidfd; /* -1 unless the gofer was found alive */
};

/* Claims the id and writes the record. It counts as being created while this process lives. */
int container_create(struct container *container, const char *id, const struct config *config);
int container_save(const struct container *container);
int container_set_pid(struct container *container, pid_t pid);
/* container_destroy() will wait for them, so its caller must hold no socket to either. */
int container_set_overseers(const struct container *container, struct overseers pids);
int container_mark_created(const struct container *container);

/* Gives the descriptor to which the gofer writes the exit status, as one byte. */
int container_open_status(const struct container *container);

/* The present, as `created` has it. */
const char *container_timestamp(void);

bool container_exists(const char *id);
int container_load(struct container *container, const char *id);
/* The same, but it is a failure unless the container has a sandbox. */
int container_load_live(struct container *container, const char *id);
/* False if its record is gone, or is that of a later container with the same id. */
bool container_is_current(const struct container *container);
void container_close(struct container *container);

enum container_status container_status(const struct container *container);
const char *container_status_name(enum container_status status);
/* As the OCI specification has it, with runc's additions. NULL without memory. */
json_t *container_state(const struct container *container, enum container_status status);

/* Gives a connection to its sentry. */
int container_connect(const struct container *container);
/* Lets its first process run, between the hooks for that. */
int container_start(const struct container *container);
/* Waits for its end, and gives its status as a shell does. */
int container_wait(const struct container *container);
/* Sends SIGKILL to all of it, and does not wait. */
int container_kill(const struct container *container);
/* Kills it, awaits all its processes, removes its cgroup and record, and runs poststop hooks. */
int container_destroy(struct container *container);
