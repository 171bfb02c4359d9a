/*
 * A container's cgroup: one directory under v2, or one in each hierarchy under v1. It holds the
 * gofer, the sentry and the stubs. Functions return 0 or -1 unless they say otherwise.
 */
#pragma once

#include "runsc-compat/config/config.h"

#define CGROUP_MOUNT "/sys/fs/cgroup"
#define CGROUP_HIERARCHIES_MAX 24

struct cgroup_directory {
	const char *controllers; /* as "cpu,cpuacct"; empty under v2 */
	const char *path;
};

/* A zeroed one stands for none. */
struct cgroup {
	bool unified;
	size_t count;
	struct cgroup_directory directories[CGROUP_HIERARCHIES_MAX];
	const char *unit, *slice; /* NULL unless systemd manages it */
};

/* Chooses the directories, and makes nothing. */
int cgroup_plan(struct cgroup *cgroup, const struct config *config, const char *id);

/*
 * Makes the cgroup with its limits, and forks. The child calls cgroup_enter() when the parent has
 * been through cgroup_adopt(). Returns as fork() does. A rootless container with no limits goes
 * without a cgroup if it may not make one.
 */
pid_t cgroup_fork(struct cgroup *cgroup, const struct resources *resources);
int cgroup_adopt(struct cgroup *cgroup, const struct resources *resources, pid_t child);
int cgroup_enter(const struct cgroup *cgroup);

int cgroup_update(const struct cgroup *cgroup, const struct resources *resources);
int cgroup_freeze(const struct cgroup *cgroup, bool frozen);
bool cgroup_is_frozen(const struct cgroup *cgroup);
int cgroup_remove(const struct cgroup *cgroup);

/* In the form of `runc events --stats`. NULL without memory. */
json_t *cgroup_statistics(const struct cgroup *cgroup);
uint64_t cgroup_oom_kills(const struct cgroup *cgroup);

json_t *cgroup_to_json(const struct cgroup *cgroup);
int cgroup_from_json(struct cgroup *cgroup, struct node node);

/* Within this folder. */

/* The path of a file such as "memory.max" in the right hierarchy, or NULL if there is none. */
const char *cgroup_file(const struct cgroup *cgroup, const char *name);
/* Reads such a file. Gives false, and records no failure, if it cannot. */
bool cgroup_read(const struct cgroup *cgroup, const char *name, char *text, size_t size);

int cgroup_write_limits(const struct cgroup *cgroup, const struct resources *resources);
/* How many host tasks it takes to run this many in the guest. */
uint64_t cgroup_host_tasks(uint64_t guest_tasks);
/* The cgroup v2 weight for these v1 shares. */
uint64_t cgroup_cpu_weight(uint64_t shares);
