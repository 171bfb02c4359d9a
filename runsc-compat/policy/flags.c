#include "runsc-compat/policy/flags.h"

#include <pwd.h>
#include <string.h>

#include "base/log.h"
#include "host/failure.h"
#include "host/files.h"
#include "runsc-compat/options.h"

#define SETTINGS_MAX 24
#define FALLBACK_HOME "/home/sandbox"

#define POLICY_ANNOTATION "picket.policy"
#define POLICY_DIRECTORY_DEFAULT "/etc/picket/policies"
#define POLICY_NAME_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"

/* In the order of policy_settings. */
static struct given {
	struct strings list;
	const char *text;
} given[SETTINGS_MAX];

size_t policy_flags(struct flag *into)
{
	size_t count = 0;

	for (const struct setting *setting = policy_settings; setting->key; setting++, count++) {
		ensure(count < SETTINGS_MAX);
		into[count] = (struct flag){
			setting->flag,
			.list = setting->is_list ? &given[count].list : NULL,
			.text = setting->is_list ? NULL : &given[count].text,
			setting->argument,
			setting->help,
			.letter = setting->kind == RULE_ENV ? 'e' : 0,
		};
	}
	into[count++] = (struct flag){ "policy", .text = &options.policy_file, "FILE",
				       "also apply this policy, and trust it" };
	return count;
}

static const char *resolve(const char *path)
{
	scoped_free char *resolved = realpath(path, NULL);

	return resolved ? arena_printf("%s", resolved) : NULL;
}

static const char *find_home(void)
{
	const char *home = resolve(getenv("HOME") ?: "");

	if (!home) {
		const struct passwd *user = getpwuid(geteuid());

		home = user ? resolve(user->pw_dir) : NULL;
	}
	return home && !policy_is_kernel_directory(home) ? home : FALLBACK_HOME;
}

/* Picket's own, under one of the XDG base directories. */
static const char *base_directory(const char *variable, const char *home, const char *fallback)
{
	const char *base = getenv(variable);
	char *path = base && base[0] == '/' ? arena_printf("%s/picket", base)
					    : arena_printf("%s/%s/picket", home, fallback);

	if (path)
		pathname_clean(path);
	return path;
}

/* Its links stay, so that one that is switched to another file is noticed. */
static const char *absolute_path(const char *path)
{
	char *absolute = arena_printf("%s/%s", path[0] == '/' ? "" : resolve(".") ?: "", path);

	if (absolute)
		pathname_clean(absolute);
	return absolute;
}

static void add_pair(struct strings *pairs, const char *name, const char *value)
{
	strings_add(pairs, name);
	strings_add(pairs, value);
}

int policy_request_from_flags(struct policy_request *request)
{
	const char *project = resolve(".");
	struct strings pairs = { 0 };

	if (!project)
		return fail_errno("cannot find the current directory");
	for (size_t i = 0; policy_settings[i].key; i++) {
		if (given[i].text)
			add_pair(&pairs, policy_settings[i].flag, given[i].text);
		for (size_t item = 0; item < given[i].list.count; item++)
			add_pair(&pairs, policy_settings[i].flag, given[i].list.items[item]);
	}

	const char *home = find_home();

	*request = (struct policy_request){
		.project = project,
		.host_project = project,
		.home = home,
		.search_path = getenv("PATH") ?: POLICY_SYSTEM_PATH,
		.file = options.policy_file ? absolute_path(options.policy_file) : NULL,
		.config_directory = base_directory("XDG_CONFIG_HOME", home, ".config"),
		.state_directory = base_directory("XDG_STATE_HOME", home, ".local/state"),
		.runtime_directory = options.root,
		.flags = { pairs.items, pairs.count },
	};
	return failure_status();
}

static struct policy *load(const struct policy_request *request)
{
	/* It is never freed, and stays in sight of a leak checker. */
	static struct policy *policy;
	scoped_text struct text problem = { 0 };

	policy = policy_load(request, &problem);
	if (!policy)
		failure_record("%s", problem.bytes ?: "out of memory");
	for (size_t i = 0; policy && i < policy->warnings.count; i++)
		log_warning("%s", policy->warnings.items[i]);
	return policy;
}

struct policy *policy_from_flags(void)
{
	struct policy_request request;

	return policy_request_from_flags(&request) ? NULL : load(&request);
}

/* NULL if it has none, or after a failure. */
static const char *choose_container_policy(const struct config *config)
{
	const char *name = node_string(node_get(config->annotations, POLICY_ANNOTATION), NULL);
	const char *directory = options.policy_directory ?: POLICY_DIRECTORY_DEFAULT;

	if (!name)
		return options.policy_file;
	if (options.policy_file)
		failure_record(
			"the runtime's --policy is fixed; remove the annotation " POLICY_ANNOTATION);
	else if (!name[0] || name[strspn(name, POLICY_NAME_LETTERS)])
		failure_record("the annotation " POLICY_ANNOTATION
			       " must be the NAME of a file %s/NAME.yaml",
			       directory);
	else
		return arena_printf("%s/%s.yaml", directory, name);
	return NULL;
}

static const char *guest_variable(const struct process_config *process, const char *prefix,
				  const char *fallback)
{
	for (size_t i = 0; i < process->environment.count; i++) {
		const char *entry = process->environment.items[i];

		if (!strncmp(entry, prefix, strlen(prefix)) && entry[strlen(prefix)] == '/')
			return entry + strlen(prefix);
	}
	return fallback;
}

/* NULL if it is in a file system of the sentry's own. */
static const char *find_on_host(const struct config *config, const char *path)
{
	for (size_t i = config->mount_count; path && i-- > 0;) {
		const struct mount_config *mount = &config->mounts[i];

		if (!pathname_is_within(path, mount->destination))
			continue;
		if (mount->kind != BOOT_MOUNT_EXPORT)
			return NULL;
		return arena_printf("%s/%s", mount->source, path + strlen(mount->destination));
	}
	return NULL;
}

int policy_for_container(struct config *config)
{
	const char *file = choose_container_policy(config);

	if (!file)
		return failure_status();

	struct policy_request request = {
		.project = absolute_path(config->process.directory),
		.home = absolute_path(guest_variable(&config->process, "HOME=", "/root")),
		.search_path = guest_variable(&config->process, "PATH=", POLICY_SYSTEM_PATH),
		.file = absolute_path(file),
		.root = resolve(config->mounts[0].source),
	};

	request.host_project = find_on_host(config, request.project);
	if (!request.root)
		return fail_errno("cannot find the container's root %s", config->mounts[0].source);
	if (!failure_status())
		config->policy = load(&request);
	return failure_status();
}

int policy_show(const struct policy *policy)
{
	scoped_text struct text text = { 0 };

	policy_print(policy, &text);
	if (text.failed)
		return fail_no_memory();
	return fputs(text.bytes, stdout) < 0 || fflush(stdout)
		       ? fail_errno("cannot print the policy")
		       : 0;
}
