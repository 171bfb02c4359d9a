#include "runsc-compat/workspace/plan.h"

#include <signal.h>
#include <string.h>
#include <sys/mount.h>

#include "base/log.h"
#include "host/failure.h"
#include "host/files.h"
#include "runsc-compat/do/do.h"
#include "runsc-compat/options.h"
#include "runsc-compat/overlay/overlay.h"
#include "runsc-compat/policy/flags.h"
#include "runsc-compat/publish.h"
#include "runsc-compat/sandbox/warden.h"
#include "runsc-compat/workspace/settings.h"

static int keep_home(struct config *config, const char *directory)
{
	for (size_t i = 0; i < config->mount_count; i++) {
		struct mount_config *mount = &config->mounts[i];

		if (mount->kind != BOOT_MOUNT_INTERNAL ||
		    strcmp(mount->destination, config->policy->home) != 0)
			continue;
		*mount =
			(struct mount_config){ BOOT_MOUNT_EXPORT, mount->destination,
					       .source = directory, .flags = MS_NOSUID | MS_NODEV };
		return 0;
	}
	return fail(
		"--persist gives the sandbox a home of its own, but the policy shares yours; drop one of the two");
}

int plan_describe(struct plan *plan, char **operands)
{
	struct config *config = &plan->config;

	if (plan->described)
		return 0;

	const struct policy *policy = policy_from_flags();

	if (!policy || do_describe(config, policy, operands ?: (char *[]){ NULL }) ||
	    settings_apply(config))
		return -1;
	if (settings.persist && keep_home(config, workspace_path(plan->workspace, "home")))
		return -1;
	if (plan_needs_cgroup(plan) && options.ignore_cgroups)
		return fail("--memory and --cpus need a cgroup; drop them, or --ignore-cgroups");
	plan->described = true;
	return 0;
}

bool plan_needs_cgroup(const struct plan *plan)
{
	return plan->config.resources.memory || plan->config.resources.cpu_quota;
}

/* Where systemd manages the user's cgroups, they are to be had only by asking it. */
static bool user_has_systemd(void)
{
	const char *runtime = getenv("XDG_RUNTIME_DIR");

	return options.rootless && runtime && !access(CGROUP_MOUNT "/cgroup.controllers", F_OK) &&
	       !access(arena_printf("%s/systemd/private", runtime) ?: "", F_OK);
}

static json_t *strings_to_json(const struct strings *strings)
{
	json_t *array = json_array();

	for (size_t i = 0; i < strings->count; i++)
		if (json_array_append_new(array, json_string(strings->items[i])))
			failure_record("the variable %.*s is not UTF-8, so it cannot be recorded",
				       (int)strcspn(strings->items[i], "="), strings->items[i]);
	return array;
}

static json_t *capabilities_to_json(uint64_t set)
{
	json_t *names = json_array();

	for (const struct named_value *entry = capability_names; entry->name; entry++)
		if (set & BIT(entry->value))
			json_array_append_new(names, json_string(entry->name));
	return names;
}

/* As config.json has it, for `picket exec` and later commands to start from. */
static int record_process(struct config *config)
{
	const struct process_config *process = &config->process;
	const struct boot_identity *identity = &process->identity;
	json_t *groups = json_array();

	for (size_t i = 0; i < process->group_count; i++)
		json_array_append_new(groups, json_integer(process->groups[i]));
	config->process_json.value =
		json_pack("{s[s] so ss sb s{sI sI si so} s{so so so}}", "args", "picket-init",
			  "env", strings_to_json(&process->environment), "cwd", process->directory,
			  "noNewPrivileges", identity->no_new_privileges, "user", "uid",
			  (json_int_t)identity->uid, "gid", (json_int_t)identity->gid, "umask",
			  identity->umask, "additionalGids", groups, "capabilities", "bounding",
			  capabilities_to_json(identity->bounding), "permitted",
			  capabilities_to_json(identity->permitted), "effective",
			  capabilities_to_json(identity->effective));
	if (!json_keep(config->process_json.value))
		return fail("the current directory's name is not UTF-8, so it cannot be recorded");
	return failure_status();
}

static int create_container(const struct plan *plan, struct container *container, const char *id)
{
	struct config config = plan->config;

	config.bundle = plan->workspace ? plan->workspace->directory : "";
	config.cgroups_path = "";
	options.systemd_cgroup |= user_has_systemd();
	return record_process(&config) ?: container_create(container, id, &config);
}

static int launch_once(const struct plan *plan, struct launch *launch, const char *id)
{
	if (id && create_container(plan, launch->container, id))
		return -1;
	if (!sandbox_launch(launch))
		return 0;
	if (id)
		container_destroy(launch->container);
	return -1;
}

static bool lacks_cgroup(const struct plan *plan)
{
	return plan_needs_cgroup(plan) && strstr(failure_message(), "has no cgroup");
}

static int launch_with_what_works(struct plan *plan, struct launch *launch, const char *id)
{
	if (!launch_once(plan, launch, id))
		return 0;
	if (lacks_cgroup(plan)) {
		failure_clear();
		return fail(
			"cannot enforce --memory or --cpus without a cgroup of your own; log in through systemd, have one delegated to you, or drop the limit");
	}
	if (launch->namespaces_blameless)
		return -1;
	/* Hosts forbid namespaces in many ways, some of which show only at the first mount. */
	log_debug("going on without namespaces: %s", failure_message());
	failure_clear();
	plan->config.namespaces = (struct namespaces_config){ 0 };
	return launch_once(plan, launch, id);
}

/* At each start, since a reset or `picket apply` may have removed these directories. */
static int provide_storage(struct plan *plan)
{
	struct config *config = &plan->config;

	if (!plan->workspace)
		return 0;
	if (settings.persist && make_directories(workspace_path(plan->workspace, "home"), 0700))
		return fail_errno("cannot make a home in %s", plan->workspace->directory);
	if (!settings.overlay)
		return 0;
	return overlay_configure(config, config->policy->project,
				 workspace_path(plan->workspace, "overlay"));
}

static int publish_ports(int control)
{
	for (size_t i = 0; i < settings.published.count; i++) {
		const char *spec = settings.published.items[i];
		int port = publish_port(control, spec);

		if (port < 0)
			return -1;
		if (!strncmp(spec, "0:", strlen("0:")))
			log_error("port %s is published at 127.0.0.1:%d", spec + strlen("0:"),
				  port);
	}
	return 0;
}

int plan_launch(struct plan *plan, struct launch *launch, const char *id)
{
	struct clerk_request clerk = {
		.sandbox = plan->workspace ? plan->workspace->name : NULL,
		.use_terminal = plan->attached,
		.journal_fd = plan->journal ?: -1,
	};

	if (!provide_storage(plan) && !warden_prepare(&plan->config, clerk) &&
	    !launch_with_what_works(plan, launch, id)) {
		if (!publish_ports(launch->control))
			return 0;
		if (id)
			container_destroy(launch->container);
		else
			kill(launch->gofer, SIGKILL);
	}
	warden_finish();
	return -1;
}
