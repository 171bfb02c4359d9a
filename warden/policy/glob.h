/*
 * Patterns for absolute paths. A component is matched as fnmatch() does, and "**" stands for any
 * number of them. A pattern that matches a directory matches all that is below it.
 */
#pragma once

#include "base/text.h"

#define GLOB_DEPTH_MAX 62
#define GLOB_SPECIAL "*?[\\"

/*
 * Where a pattern stands after a path: bit N is set if its Nth component may come next. 0 means
 * that nothing below the path can match. Two directories with equal progress have the same names
 * match below them.
 */
typedef uint64_t glob_progress;
#define GLOB_MATCHED BIT(63)

glob_progress glob_follow(const char *pattern, const char *path);

static inline bool glob_matches(const char *pattern, const char *path)
{
	return glob_follow(pattern, path) == GLOB_MATCHED;
}

/* True if the pattern names the last component of `path`, on the way to what it matches. */
bool glob_leads_through(const char *pattern, const char *path);

/* Appends a pattern that matches just this text. */
void glob_quote(struct text *pattern, const char *text);
