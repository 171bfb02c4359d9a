/* The "process" object, of a config.json or of `picket exec --process`. */
#include <limits.h>
#include <linux/capability.h>
#include <search.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "host/failure.h"
#include "runsc-compat/config/config.h"

#define NAMED(constant)             \
	{                           \
#constant, constant \
	}
#define DEFAULT_UMASK 022
#define VARIABLES_MAX 16384
#define CAPABILITY_WARNINGS_MAX 16

/* clang-format off */
const struct named_value capability_names[] = {
	NAMED(CAP_CHOWN), NAMED(CAP_DAC_OVERRIDE), NAMED(CAP_DAC_READ_SEARCH), NAMED(CAP_FOWNER),
	NAMED(CAP_FSETID), NAMED(CAP_KILL), NAMED(CAP_SETGID), NAMED(CAP_SETUID),
	NAMED(CAP_SETPCAP), NAMED(CAP_LINUX_IMMUTABLE), NAMED(CAP_NET_BIND_SERVICE),
	NAMED(CAP_NET_BROADCAST), NAMED(CAP_NET_ADMIN), NAMED(CAP_NET_RAW), NAMED(CAP_IPC_LOCK),
	NAMED(CAP_IPC_OWNER), NAMED(CAP_SYS_MODULE), NAMED(CAP_SYS_RAWIO), NAMED(CAP_SYS_CHROOT),
	NAMED(CAP_SYS_PTRACE), NAMED(CAP_SYS_PACCT), NAMED(CAP_SYS_ADMIN), NAMED(CAP_SYS_BOOT),
	NAMED(CAP_SYS_NICE), NAMED(CAP_SYS_RESOURCE), NAMED(CAP_SYS_TIME),
	NAMED(CAP_SYS_TTY_CONFIG), NAMED(CAP_MKNOD), NAMED(CAP_LEASE), NAMED(CAP_AUDIT_WRITE),
	NAMED(CAP_AUDIT_CONTROL), NAMED(CAP_SETFCAP), NAMED(CAP_MAC_OVERRIDE),
	NAMED(CAP_MAC_ADMIN), NAMED(CAP_SYSLOG), NAMED(CAP_WAKE_ALARM), NAMED(CAP_BLOCK_SUSPEND),
	NAMED(CAP_AUDIT_READ), NAMED(CAP_PERFMON), NAMED(CAP_BPF), NAMED(CAP_CHECKPOINT_RESTORE),
	{ 0 }
};

static const struct named_value rlimit_names[] = {
	NAMED(RLIMIT_NOFILE), NAMED(RLIMIT_CPU), NAMED(RLIMIT_FSIZE), NAMED(RLIMIT_DATA),
	NAMED(RLIMIT_STACK), NAMED(RLIMIT_CORE), NAMED(RLIMIT_RSS), NAMED(RLIMIT_NPROC),
	NAMED(RLIMIT_MEMLOCK), NAMED(RLIMIT_AS), NAMED(RLIMIT_LOCKS), NAMED(RLIMIT_SIGPENDING),
	NAMED(RLIMIT_MSGQUEUE), NAMED(RLIMIT_NICE), NAMED(RLIMIT_RTPRIO), NAMED(RLIMIT_RTTIME),
	{ 0 }
};
/* clang-format on */

uint64_t capability_from_name(const char *name)
{
	const struct named_value *entry = named_value_find(capability_names, name);

	return entry ? BIT(entry->value) : 0;
}

static uint64_t read_capability_set(struct node list)
{
	struct strings names = node_strings(list);
	uint64_t set = 0;

	for (size_t i = 0; i < names.count; i++)
		set |= capability_from_name(names.items[i]);
	return set;
}

static void read_capabilities(struct node sets, struct boot_identity *identity)
{
	identity->effective = read_capability_set(node_get(sets, "effective"));
	identity->permitted = read_capability_set(node_get(sets, "permitted"));
	identity->inheritable = read_capability_set(node_get(sets, "inheritable"));
	identity->bounding = read_capability_set(node_get(sets, "bounding"));
	identity->ambient = read_capability_set(node_get(sets, "ambient"));
}

static void read_rlimits(struct node list, struct boot_identity *identity)
{
	for (size_t i = 0; i < node_length(list) && !failure_message(); i++) {
		struct node item = node_at(list, i);
		unsigned long resource = node_choice(node_get(item, "type"), rlimit_names);
		struct rlimit *limit = &identity->rlimits[resource];

		limit->rlim_cur = node_unsigned(node_get(item, "soft"), 0);
		limit->rlim_max = node_unsigned(node_get(item, "hard"), 0);
		if (limit->rlim_cur > limit->rlim_max)
			node_complain(item, "has a soft limit above its hard limit");
		identity->rlimits_given |= BIT(resource);
	}
}

static uint32_t read_id(struct node node)
{
	uint32_t id = node_u32(node, 0);

	if (id == UINT32_MAX)
		node_complain(node, "must be below %u", UINT32_MAX);
	return id;
}

