/* Cgroups as transient scopes of systemd: the system's, or the user's for a rootless container. */
#pragma once

#include "runsc-compat/cgroup/cgroup.h"

/* Names the unit from a cgroupsPath "SLICE:PREFIX:NAME". Gives its cgroup's path, or NULL. */
const char *systemd_plan(struct cgroup *cgroup, const char *wanted, const char *id);

/* These return 0 or -1, once systemd has done as it was asked. */
int systemd_start_scope(const struct cgroup *cgroup, const struct resources *resources, pid_t pid);
int systemd_set_limits(const struct cgroup *cgroup, const struct resources *resources);

/* An empty scope goes by itself, but not at once, so this does not fail if it is gone. */
void systemd_stop_scope(const struct cgroup *cgroup);
