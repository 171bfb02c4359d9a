/*
 * Shares what it takes to run the programs on the user's PATH. Beside a bin/ only the names that
 * toolchains use are shared, since the same directory often holds credentials or a whole project.
 */
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "warden/policy/builder.h"

/* Each is a mount, and so costs time at every start. */
#define TOOLCHAIN_SHARES_MAX 128

static const char *const neighbours[] = {
	"bin",	 "lib",	     "lib64",	"libexec",  "include", "share", "pyvenv.cfg", /* most */
	"pkg",	 "go.env",   "VERSION",			       /* Go, and its src/ below */
	"conf",	 "jmods",    "release",			       /* Java */
	"shims", "versions", "version", "installs", "plugins", /* version managers */
};

struct search {
	struct builder *builder;
	size_t shares;
};

static bool is_off_limits(const struct policy *policy, const char *path)
{
	return policy_is_kernel_directory(path) || policy_path_is_within(policy->home, path) ||
	       policy_find_share(policy, path) || !strcmp(path, "/tmp");
}

/* `path` has no link in it, but perhaps at its end, where one is not followed. */
static int share(struct search *search, const char *path)
{
	struct builder *builder = search->builder;
	struct stat status;

	if (!path)
		return -1;
	if (is_off_limits(builder->policy, path) || lstat(path, &status) ||
	    !(S_ISDIR(status.st_mode) || S_ISREG(status.st_mode)))
		return 0;
	if (++search->shares == TOOLCHAIN_SHARES_MAX + 1)
		return builder_warn(builder,
				    "PATH leads to over %d places, so %s and the rest are not "
				    "shared; name what is missing with --read",
				    TOOLCHAIN_SHARES_MAX, path);
	if (search->shares > TOOLCHAIN_SHARES_MAX)
		return 0;
	return builder_add_rule(builder, (struct policy_rule){ RULE_READ, .text = path });
}

static bool has_name(const char *path, const char *name)
{
	return !strcmp(strrchr(path, '/') + 1, name);
}

static bool holds_programs(const char *directory)
{
	return has_name(directory, "bin") || has_name(directory, "sbin") ||
	       has_name(directory, "shims");
}

static int share_neighbours(struct search *search, const char *prefix)
{
	struct builder *builder = search->builder;
	const char *home = builder->policy->home;

	if (!prefix[0] || policy_path_is_within(home, prefix))
		return 0;
	/* Its share/ is every application's data. */
	if (has_name(prefix, ".local"))
		return share(search, builder_printf(builder, "%s/lib", prefix));
	if (has_name(prefix, ".cargo"))
		return share(search, builder_printf(builder, "%s/.rustup", home));
	for (size_t i = 0; i < ARRAY_SIZE(neighbours); i++)
		if (share(search, builder_printf(builder, "%s/%s", prefix, neighbours[i])))
			return -1;

	const char *compiler = builder_printf(builder, "%s/pkg/tool", prefix);

	if (compiler && access(compiler, F_OK))
		return 0;
	return compiler ? share(search, builder_printf(builder, "%s/src", prefix)) : -1;
}

static const char *parent_of(struct builder *builder, const char *path)
{
	return builder_printf(builder, "%.*s", (int)(strrchr(path, '/') - path), path);
}

static int share_directory(struct search *search, const char *directory)
{
	const char *prefix = parent_of(search->builder, directory);

	if (!prefix || share(search, directory))
		return -1;
	return holds_programs(directory) ? share_neighbours(search, prefix) : 0;
}

/* Installers put a link on the PATH and the program elsewhere. */
static int share_link_target(struct search *search, const char *link)
{
	const char *target = builder_resolve(search->builder, link);
	struct stat status;

	if (!target)
		return -1;
	if (is_off_limits(search->builder->policy, target) || stat(target, &status) ||
	    !S_ISREG(status.st_mode) || !(status.st_mode & S_IXUSR))
		return 0;

	const char *directory = parent_of(search->builder, target);

	if (directory && directory[0] && holds_programs(directory))
		return share_directory(search, directory);
	return directory ? share(search, target) : -1;
}

static int share_link_targets(struct search *search, const char *directory)
{
	DIR *listing = opendir(directory);
	int result = 0;

	if (!listing)
		return 0;
	for (const struct dirent *entry; !result && (entry = readdir(listing));)
		if (entry->d_type == DT_LNK)
			result =
				share_link_target(search, builder_printf(search->builder, "%s/%s",
									 directory, entry->d_name));
	closedir(listing);
	return result;
}

/* A guest decides where a path leads if any part of the way is in a directory that it may write. */
static bool passes_through_share(const struct policy *policy, const char *path)
{
	char start[PATH_MAX], resolved[PATH_MAX];

	snprintf(start, sizeof(start), "%s", path);
	for (; start[0]; *strrchr(start, '/') = '\0') {
		const struct policy_rule *share =
			realpath(start, resolved) ? policy_find_share(policy, resolved) : NULL;

		if (share && (share->kind == RULE_WRITE || !strcmp(share->text, policy->project)))
			return true;
	}
	return false;
}

static int share_search_directory(struct search *search, const char *given)
{
	const struct policy *policy = search->builder->policy;
	const struct policy_rule *known = policy_find_share(policy, given);

	if (known && !strcmp(known->origin, ORIGIN_DEFAULT))
		return 0;

	const char *directory = builder_resolve(search->builder, given);

	if (!directory)
		return -1;
	known = policy_find_share(policy, directory);
	if ((known && !strcmp(known->origin, ORIGIN_DEFAULT)) ||
	    passes_through_share(policy, given) || policy_path_is_within(policy->home, directory) ||
	    !has_name(directory, strrchr(given, '/') + 1))
		return 0;
	return share_directory(search, directory) ?: share_link_targets(search, directory);
}

int builder_add_toolchains(struct builder *builder)
{
	char *directories = builder_printf(builder, "%s", builder->request->search_path);
	struct search search = { builder };

	builder->origin = "PATH";
	if (!directories)
		return -1;
	for (const char *entry; (entry = strsep(&directories, ":"));) {
		if (entry[0] != '/')
			continue;

		const char *directory = builder_absolute_path(builder, entry);

		if (!directory || share_search_directory(&search, directory))
			return -1;
	}
	return 0;
}
