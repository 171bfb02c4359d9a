/*
 * Rules about files. The gofer follows no link, so it knows each file by one path; a rule is stored
 * under that path, whatever links its author wrote it with.
 */
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>

#include "warden/policy/builder.h"
#include "warden/policy/glob.h"

static void clean_path(char *path)
{
	char *to = path;

	for (const char *from = path; *(from += strspn(from, "/"));) {
		size_t length = strcspn(from, "/");

		if (length == 2 && !memcmp(from, "..", 2)) {
			to = memrchr(path, '/', to - path) ?: path;
		} else if (length != 1 || *from != '.') {
			*to++ = '/';
			to = (char *)memmove(to, from, length) + length;
		}
		from += length;
	}
	to[to == path] = '\0';
}

char *builder_absolute_path(struct builder *builder, const char *path)
{
	bool in_home = path[0] == '~' && (!path[1] || path[1] == '/');
	const char *base = in_home ? builder->policy->home : builder->policy->project;
	char *absolute =
		builder_printf(builder, "%s/%s", path[0] == '/' ? "" : base, path + in_home);

	if (!absolute)
		return NULL;
	clean_path(absolute);
	if (strlen(absolute) < PATH_MAX)
		return absolute;
	builder_complain(builder, "a path may have %d bytes", PATH_MAX - 1);
	return NULL;
}

/* A container's links are followed as its guest would follow them. */
static bool resolve_in_root(const char *root, const char *path, char *resolved)
{
	struct open_how how = { O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT };
	scoped_close int directory = open(root, O_PATH | O_CLOEXEC);
	scoped_close int fd = (int)syscall(SYS_openat2, directory, path, &how, sizeof(how));
	char link[sizeof("/proc/self/fd/") + 10], target[PATH_MAX] = "";

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	if (readlink(link, target, sizeof(target) - 1) < 0 || !policy_path_is_within(target, root))
		return false;
	strcpy(resolved, target + (root[1] ? strlen(root) : 0));
	return true;
}

static bool resolve_existing(const struct builder *builder, const char *path, char *resolved)
{
	const char *root = builder->request->root;

	if (root)
		return resolve_in_root(root, path, resolved);
	/* Most names are not there, and realpath() takes a call for each component to say so. */
	return (!access(path, F_OK) || errno != ENOENT) && realpath(path, resolved);
}

char *builder_resolve(struct builder *builder, const char *path)
{
	char start[PATH_MAX], resolved[PATH_MAX] = "";

	if (!path)
		return NULL;
	snprintf(start, sizeof(start), "%s", path);
	while (start[0] && !resolve_existing(builder, start, resolved)) {
		*strrchr(start, '/') = '\0';
		resolved[0] = '\0';
	}

	const char *whole = builder_printf(builder, "/%s%s", resolved, path + strlen(start));

	return whole ? builder_absolute_path(builder, whole) : NULL;
}

/* The guest could have made the link, in an earlier run, to have something else shared. */
static bool leaves_project_by_link(const struct policy *policy, const char *path,
				   const char *resolved)
{
	return policy_path_is_within(path, policy->project) &&
	       !policy_path_is_within(policy->home, policy->project) &&
	       !policy_path_is_within(resolved, policy->project);
}

int apply_share(struct builder *builder, const struct setting *setting, const char *value)
{
	const char *path = builder_absolute_path(builder, value);
	const char *resolved = builder_resolve(builder, path);

	if (!resolved)
		return -1;
	if (!builder->policy->for_container) {
		if (access(resolved, F_OK))
			return builder_fail(builder, "cannot share %s: %m", value);
		if (policy_is_kernel_directory(resolved))
			return builder_fail(builder,
					    "cannot share %s, which the sandbox has its own of; "
					    "name a directory within it",
					    resolved);
		if (leaves_project_by_link(builder->policy, path, resolved))
			return builder_fail(builder,
					    "%s leads out of the project by a link; name %s if "
					    "you mean to share that",
					    value, resolved);
	}
	return builder_add_rule(builder, (struct policy_rule){ setting->kind, .text = resolved });
}

static int add_pattern_at(struct builder *builder, struct policy_rule rule, const char *path,
			  const char *below)
{
	scoped_text struct text pattern = { 0 };
	size_t depth = 0;

	glob_quote(&pattern, below[0] && !path[1] ? "" : path);
	text_printf(&pattern, "%s%s", below[0] ? "/" : "", below);
	if (pattern.failed)
		return builder_fail(builder, "out of memory");
	for (size_t i = 0; i < pattern.length; i++)
		depth += pattern.bytes[i] == '/';
	if (depth > GLOB_DEPTH_MAX || pattern.length >= PATH_MAX)
		return builder_fail(builder, "a pattern may have %d components and %d bytes",
				    GLOB_DEPTH_MAX, PATH_MAX - 1);
	rule.text = builder_printf(builder, "%s", pattern.bytes);
	return builder_add_rule(builder, rule);
}