static void read_user(struct node user, struct process_config *process)
{
	struct node groups = node_get(user, "additionalGids");
	size_t count = node_length(groups);

	process->identity.uid = read_id(node_get(user, "uid"));
	process->identity.gid = read_id(node_get(user, "gid"));
	process->identity.umask = node_u32(node_get(user, "umask"), DEFAULT_UMASK) & 0777;
	if (count > NGROUPS_MAX)
		node_complain(groups, "has more than %d groups", NGROUPS_MAX);
	else
		process->groups = arena_array(gid_t, count);
	while (process->groups && process->group_count < count) {
		process->groups[process->group_count] =
			read_id(node_at(groups, process->group_count));
		process->group_count++;
	}
}

static int compare_variables(const char *a, const char *b)
{
	return strncmp(a, b, strcspn(b, "=") + 1);
}

int environment_set(struct strings *environment, const char *entry)
{
	for (size_t i = 0; entry && i < environment->count; i++) {
		if (!compare_variables(environment->items[i], entry)) {
			environment->items[i] = entry;
			return 0;
		}
	}
	return strings_add(environment, entry);
}

static int compare_slots(const void *a, const void *b)
{
	return compare_variables(*(const char *const *)a, *(const char *const *)b);
}

static void leave_slot(void *slot)
{
}

/* As environment_set() of each in turn, which would take seconds for a long list. */
static void merge_variables(struct strings *entries)
{
	void *slots = NULL;
	size_t kept = 0;

	for (size_t i = 0; i < entries->count; i++) {
		const char **slot = &entries->items[kept];

		*slot = take(entries->items[i]);

		const char ***first = tsearch(slot, &slots, compare_slots);

		if (!first)
			failure_record("out of memory");
		else if (*first == slot)
			kept++;
		else
			**first = take(*slot);
	}
	entries->count = kept;
	tdestroy(slots, leave_slot);
}

static void read_environment(struct node list, struct process_config *process)
{
	struct strings entries = node_strings(list);

	if (entries.count > VARIABLES_MAX)
		node_complain(list, "has more than the limit of %d variables", VARIABLES_MAX);
	for (size_t i = 0; i < entries.count && !failure_message(); i++)
		if (entries.items[i][0] == '=' || !strchr(entries.items[i], '='))
			node_complain(node_at(list, i), "must have the form NAME=VALUE");
	if (!failure_message())
		merge_variables(&entries);
	process->environment = entries;
}

static void read_oom_score(struct node node, struct process_config *process)
{
	int64_t score = node_signed(node, 0);

	if (score < -OOM_SCORE_MAX || score > OOM_SCORE_MAX)
		node_complain(node, "must be between %d and %d", -OOM_SCORE_MAX, OOM_SCORE_MAX);
	process->identity.oom_score_adjustment = (int32_t)score;
	process->oom_score_given = node.value;
}

int config_read_process(struct node node, struct process_config *process)
{
	struct node arguments = node_get(node, "args"), directory = node_get(node, "cwd");
	struct node size = node_get(node, "consoleSize");

	if (!node.value)
		return node_fail(node, "is missing; `picket spec` writes an example");
	process->arguments = node_strings(arguments);
	if (!process->arguments.count)
		return node_fail(arguments, "must name a command");
	process->directory = node_required_string(directory);
	if (process->directory[0] != '/')
		return node_fail(directory, "must be an absolute path");

	process->terminal = node_bool(node_get(node, "terminal"));
	process->rows = node_u32(node_get(size, "height"), 0);
	process->columns = node_u32(node_get(size, "width"), 0);
	process->identity.no_new_privileges = node_bool(node_get(node, "noNewPrivileges"));
	read_environment(node_get(node, "env"), process);
	read_user(node_get(node, "user"), process);
	read_capabilities(node_get(node, "capabilities"), &process->identity);
	read_rlimits(node_get(node, "rlimits"), &process->identity);
	read_oom_score(node_get(node, "oomScoreAdj"), process);
	node_string(node_get(node, "apparmorProfile"), NULL);
	node_string(node_get(node, "selinuxLabel"), NULL);
	return failure_status();
}

/*
 * A host security module sees Picket's syscalls and not the guest's, so it cannot do what a profile
 * for the guest says. Engines set one by default, so this cannot be an error.
 */
static void warn_of_label(struct node node)
{
	const char *label = node_string(node, "");

	if (label[0] && strcmp(label, "unconfined") != 0)
		log_warning("%s \"%s\" is not applied: guest syscalls do not reach the host",
			    node.place, label);
}

/* The specification asks for a warning: not granting one restricts nothing less. */
static void warn_of_capabilities(struct node sets)
{
	static const char *const kinds[] = { "effective", "permitted", "inheritable", "bounding",
					     "ambient" };
	size_t warnings = 0;

	for (size_t kind = 0; kind < ARRAY_SIZE(kinds); kind++) {
		struct node list = node_get(sets, kinds[kind]);

		for (size_t i = 0; i < node_length(list) && warnings < CAPABILITY_WARNINGS_MAX;
		     i++) {
			const char *name = node_string(node_at(list, i), "");

			if (capability_from_name(name))
				continue;
			log_warning("ignoring the unknown capability %s", name);
			warnings++;
		}
	}
}

void config_warn_of_process(struct node node)
{
	warn_of_capabilities(node_get(node, "capabilities"));
	warn_of_label(node_get(node, "apparmorProfile"));
	warn_of_label(node_get(node, "selinuxLabel"));
}
