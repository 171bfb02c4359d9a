/* The tools that `picket mcp` offers. Each acts inside the sandbox, so its policy bounds them all.
 */
#pragma once

#include "runsc-compat/workspace/lifetime.h"

struct tool;

struct tool_context {
	struct workspace workspace;
	struct plan plan; /* described when the server starts, and never again */
	int signals;
};

/* The result of tools/list. */
json_t *tools_list(void);
/* NULL if there is none. */
const struct tool *tool_find(const char *name);
/* Gives the result of tools/call, in which any failure is. Call it in a process of its own. */
json_t *tool_call(const struct tool *tool, struct tool_context *context, json_t *arguments);
