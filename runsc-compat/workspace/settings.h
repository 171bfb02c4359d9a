/* The flags that shape a sandbox beyond its policy. Functions return 0 or -1. */
#pragma once

#include "base/clock.h"
#include "runsc-compat/config/config.h"
#include "runsc-compat/workspace/record.h"

struct settings {
	const char *name;
	const char *memory, *cpus, *pids, *idle_timeout;
	struct strings published;
	bool overlay, persist;
};
extern struct settings settings;

/* Entries for a table of flags. These, and the policy's, are fixed when a sandbox gets its name. */
/* clang-format off */
#define SETTINGS_FLAGS \
	{ "publish", .list = &settings.published, .argument = "[HOSTPORT:]PORT", "let the host's loopback reach its TCP port" }, \
	{ "overlay", .on = &settings.overlay, .help = "keep its writes out of the project, for `picket diff`" }, \
	{ "persist", .on = &settings.persist, .help = "keep its home when it stops; needs --name" }, \
	{ "idle-timeout", .text = &settings.idle_timeout, "SECONDS", "stop it after this long with no command" }, \
	{ "memory", .text = &settings.memory, "BYTES", "limit its memory, as in 512m or 2g" }, \
	{ "cpus", .text = &settings.cpus, "CORES", "limit its CPU time, as in 1.5" }, \
	{ "pids", .text = &settings.pids, "N", "limit its processes and threads" }
/* clang-format on */

/* Whether any is given that a sandbox whose pid 1 is the command itself cannot honour. */
bool settings_need_idle_init(void);
/* Sets the limits and the idle timeout. */
int settings_apply(struct config *config);

/* An object, which lasts as long as the command, of those that were given. */
json_t *settings_record(void);
/* Sets them from the record. It is a failure if one that was given differs. */
int settings_restore(const struct workspace *workspace);

/* A positive number of seconds, which may have a fraction. */
int parse_seconds(const char *flag, const char *text, nanoseconds *time);
