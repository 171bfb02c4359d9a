/* stop: ending a named sandbox's processes. `start` and `do --name` bring it back. */
#include "runsc-compat/commands/commands.h"
#include "runsc-compat/workspace/lifetime.h"

static int run_stop(char **operands)
{
	struct workspace workspace;

	if (workspace_load(&workspace, operands[0]))
		return -1;

	scoped_workspace_lock int lock = workspace_lock(&workspace);

	return lock < 0 ? -1 : workspace_stop(&workspace);
}

const struct command command_stop = {
	"stop",
	"NAME",
	"kill a named sandbox's processes, and keep its files",
	"picket stop dev",
	1,
	1,
	.run = run_stop,
};
