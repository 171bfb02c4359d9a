/* The command: who it runs as, in which namespaces, and the little that it learns of its caller. */
#include <linux/capability.h>
#include <sched.h>
#include <string.h>
#include <sys/stat.h>

#include "base/log.h"
#include "host/failure.h"
#include "runsc-compat/do/do.h"
#include "warden/policy/load.h"

#define ROOT_CAPABILITIES                                                             \
	(BIT(CAP_CHOWN) | BIT(CAP_DAC_OVERRIDE) | BIT(CAP_FOWNER) | BIT(CAP_FSETID) | \
	 BIT(CAP_KILL) | BIT(CAP_SETGID) | BIT(CAP_SETUID) | BIT(CAP_NET_BIND_SERVICE))

static const char *const passed_variables[] = { "TERM", "LANG", "LC_ALL", "TZ", "USER" };

static bool is_secret(const struct policy *policy, const char *name)
{
	policy_for_each(secret, policy, RULE_SECRET)
		if (!strcmp(secret->variable, name))
			return true;
	return false;
}

/* `entry` is NAME=VALUE, or a NAME whose value is ours. */
static void add_variable(struct process_config *process, const struct policy *policy,
			 const char *entry)
{
	if (strchr(entry, '='))
		environment_set(&process->environment, entry);
	else if (getenv(entry) && !is_secret(policy, entry))
		environment_set(&process->environment, arena_printf("%s=%s", entry, getenv(entry)));
}

static void add_search_directories(struct text *path, const struct policy *policy,
				   const char *directories)
{
	scoped_free char *copy = strdup(directories);

	for (char *rest = copy, *entry; (entry = strsep(&rest, ":"));) {
		scoped_free char *resolved = entry[0] == '/' ? realpath(entry, NULL) : NULL;
		const char *item = resolved ? arena_printf(":%s:", resolved) : NULL;

		if (item && policy_find_share(policy, resolved) && !strstr(path->bytes ?: "", item))
			text_printf(path, "%s", item + !!path->length);
	}
}

/* Ours and then the system's, as far as they are shared. It is built with a colon at each end. */
static const char *make_search_path(const struct policy *policy)
{
	scoped_text struct text path = { 0 };

	add_search_directories(&path, policy, getenv("PATH") ?: "");
	add_search_directories(&path, policy, POLICY_SYSTEM_PATH);
	if (!path.length)
		return "PATH=" POLICY_SYSTEM_PATH;
	return arena_printf("PATH=%.*s", (int)path.length - 2, path.bytes + 1);
}

static int describe_identity(struct process_config *process)
{
	struct boot_identity *identity = &process->identity;
	int group_count = max(getgroups(0, NULL), 0);

	*identity =
		(struct boot_identity){ geteuid(), getegid(), umask(0), .no_new_privileges = true };
	umask(identity->umask);
	if (!identity->uid)
		identity->bounding = identity->permitted = identity->effective = ROOT_CAPABILITIES;
	process->groups = arena_array(gid_t, group_count);
	if (process->groups)
		process->group_count = max(getgroups(group_count, process->groups), 0);
	return failure_status();
}

int do_describe_command(struct process_config *process, const struct policy *policy,
			char **operands)
{
	for (; *operands; operands++)
		strings_add(&process->arguments, *operands);
	environment_set(&process->environment, make_search_path(policy));
	environment_set(&process->environment, arena_printf("HOME=%s", policy->home));
	for (size_t i = 0; i < ARRAY_SIZE(passed_variables); i++)
		add_variable(process, policy, passed_variables[i]);
	policy_for_each(rule, policy, RULE_ENV)
		add_variable(process, policy, rule->text);
	return describe_identity(process);
}

static int describe_namespaces(struct namespaces_config *namespaces)
{
	/* The gofer refuses to make sockets, so a network namespace would add only its cost. */
	namespaces->created = CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS;
	if (!geteuid())
		return 0;
	namespaces->created |= CLONE_NEWUSER;
	namespaces->single_id = true;
	namespaces->uid_map = arena_printf("%u %u 1\n", geteuid(), geteuid());
	namespaces->gid_map = arena_printf("%u %u 1\n", getegid(), getegid());
	return failure_status();
}

/* Its name alone opens nothing, but an agent without its host fails in obscure ways. */
static void suggest_preset(const struct policy *policy, const char *command)
{
	for (const struct preset *preset = policy_presets; preset->name; preset++)
		if (preset->hosts && !strcmp(basename(command), preset->name) &&
		    !policy_has_egress(policy))
			log_warning(
				"%s has no network here; add --preset %s, or run `picket init %s` once",
				preset->name, preset->name, preset->name);
}

int do_describe(struct config *config, const struct policy *policy, char **operands)
{
	config->policy = policy;
	config->ordinary_init = true;
	if (operands[0])
		suggest_preset(policy, operands[0]);
	if (do_describe_mounts(config, policy) ||
	    do_describe_command(&config->process, policy, operands))
		return -1;
	return describe_namespaces(&config->namespaces);
}
