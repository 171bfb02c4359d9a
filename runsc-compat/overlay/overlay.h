/*
 * A project's overlay, from the host's side. `directory` holds all that the guest has written, in
 * the form that sentry/fs/overlay/format.h describes. Those that return int give 0 or -1.
 */
#pragma once

#include "runsc-compat/commands/commands.h"
#include "runsc-compat/config/config.h"

/* Turns the export at `project` into an overlay, making `directory` if it is missing. */
int overlay_configure(struct config *config, const char *project, const char *directory);

/*
 * A new array of {"path", "change": "added", "modified" or "deleted"}, or NULL. A directory's path
 * ends with a slash.
 */
json_t *overlay_changes(const char *directory, const char *project);

/* Forgets every change. No sandbox may be running on it. */
int overlay_discard(const char *directory);

extern const struct command command_diff, command_apply, command_discard;
