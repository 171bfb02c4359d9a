#include "runsc-compat/workspace/lifetime.h"

#include <string.h>
#include <sys/random.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "host/failure.h"
#include "runsc-compat/options.h"
#include "runsc-compat/overlay/overlay.h"
#include "runsc-compat/policy/flags.h"
#include "runsc-compat/workspace/settings.h"

/* CONTAINER_STOPPED if it has no record, or -1. */
static int load_container(const struct workspace *workspace, struct container *container)
{
	const char *our_root = options.root;
	int status = CONTAINER_STOPPED;

	*container = (struct container){ .pidfd = -1 };
	options.root = workspace->root;
	if (container_exists(workspace->name))
		status = container_load(container, workspace->name)
				 ?: (int)container_status(container);
	options.root = our_root;
	if (status >= 0 && container->id && container->bundle[0] &&
	    strcmp(container->bundle, workspace->directory) != 0)
		return fail("a container is named %s too; delete it, or choose another name",
			    workspace->name);
	return status;
}

bool workspace_is_running(const struct workspace *workspace)
{
	struct container container;
	int status = load_container(workspace, &container);

	container_close(&container);
	return status == CONTAINER_RUNNING || status == CONTAINER_PAUSED;
}

int workspace_stop(const struct workspace *workspace)
{
	struct container container;
	int result = load_container(workspace, &container) < 0 ? -1 : 0;

	if (!result && container.id)
		result = container_destroy(&container);
	container_close(&container);
	return result;
}

static const char *absolute_root(void)
{
	scoped_free char *here = options.root[0] == '/' ? NULL : getcwd(NULL, 0);

	return here ? arena_printf("%s/%s", here, options.root) : options.root;
}

int workspace_adopt_existing(struct workspace *workspace, const char *name, struct plan *plan)
{
	if (workspace_load(workspace, name) || settings_restore(workspace))
		return -1;
	options.root = absolute_root();
	plan->workspace = workspace;
	if (chdir(workspace->project))
		return fail_errno("cannot enter %s, the project of sandbox %s", workspace->project,
				  name);
	return 0;
}

/* It is recorded only once its flags are known to be good, since they are fixed from then on. */
static int create(struct workspace *workspace, struct plan *plan)
{
	scoped_free char *here = getcwd(NULL, 0);

	if (!here)
		return fail_errno("cannot find the current directory");
	workspace->project = arena_printf("%s", here);
	workspace->root = options.root = absolute_root();
	workspace->created = container_timestamp();
	workspace->flags = settings_record();
	workspace->is_new = true;
	plan->workspace = workspace;
	if (container_exists(workspace->name))
		failure_record("a container is named %s already; delete it, or choose another name",
			       workspace->name);
	if (!failure_status() && !plan_describe(plan, NULL) && !workspace_save(workspace))
		return 0;
	remove_tree(workspace->directory);
	return -1;
}

static const char *unused_name(void)
{
	const char *name;
	uint32_t number;

	do {
		ensure(getrandom(&number, sizeof(number), 0) == sizeof(number));
		name = arena_printf("box-%08x", number) ?: "";
	} while (workspace_exists(name));
	return name;
}

int workspace_adopt(struct workspace *workspace, const char *name, struct plan *plan)
{
	if (workspace_locate(workspace, name ?: unused_name()))
		return -1;
	workspace->unnamed = !name;

	scoped_workspace_lock int lock = workspace_lock(workspace);

	if (lock < 0)
		return -1;
	return name && workspace_exists(name) ? workspace_adopt_existing(workspace, name, plan)
					      : create(workspace, plan);
}

const struct policy *workspace_policy(struct workspace *workspace, const char *name)
{
	return workspace_adopt_existing(workspace, name, &(struct plan){ 0 }) ? NULL
									      : policy_from_flags();
}

static int start(struct workspace *workspace, struct plan *plan, struct sandbox *sandbox)
{
	if (workspace_stop(workspace) || plan_describe(plan, NULL))
		return -1;
	if (strcmp(workspace->root, options.root) != 0) {
		workspace->root = options.root;
		if (workspace_save(workspace))
			return -1;
	}
	if (!sandbox_start_named(sandbox, plan, workspace->name, workspace_path(workspace, "log")))
		return 0;
	/* A limit that this host cannot set, say, must not stick to the name. */
	if (workspace->is_new)
		remove_tree(workspace->directory);
	return -1;
}

