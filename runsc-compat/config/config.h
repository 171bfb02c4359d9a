/* What a container is to be: an OCI config.json, checked, or what `picket do` makes up. */
#pragma once

#include <linux/filter.h>

#include "runsc-compat/document.h"
#include "sentry/boot/protocol.h"

#define OCI_VERSION "1.2.0"

struct process_config {
	struct strings arguments, environment;
	const char *directory;
	struct boot_identity identity;
	bool oom_score_given;
	gid_t *groups;
	size_t group_count;
	bool terminal;
	unsigned short rows, columns;
};

struct mount_config {
	enum boot_mount_kind kind;
	const char *destination; /* absolute and clean */
	const char *type, *source;
	const char *data;    /* the options that are the file system's own */
	unsigned long flags; /* MS_RDONLY and its kin; MS_REC for an export with its submounts */
	unsigned long propagation;
	int memory_file; /* if not 0, a sealed one that is exported; `source` then only names it */
};

struct device_config {
	const char *path;
	uint32_t mode, major, minor, uid, gid;
};

struct namespace_path {
	int type; /* a CLONE_NEW flag */
	const char *path;
};

struct namespaces_config {
	int created; /* CLONE_NEW flags */
	int joined;
	struct namespace_path *paths;
	size_t path_count;
	const char *uid_map, *gid_map; /* as /proc takes them */
	bool single_id;		       /* the maps give the caller its own ids, with no root */
};

/* Zero leaves a setting as it is; -1 lifts a limit. */
struct resources {
	int64_t memory, memory_reservation, memory_and_swap;
	int64_t pids;
	int64_t cpu_quota;
	uint64_t cpu_period, cpu_shares;
	const char *cpus, *memory_nodes;
	struct node all; /* for the settings that only cgroups care about */
};

struct config {
	const char *bundle;
	struct process_config process;
	const char *hostname, *domainname;

	struct mount_config *mounts; /* the first is the root */
	size_t mount_count;
	struct device_config *devices;
	size_t device_count;
	struct strings masked_paths, read_only_paths;

	struct namespaces_config namespaces;
	struct strings sysctls; /* names and values in turn */
	struct sock_fprog seccomp;
	const char *cgroups_path;
	struct resources resources;
	struct node process_json, hooks, annotations;

	uint32_t idle_seconds;
	const struct policy *policy; /* NULL for a container without one */
	bool host_network, ordinary_init;
};

/* All of these return 0 or -1. */

int config_load(const char *bundle, struct config *config);

int config_read_process(struct node node, struct process_config *process);
int config_read_mounts(struct node root, struct config *config);
int config_read_devices(struct node list, struct config *config);
int config_read_namespaces(struct node platform, struct namespaces_config *namespaces);
int config_read_resources(struct node node, struct resources *resources);
int config_read_seccomp(struct node profile, struct sock_fprog *program);

/* Says what is left out of a process. Call it last, so that a refusal stays one line. */
void config_warn_of_process(struct node node);

/* Adds NAME=VALUE, in place of any earlier value. */
int environment_set(struct strings *environment, const char *entry);

/* Lays the limits that `resources` sets over those in `limits`. */
void resources_to_limits(const struct resources *resources, struct boot_limits *limits);

/* The bit for a name such as "CAP_KILL", or 0. */
uint64_t capability_from_name(const char *name);

/* For `picket features`. */
extern const struct named_value capability_names[], namespace_names[];
extern const struct named_value seccomp_actions[], seccomp_operators[], seccomp_flags[];
json_t *mount_option_list(void);
