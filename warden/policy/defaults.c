/* The rules that nobody has to write. They are added last, when it is known what they give way to.
 */
#include <string.h>

#include "warden/policy/builder.h"

const char *const policy_system_directories[] = {
	"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/opt", NULL,
};

/* An ordinary user cannot read these anyway, but root could. */
static const struct place {
	const char *path, *below;
} system_secrets[] = {
	{ "/etc", "shadow*" },
	{ "/etc", "gshadow*" },
	{ "/etc/ssh", "*_key" },
	{ "/etc/ssl/private", "" },
};

/* Git runs what these name, outside the sandbox. */
static const struct place git_controls[] = {
	{ "hooks", "" },
	{ "config", "" },
	{ "config.worktree", "" },
	{ "commondir", "" },
	{ "worktrees", "*/config.worktree" },
	{ "worktrees", "*/commondir" },
	{ "modules", "**/hooks" },
	{ "modules", "**/config" },
	{ "modules", "**/commondir" },
};

bool policy_is_kernel_directory(const char *path)
{
	return !strcmp(path, "/") || policy_path_is_within(path, "/proc") ||
	       policy_path_is_within(path, "/sys") || !strcmp(path, "/dev");
}

static const struct policy_rule *share_at(const struct policy *policy, const char *path)
{
	const struct policy_rule *share = policy_find_share(policy, path);

	return share && !strcmp(share->text, path) ? share : NULL;
}

static int share_system(struct builder *builder)
{
	struct stat status;

	for (const char *const *path = policy_system_directories; *path; path++)
		if (!lstat(*path, &status) && S_ISDIR(status.st_mode) &&
		    !share_at(builder->policy, *path) &&
		    builder_add_rule(builder, (struct policy_rule){ RULE_READ, .text = *path }))
			return -1;
	if (geteuid())
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(system_secrets); i++)
		if (builder_add_pattern(builder, (struct policy_rule){ RULE_HIDE, POLICY_DENY },
					system_secrets[i].path, system_secrets[i].below))
			return -1;
	return 0;
}

static int share_project(struct builder *builder)
{
	const struct policy *policy = builder->policy;
	const char *project = policy->project;

	if (share_at(policy, project))
		return 0;
	if (!policy->for_container &&
	    (policy_is_kernel_directory(project) || policy_path_is_within(policy->home, project)))
		return builder_warn(
			builder,
			"%s is not shared, since it holds your home or the system; run from "
			"a project's directory, or name what to share with --read or --write",
			project);
	return builder_add_rule(builder,
				(struct policy_rule){ policy->read_only ? RULE_READ : RULE_WRITE,
						      .text = project });
}

static int protect(struct builder *builder, const char *path, const char *below, const char *yields)
{
	struct policy_rule rule = { RULE_PROTECT, POLICY_DENY, .yields = yields };

	path = builder_absolute_path(builder, path);
	return path ? builder_add_pattern(builder, rule, path, below) : -1;
}

/* With no repository yet there is nothing to keep, and `git init` may make one. */
static int protect_repository(struct builder *builder, const char *top, const char *on_host)
{
	const char *git = builder_printf(builder, "%s/.git", top[1] ? top : "");
	const char *host_git = builder_printf(builder, "%s/.git", on_host);
	struct stat status;

	if (!git || !host_git)
		return -1;
	if (lstat(host_git, &status))
		return 0;
	/* A file or a link says where the repository is. */
	if (!S_ISDIR(status.st_mode))
		return protect(builder, git, "", NULL);

	const struct policy_rule *share = share_at(builder->policy, git);

	if (share && share->kind == RULE_WRITE)
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(git_controls); i++) {
		const char *path = builder_printf(builder, "%s/%s", git, git_controls[i].path);

		if (!path || protect(builder, path, git_controls[i].below, git))
			return -1;
	}
	return 0;
}

static int protect_repositories(struct builder *builder)
{
	const struct policy *policy = builder->policy;
	const char *host_project = builder->request->host_project;
	size_t count = policy->for_container ? 0 : policy->rule_count;

	/* By index, since adding a rule may move them all. */
	for (size_t i = 0; i < count; i++) {
		const struct policy_rule share = policy->rules[i];

		if (share.kind == RULE_WRITE && !share.source &&
		    strcmp(share.text, policy->project) != 0 &&
		    protect_repository(builder, share.text, share.text))
			return -1;
	}
	return host_project ? protect_repository(builder, policy->project, host_project) : 0;
}

static int guard_own_files(struct builder *builder)
{
	const struct policy_storage *storage = builder->policy->storage;
	const struct policy_request *request = builder->request;
	struct policy_rule hidden = { RULE_HIDE, POLICY_DENY };
	const char *private_paths[] = { request->state_directory, request->runtime_directory,
					builder->policy->audit_log };

	/* The sources are paths on the host, which mean nothing in a container. */
	if (builder->policy->for_container)
		return protect(builder, POLICY_PROJECT_FILE, "", NULL);
	for (size_t i = 0; i < storage->source_count; i++) {
		const char *path = storage->sources[i].path;
		bool covered = !storage->sources[i].status.st_mode &&
			       policy_path_is_within(path, request->config_directory);

		if (!covered && protect(builder, path, "", NULL))
			return -1;
	}
	if (protect(builder, request->config_directory, "", NULL))
		return -1;
	for (size_t i = 0; i < ARRAY_SIZE(private_paths); i++) {
		const char *path = private_paths[i];

		if (path && (!(path = builder_absolute_path(builder, path)) ||
			     builder_add_pattern(builder, hidden, path, "")))
			return -1;
	}
	return 0;
}

int builder_add_defaults(struct builder *builder)
{
	builder->origin = ORIGIN_DEFAULT;
	if (share_project(builder) || protect_repositories(builder) || guard_own_files(builder))
		return -1;
	if (builder->policy->for_container)
		return 0;
	return share_system(builder) ?: builder_add_toolchains(builder);
}