int workspace_open(struct workspace *workspace, struct plan *plan, struct sandbox *sandbox)
{
	scoped_workspace_lock int lock = workspace_lock(workspace);
	int status = lock < 0 ? -1 : load_container(workspace, &sandbox->container);

	if (status < 0)
		return -1;
	if (!workspace_exists(workspace->name)) {
		rmdir(workspace->directory);
		return fail("sandbox %s has been deleted", workspace->name);
	}
	if (status == CONTAINER_PAUSED)
		return fail("sandbox %s is paused; `picket resume %s` continues it",
			    workspace->name, workspace->name);
	if (status == CONTAINER_RUNNING)
		return sandbox_join(sandbox, workspace_path(workspace, "log"));
	container_close(&sandbox->container);
	return start(workspace, plan, sandbox);
}

int workspace_reset(const struct workspace *workspace)
{
	if (workspace_stop(workspace))
		return -1;
	if (workspace_has_flag(workspace, "overlay") &&
	    overlay_discard(workspace_path(workspace, "overlay")))
		return -1;
	return remove_tree(workspace_path(workspace, "home"));
}

long workspace_count_changes(const struct workspace *workspace)
{
	if (!workspace_has_flag(workspace, "overlay"))
		return 0;

	json_auto_t *changes =
		overlay_changes(workspace_path(workspace, "overlay"), workspace->project);

	return changes ? (long)json_array_size(changes) : -1;
}

/* The record goes last, so that an interrupted removal can be run again. */
static int remove_workspace(const struct workspace *workspace)
{
	if (workspace_stop(workspace) || remove_tree(workspace_path(workspace, "overlay")) ||
	    remove_tree(workspace_path(workspace, "home")))
		return -1;
	return remove_tree(workspace->directory);
}

int workspace_finish(const struct workspace *workspace)
{
	scoped_workspace_lock int lock = workspace_lock(workspace);
	long changes =
		lock < 0 || workspace_stop(workspace) ? -1 : workspace_count_changes(workspace);

	if (changes <= 0)
		return changes ? -1 : remove_workspace(workspace);
	log_error(
		"%ld %s for review: `picket diff %s`, then `picket apply %s` or `picket discard %s`",
		changes, changes == 1 ? "change waits" : "changes wait", workspace->name,
		workspace->name, workspace->name);
	return 0;
}

bool workspace_is_here(const char *name)
{
	struct workspace workspace;
	struct container container;

	if (!workspace_exists(name))
		return false;

	bool here = !workspace_load(&workspace, name) && !strcmp(workspace.root, absolute_root()) &&
		    load_container(&workspace, &container) >= 0;

	if (here)
		container_close(&container);
	failure_clear();
	return here;
}

int workspace_start(const char *name)
{
	struct sandbox sandbox = SANDBOX_INIT;
	struct workspace workspace;
	struct plan plan = { 0 };

	return workspace_adopt_existing(&workspace, name, &plan)
		       ?: workspace_open(&workspace, &plan, &sandbox);
}

int workspace_delete(const char *name, bool force)
{
	struct workspace workspace;

	if (workspace_load(&workspace, name))
		return -1;

	scoped_workspace_lock int lock = workspace_lock(&workspace);

	if (lock < 0)
		return -1;
	if (!force && workspace_is_running(&workspace))
		return fail("sandbox %s is running; stop it, or use --force", name);
	if (!force && workspace_count_changes(&workspace))
		return fail(
			"sandbox %s has changes that would be lost; apply or discard them, or use --force",
			name);
	return remove_workspace(&workspace);
}

void workspace_list_stopped(json_t *states)
{
	struct strings names = workspace_names();
	struct workspace workspace;

	for (size_t i = 0; i < names.count; i++) {
		if (container_exists(names.items[i]) || !workspace_is_here(names.items[i]) ||
		    workspace_load(&workspace, names.items[i]))
			continue;

		struct container container = {
			.id = workspace.name,
			.bundle = workspace.directory,
			.rootfs = "",
			.created = workspace.created,
		};

		json_array_append_new(states, container_state(&container, CONTAINER_STOPPED));
	}
}