int builder_add_pattern(struct builder *builder, struct policy_rule rule, const char *path,
			const char *below)
{
	const char *resolved = builder_resolve(builder, path);

	if (!resolved || add_pattern_at(builder, rule, resolved, below))
		return -1;
	return strcmp(path, resolved) != 0 ? add_pattern_at(builder, rule, path, below) : 0;
}

/* As in .gitignore, a name with no slash but at its end is meant at any depth of the project. */
static bool is_bare_name(const char *value)
{
	const char *slash = strchrnul(value, '/');

	return (!*slash || !slash[1]) && value[0] != '/' && value[0] != '~' &&
	       strspn(value, ".") != (size_t)(slash - value);
}

int apply_pattern(struct builder *builder, const struct setting *setting, const char *value)
{
	struct policy_rule rule = { setting->kind, setting->verdict };
	size_t special = strcspn(value, GLOB_SPECIAL);

	if (value[0] == '!' || strchr(value, '{'))
		return builder_fail(
			builder, "\"%.80s\": patterns have *, ?, [] and **, but no ! or {}", value);
	if (is_bare_name(value)) {
		const char *below = builder_printf(builder, "**/%s", value);

		if (!below || builder_add_pattern(builder, rule, builder->policy->project, below))
			return -1;
		/* The one at the top may be a link, whose target is then meant as well. */
		const char *top = builder_absolute_path(builder, value);
		const char *target = builder_resolve(builder, top);

		return !target			  ? -1
		       : strcmp(top, target) != 0 ? add_pattern_at(builder, rule, target, "")
						  : 0;
	}

	const char *slash = memrchr(value, '/', special);
	const char *below = !value[special] ? value + special : slash ? slash + 1 : value;
	const char *start = builder_printf(builder, "%.*s", (int)(below - value), value);
	const char *path = start ? builder_absolute_path(builder, start) : NULL;

	if (glob_matches("/**/..", below) || glob_matches("/**/.", below))
		return builder_fail(
			builder, "\"%.80s\" has . or .. after a wildcard; write it without", value);
	return path ? builder_add_pattern(builder, rule, path, below) : -1;
}

static int add_program(struct builder *builder, const struct setting *setting, const char *path)
{
	policy_for_each(rule, builder->policy, RULE_EXEC)
		if (rule->verdict == setting->verdict && !strcmp(rule->text, path))
			return 0;
	return builder_add_rule(builder,
				(struct policy_rule){ RULE_EXEC, setting->verdict, .text = path });
}

/* Adds each program of that name on the search path, and counts them. */
static int add_programs_named(struct builder *builder, const struct setting *setting,
			      const char *name, size_t *count)
{
	scoped_text struct text search = { 0 };
	char path[PATH_MAX], resolved[PATH_MAX];

	text_printf(&search, "%s:%s", builder->request->search_path, POLICY_SYSTEM_PATH);
	if (search.failed)
		return builder_fail(builder, "out of memory");
	for (char *rest = search.bytes, *directory; (directory = strsep(&rest, ":"));) {
		if (directory[0] != '/' ||
		    snprintf(path, sizeof(path), "%s/%s", directory, name) >= PATH_MAX ||
		    !resolve_existing(builder, path, resolved))
			continue;

		const char *kept = builder_printf(builder, "%s", resolved);

		if (!kept || add_program(builder, setting, kept))
			return -1;
		++*count;
	}
	return 0;
}

int apply_program(struct builder *builder, const struct setting *setting, const char *value)
{
	char resolved[PATH_MAX];
	size_t count = 0;

	if (strpbrk(value, "*?"))
		return builder_fail(builder,
				    "\"%.80s\" has a wildcard; name one program, or hide the files",
				    value);
	if (strchr(value, '/')) {
		const char *path = builder_resolve(builder, builder_absolute_path(builder, value));

		if (!path || add_program(builder, setting, path))
			return -1;
		count = resolve_existing(builder, path, resolved);
	} else if (add_programs_named(builder, setting, value, &count)) {
		return -1;
	}
	return count ? 0
		     : builder_warn(builder, "%s: there is no program %s", builder->origin, value);
}

const char *policy_resolve(struct policy *policy, const char *path)
{
	scoped_text struct text problem = { 0 };
	struct builder builder = { policy, &policy->storage->request, &problem };

	return builder_resolve(&builder, builder_absolute_path(&builder, path));
}
