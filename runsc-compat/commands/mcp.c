/* mcp: one named sandbox, offered to a model as tools. */
#include <sys/wait.h>

#include "base/log.h"
#include "host/failure.h"
#include "runsc-compat/commands/commands.h"
#include "runsc-compat/mcp/server.h"
#include "runsc-compat/relay.h"
#include "runsc-compat/workspace/settings.h"

/* So that a server that is killed does not leave a sandbox running for ever. */
#define UNNAMED_IDLE_TIMEOUT "3600"

/* In a child, as every later start is, so that the plan stays as it was described. */
static bool start_sandbox(struct tool_context *context)
{
	pid_t child = fork();
	int status;

	if (child == 0) {
		struct sandbox sandbox = SANDBOX_INIT;

		if (workspace_open(&context->workspace, &context->plan, &sandbox))
			log_error("%s", failure_message());
		_exit(!!failure_message());
	}
	if (child < 0)
		failure_record_errno("cannot fork");
	context->workspace.is_new = false;
	return child > 0 && waitpid(child, &status, 0) > 0 && status == 0;
}

/* While it is served it counts as named, or applying its changes would delete it. */
static int set_unnamed(struct workspace *workspace, bool unnamed)
{
	workspace->unnamed = unnamed;
	return workspace_save(workspace);
}

static int stop_sandbox(struct workspace *workspace)
{
	if (!workspace_exists(workspace->name))
		return 0;
	if (!settings.name)
		return set_unnamed(workspace, true) ?: workspace_finish(workspace);

	scoped_workspace_lock int lock = workspace_lock(workspace);

	return lock < 0 ? -1 : workspace_stop(workspace);
}

static int run_mcp(char **operands)
{
	struct tool_context context = { .signals = relay_open() };

	if (!settings.name && settings.persist)
		return fail("--persist is for a sandbox that lives on; give it a --name");
	if (!settings.name && !settings.idle_timeout)
		settings.idle_timeout = UNNAMED_IDLE_TIMEOUT;
	if (context.signals < 0 ||
	    workspace_adopt(&context.workspace, settings.name, &context.plan) ||
	    plan_describe(&context.plan, NULL))
		return -1;

	if (!settings.name && set_unnamed(&context.workspace, false))
		return -1;

	bool was_running = workspace_is_running(&context.workspace);

	if (!start_sandbox(&context))
		return EXIT_FAILURE;

	int result = server_run(&context);

	return (was_running ? 0 : stop_sandbox(&context.workspace)) ?: result;
}

static const struct flag mcp_flags[] = {
	{ "name", .text = &settings.name, "NAME", "serve this sandbox, and keep it afterwards" },
	SETTINGS_FLAGS,
	{ 0 },
};

const struct command command_mcp = {
	"mcp",
	"",
	"serve a sandbox to a model, by the Model Context Protocol on stdio",
	"picket mcp --name agent --overlay",
	0,
	0,
	.flags = mcp_flags,
	.takes_policy = true,
	.run = run_mcp,
};
