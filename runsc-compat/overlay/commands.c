/* diff, apply and discard: reviewing what a sandbox with --overlay has written, and settling it. */
#include <stdio.h>

#include "host/failure.h"
#include "host/files.h"
#include "runsc-compat/overlay/changes.h"
#include "runsc-compat/overlay/overlay.h"
#include "runsc-compat/workspace/lifetime.h"

static bool names_only;

static int load(struct workspace *workspace, const char *name)
{
	if (workspace_load(workspace, name))
		return -1;
	if (!workspace_has_flag(workspace, "overlay"))
		return fail(
			"sandbox %s writes straight to %s; only one made with --overlay has changes to review",
			name, workspace->project);
	return 0;
}

static int find_changes(const struct workspace *workspace, struct store *store,
			struct changes *changes)
{
	return store_open(store, workspace_path(workspace, "overlay"), workspace->project)
		       ?: changes_find(store, changes);
}

static int run_diff(char **operands)
{
	scoped_store struct store store = { 0 };
	scoped_changes struct changes changes = { 0 };
	struct workspace workspace;

	if (load(&workspace, operands[0]) || find_changes(&workspace, &store, &changes))
		return -1;
	return changes_print(&store, &changes, names_only);
}

/* Operands are as `picket diff` shows them, or absolute. The results are relative and clean. */
static int read_paths(char **operands, const char *project, struct strings *paths)
{
	for (; *operands; operands++) {
		char *path = arena_printf("%s/%s", **operands == '/' ? "" : project, *operands);

		if (!path)
			return -1;
		pathname_clean(path);
		if (!pathname_is_within(path, project))
			return fail(
				"%s is outside the project %s; name paths as `picket diff` shows them",
				*operands, project);
		path += strlen(project);
		strings_add(paths, path + (*path == '/'));
	}
	return failure_status();
}

/* Returns how many changes it refused, or -1. */
static long apply(const struct workspace *workspace, const struct strings *paths,
		  const struct policy *policy)
{
	scoped_workspace_lock int lock = workspace_lock(workspace);
	scoped_store struct store store = { 0 };
	scoped_changes struct changes changes = { 0 };
	size_t applied = 0;
	long refused;

	if (lock < 0 || workspace_stop(workspace) || find_changes(workspace, &store, &changes))
		return -1;
	refused = changes_apply(&store, &changes, paths, policy);
	if (refused < 0)
		return -1;
	for (size_t i = 0; i < changes.count; i++)
		applied += changes.items[i].state == APPLIED;
	printf("changes applied: %zu of %zu\n", applied, changes.count);
	return applied < changes.count ? refused : overlay_discard(store.directory);
}

static int discard(const struct workspace *workspace)
{
	scoped_workspace_lock int lock = workspace_lock(workspace);

	if (lock < 0 || workspace_stop(workspace))
		return -1;
	return overlay_discard(workspace_path(workspace, "overlay"));
}

/* A sandbox that nobody named is kept only for the sake of its changes. */
static int finish(const struct workspace *workspace)
{
	return workspace->unnamed ? workspace_finish(workspace) : 0;
}

static int run_apply(char **operands)
{
	struct workspace workspace;
	struct strings paths = { 0 };
	const struct policy *policy;
	long refused;

	if (load(&workspace, operands[0]) || read_paths(operands + 1, workspace.project, &paths))
		return -1;
	policy = workspace_policy(&workspace, operands[0]);
	refused = policy ? apply(&workspace, &paths, policy) : -1;
	if (refused < 0 || finish(&workspace))
		return -1;
	return refused ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int run_discard(char **operands)
{
	struct workspace workspace;

	return load(&workspace, operands[0]) ?: discard(&workspace) ?: finish(&workspace);
}

static const struct flag diff_flags[] = {
	{ "names", .on = &names_only, .help = "list the files, without their lines" },
	{ 0 },
};

const struct command command_diff = {
	"diff",
	"NAME",
	"show what a sandbox with --overlay has changed",
	"picket diff task",
	1,
	1,
	.flags = diff_flags,
	.run = run_diff,
};

const struct command command_apply = {
	"apply",
	"NAME [PATH...]",
	"stop a sandbox with --overlay and carry its changes into the project",
	"picket apply task src/",
	1,
	ANY_NUMBER,
	.run = run_apply,
};

const struct command command_discard = {
	"discard",
	"NAME",
	"stop a sandbox with --overlay and forget its changes",
	"picket discard task",
	1,
	1,
	.run = run_discard,
};
