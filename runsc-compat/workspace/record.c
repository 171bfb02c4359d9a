#include "runsc-compat/workspace/record.h"

#include <dirent.h>
#include <fcntl.h>
#include <pwd.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "host/failure.h"
#include "host/files.h"

#define RECORD_VERSION 1
#define RECORD_FILE "workspace.json"
#define NAME_LENGTH_MAX 64
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-."

static bool name_is_valid(const char *name)
{
	return name[0] && name[0] != '.' && name[0] != '-' && strlen(name) <= NAME_LENGTH_MAX &&
	       !name[strspn(name, NAME_CHARACTERS)];
}

/* NULL if the user has no home. */
static const char *state_path(const char *entry)
{
	const char *state = getenv("XDG_STATE_HOME"), *home = getenv("HOME");

	if (state && state[0] == '/')
		return arena_printf("%s/picket/%s", state, entry);
	if (!home || home[0] != '/') {
		const struct passwd *user = getpwuid(geteuid());

		home = user ? user->pw_dir : NULL;
	}
	return home ? arena_printf("%s/.local/state/picket/%s", home, entry) : NULL;
}

static const char *store_directory(void)
{
	return state_path("workspaces");
}

const char *workspace_spare_root(void)
{
	return state_path("run");
}

bool workspace_exists(const char *name)
{
	const char *store = name_is_valid(name) ? store_directory() : NULL;

	return store && !access(arena_printf("%s/%s/" RECORD_FILE, store, name) ?: "", F_OK);
}

int workspace_locate(struct workspace *workspace, const char *name)
{
	const char *store = store_directory();

	if (!name_is_valid(name))
		return fail(
			"invalid name \"%.80s\"; use up to %d letters, digits and _-. with no dot or dash first",
			name, NAME_LENGTH_MAX);
	if (!store)
		return fail("there is nowhere to keep sandbox %s; set HOME or XDG_STATE_HOME",
			    name);
	*workspace = (struct workspace){ name, arena_printf("%s/%s", store, name) };
	return workspace->directory ? 0 : -1;
}

const char *workspace_path(const struct workspace *workspace, const char *entry)
{
	return arena_printf("%s/%s", workspace->directory, entry) ?: "";
}

int workspace_load(struct workspace *workspace, const char *name)
{
	struct node record;

	if (workspace_locate(workspace, name))
		return -1;
	if (!workspace_exists(name))
		return fail("there is no sandbox named %s; `picket list` shows those that exist",
			    name);
	if (document_load(workspace_path(workspace, RECORD_FILE), &record))
		return -1;
	if (node_unsigned(node_get(record, "version"), 0) != RECORD_VERSION)
		return fail(
			"%s was made by another version of Picket; use that one, or remove the directory",
			workspace->directory);
	workspace->project = node_required_string(node_get(record, "project"));
	workspace->root = node_required_string(node_get(record, "root"));
	workspace->created = node_required_string(node_get(record, "created"));
	workspace->unnamed = node_bool(node_get(record, "unnamed"));
	workspace->flags = node_get(record, "flags").value;
	if (!json_is_object(workspace->flags))
		return node_fail(node_get(record, "flags"), "must be an object");
	return failure_status();
}

int workspace_save(const struct workspace *workspace)
{
	json_t *record = json_pack("{si ss ss ss sO sb}", "version", RECORD_VERSION, "project",
				   workspace->project, "root", workspace->root, "created",
				   workspace->created, "flags", workspace->flags, "unnamed",
				   workspace->unnamed);

	if (!record)
		return fail("cannot record sandbox %s: its directory's name is not UTF-8",
			    workspace->name);
	return document_save(record, workspace_path(workspace, RECORD_FILE), 0600);
}

struct strings workspace_names(void)
{
	struct strings names = { 0 };
	struct dirent **entries = NULL;
	int count = scandir(store_directory() ?: "", &entries, NULL, alphasort);

	for (int i = 0; i < count; i++) {
		if (workspace_exists(entries[i]->d_name))
			strings_add(&names, arena_printf("%s", entries[i]->d_name));
		free(entries[i]);
	}
	free(entries);
	return names;
}

bool workspace_has_flag(const struct workspace *workspace, const char *flag)
{
	return json_object_get(workspace->flags, flag);
}

int workspace_lock(const struct workspace *workspace)
{
	for (;;) {
		struct stat status;

		if (make_directories(workspace->directory, 0700))
			return fail_errno(
				"cannot make %s (choose another place with XDG_STATE_HOME)",
				workspace->directory);

		scoped_close int lock =
			open(workspace->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

		if (lock < 0 || flock(lock, LOCK_EX) || fstat(lock, &status))
			return fail_errno("cannot lock %s", workspace->directory);
		/* Whoever held it may have removed it. */
		if (status.st_nlink)
			return take_fd(&lock);
	}
}

/* Closing would not do: a child may have a copy. */
void workspace_unlock(const int *lock)
{
	if (*lock >= 0)
		flock(*lock, LOCK_UN);
	close_at_exit(lock);
}

json_t *json_keep(json_t *value)
{
	json_t **slot = arena_array(json_t *, 1);

	if (slot)
		*slot = value;
	return value;
}
