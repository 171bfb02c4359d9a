/* A Model Context Protocol server on standard input and output. */
#pragma once

#include "runsc-compat/mcp/tools.h"

/* Serves until the input has ended and is answered, or a signal asks it to stop. Returns 0 or -1.
 */
int server_run(struct tool_context *context);
