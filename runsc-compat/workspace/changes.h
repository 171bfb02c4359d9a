/* Which files a command changed in a project, by their attributes before and after it. */
#pragma once

#include <jansson.h>

#define SNAPSHOT_FILES_MAX 200000

/* NULL if the directory cannot be read, or holds more than that. */
json_t *snapshot_take(const char *directory);

/* An array of { path, change }, or NULL if either is. Takes over both. */
json_t *snapshot_compare(json_t *before, json_t *after);
