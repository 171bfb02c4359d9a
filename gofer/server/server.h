/*
 * The gofer: the only process of a sandbox that opens host files. It serves on threads of its own
 * and leaves the main thread to the caller, which goes through these steps in order:
 *
 *	gofer_lanes_create()	before the sentry is launched
 *	gofer_server_prepare()	in the gofer's process, while the host's /proc is still in sight
 *	gofer_export_add(), gofer_operations_add()
 *	gofer_server_start()	after the last fork, setns, pivot_root and change of credentials
 *	jail_enter(&jail_gofer_filter)
 *
 * Those that return int give 0 or -errno unless they say otherwise.
 */
#pragma once

#include "gofer/protocol.h"

struct policy;

/* Close-on-exec socket pairs. The launcher moves sentry[i] to JAIL_GOFER_FD_FIRST + i. */
struct gofer_lanes {
	int gofer[GOFER_LANES], sentry[GOFER_LANES];
};

int gofer_lanes_create(struct gofer_lanes *lanes);

int gofer_server_prepare(void);

/*
 * Offers a directory or a single file, given by a descriptor (O_PATH will do) that is taken over.
 * `path`, which is borrowed for good, is where the guest sees it, with no "." or "..".
 * Returns the export's number, counting from 0, or -errno.
 */
int gofer_export_add(int fd, bool read_only, const char *path);

/* Optional. Takes over the root of a host tmpfs, for GOFER_POOL_FILE to make files in. */
int gofer_pool_add(int fd, uint64_t mount);

/*
 * Optional. The policy is borrowed for good. The programs that it names are looked for at once, so
 * call this where the guest's paths lead to them.
 */
int gofer_set_policy(const struct policy *policy);

/* Optional. Takes over a descriptor of the cgroup's memory.current or memory.usage_in_bytes. */
void gofer_set_memory_counter(int fd);

/*
 * Takes over the gofer's ends. Clears the umask, raises RLIMIT_NOFILE and moves the working
 * directory to /proc/self/fd, where it must stay: the path "7" then means descriptor 7.
 * The threads block every signal.
 */
int gofer_server_start(const struct gofer_lanes *lanes);

/* One request, all of which is hostile, and its reply. */
struct gofer_exchange {
	unsigned op;
	const void *body; /* aligned, and of the size that the operation gave */
	const char *data; /* what is left of it */
	size_t data_size;

	void *reply; /* aligned room for GOFER_DATA_MAX bytes, not cleared */
	size_t reply_size;
	int reply_fd; /* -1, or a descriptor to send, which is then closed */
};

/* Handlers run on several threads at once, and must not wait for a peer. */
struct gofer_operation {
	unsigned op;
	size_t body_size;
	long (*handle)(struct gofer_exchange *exchange); /* NULL ends a table */
};

void gofer_operations_add(const struct gofer_operation *table);

/* Carries out the request in `exchange->data`, an aligned copy that is the gofer's alone. */
long gofer_dispatch(struct gofer_exchange *exchange);

/* Takes the next string from the data. NULL if there is none, or it is longer than `limit`. */
const char *gofer_take_string(struct gofer_exchange *exchange, size_t limit);

/* Makes the reply `size` cleared bytes, and returns them. */
void *gofer_reply(struct gofer_exchange *exchange, size_t size);
