/* What the files of tools share. */
#pragma once

#include "base/text.h"
#include "runsc-compat/mcp/tools.h"

#define TOOL_PARAMETERS_MAX 4

struct call {
	struct tool_context *context;
	struct node arguments; /* of the right names and types */
	struct text text;      /* for the model */
	json_t *structured;
	bool failed;
};

struct parameter {
	const char *name, *type, *description;
	bool required;
};

struct tool {
	const char *name, *description;
	/* Returns 0, or -1 with a failure that becomes the result. */
	int (*run)(struct call *call);
	bool read_only;
	struct parameter parameters[TOOL_PARAMETERS_MAX + 1];
};

extern const struct tool tool_run, tool_read_file, tool_write_file, tool_list_files, tool_diff,
	tool_publish_port, tool_reset;
