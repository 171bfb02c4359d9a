#include "warden/policy/glob.h"

#include <fnmatch.h>
#include <limits.h>
#include <string.h>

struct component {
	const char *start;
	size_t length;
};

/* Steps past the next component. Its length is 0 at the end. */
static struct component next_component(const char **path)
{
	const char *start = *path + strspn(*path, "/");

	*path = start + strcspn(start, "/");
	return (struct component){ start, *path - start };
}

static bool component_matches(struct component pattern, struct component name)
{
	if (strcspn(pattern.start, GLOB_SPECIAL "/") == pattern.length)
		return pattern.length == name.length &&
		       !memcmp(pattern.start, name.start, name.length);

	char wanted[PATH_MAX] __attribute__((uninitialized));
	char given[PATH_MAX] __attribute__((uninitialized));

	if (pattern.length >= PATH_MAX || name.length >= PATH_MAX)
		return false;
	*(char *)mempcpy(wanted, pattern.start, pattern.length) = '\0';
	*(char *)mempcpy(given, name.start, name.length) = '\0';
	return !fnmatch(wanted, given, 0);
}

/* `any_depth` has a bit for each "**", which may also stand for no component at all. */
static glob_progress skip_any_depth(glob_progress progress, glob_progress any_depth)
{
	for (glob_progress before = 0; progress != before; progress |= (progress & any_depth) << 1)
		before = progress;
	return progress;
}

/* `named` says whether the path's last component was matched by something other than "**". */
static glob_progress follow(const char *pattern, const char *path, bool *named)
{
	struct component parts[GLOB_DEPTH_MAX] __attribute__((uninitialized));
	glob_progress any_depth = 0;
	size_t count = 0;

	for (; count < GLOB_DEPTH_MAX && (parts[count] = next_component(&pattern)).length; count++)
		if (parts[count].length == 2 && !memcmp(parts[count].start, "**", 2))
			any_depth |= BIT(count);

	glob_progress progress = skip_any_depth(1, any_depth);

	while (progress && !(progress & BIT(count))) {
		struct component name = next_component(&path);
		glob_progress next = 0;

		if (!name.length)
			return progress;
		for (size_t i = 0; i < count; i++)
			if ((progress & ~any_depth & BIT(i)) && component_matches(parts[i], name))
				next |= BIT(i + 1);
		*named = next;
		progress = skip_any_depth(next | (progress & any_depth), any_depth);
	}
	return progress ? GLOB_MATCHED : 0;
}

glob_progress glob_follow(const char *pattern, const char *path)
{
	return follow(pattern, path, &(bool){ false });
}

bool glob_leads_through(const char *pattern, const char *path)
{
	bool named = false;

	return follow(pattern, path, &named) && named;
}

void glob_quote(struct text *pattern, const char *text)
{
	for (; *text; text++) {
		if (strchr(GLOB_SPECIAL, *text))
			text_append(pattern, "\\", 1);
		text_append(pattern, text, 1);
	}
}
