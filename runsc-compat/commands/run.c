/* create, run, start and delete: a container's life. */
#include <string.h>
#include <sys/prctl.h>

#include "host/failure.h"
#include "host/files.h"
#include "runsc-compat/commands/commands.h"
#include "runsc-compat/options.h"
#include "runsc-compat/policy/flags.h"
#include "runsc-compat/relay.h"
#include "runsc-compat/sandbox/warden.h"
#include "runsc-compat/workspace/lifetime.h"

static const char *bundle = ".", *pid_file;
static struct stdio_request request;
static bool keep, force, ignored;

int write_pid_file(const char *path, pid_t pid)
{
	char text[16];

	snprintf(text, sizeof(text), "%d", pid);
	if (path && small_file_replace(path, text, 0644))
		return fail_errno("cannot write the pid file %s", path);
	return 0;
}

int foreground_prepare(void)
{
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	return relay_open();
}

int foreground_wait(int signals, const struct launch *launch, struct stdio *stdio)
{
	stdio_handed_over(stdio);

	int status = relay_until_exit(signals, launch->control, launch->gofer, NULL);

	warden_finish();
	stdio_restore(stdio);
	return shell_status(status);
}

struct creation {
	struct config config;
	struct stdio stdio;
	struct container container;
	struct launch launch;
};

static int launch(struct creation *made)
{
	const struct container *container = &made->container;
	struct clerk_request clerk = { container->id, .journal_fd = -1 };

	made->config.host_network = !options.no_network;
	made->launch = (struct launch){ &made->config, &made->stdio, &made->container };
	if (warden_prepare(&made->config, clerk) ||
	    container_set_overseers(container, warden_pids()) || sandbox_launch(&made->launch))
		return -1;
	return write_pid_file(pid_file, made->launch.gofer);
}

/* Leaves nothing behind if it fails. The record comes first, for `delete` if we are killed. */
static int create(struct creation *made, const char *id, bool and_start)
{
	if (config_load(bundle, &made->config) || policy_for_container(&made->config) ||
	    stdio_prepare(&made->stdio, &made->config.process, &request) ||
	    container_create(&made->container, id, &made->config))
		return -1;
	if (!launch(made) && !(and_start && container_start(&made->container)))
		return 0;
	warden_hang_up();
	container_destroy(&made->container);
	return -1;
}

static int run_create(char **operands)
{
	request.detached = true;
	return create(&(struct creation){ 0 }, operands[0], false);
}

static int run_run(char **operands)
{
	struct creation made = { 0 };

	if (request.detached)
		return create(&made, operands[0], true);

	int signals = foreground_prepare();

	if (signals < 0 || create(&made, operands[0], true))
		return -1;

	int status = foreground_wait(signals, &made.launch, &made.stdio);

	/* After a `delete --force`, the id may already be another container's. */
	if (!keep && container_is_current(&made.container) && container_destroy(&made.container))
		failure_to_warning();
	return status;
}

static int run_start(char **operands)
{
	struct container container;

	if (workspace_is_here(operands[0]))
		return workspace_start(operands[0]);
	if (container_load(&container, operands[0]))
		return -1;

	enum container_status status = container_status(&container);

	if (status == CONTAINER_STOPPED)
		return fail(
			"cannot start a container that has stopped; delete it and create it again");
	if (status != CONTAINER_CREATED)
		return fail("cannot start an already %s container", container_status_name(status));
	return container_start(&container);
}

static int run_delete(char **operands)
{
	struct container container;

	if (workspace_is_here(operands[0]))
		return workspace_delete(operands[0], force);
	if (force && !container_exists(operands[0]))
		return 0;
	if (container_load(&container, operands[0])) {
		/* A damaged record must not make a container impossible to remove. */
		if (!force || !container.directory)
			return -1;
		failure_to_warning();
	}

	enum container_status status = container_status(&container);

	if (!force && status != CONTAINER_STOPPED && status != CONTAINER_CREATED)
		return fail(
			"cannot delete container %s that is not stopped: %s; kill it, or use --force",
			container.id, container_status_name(status));
	return container_destroy(&container);
}

/* `create` has all but the first two. */
static const struct flag run_flags[] = {
	{ "detach", .on = &request.detached, .help = "return once it has started", .letter = 'd' },
	{ "keep", .on = &keep, .help = "do not delete it when it ends" },
	{ "bundle", .text = &bundle, "DIR", "where config.json is (default: here)", .letter = 'b' },
	{ "pid-file", .text = &pid_file, "FILE", "write the pid that stands for the container" },
	{ "console-socket", .text = &request.console_socket, "PATH",
	  "send its terminal's master here" },
	{ "preserve-fds", .text = &request.preserved_fds, "N", "pass on N descriptors from 3 up" },
	{ "no-pivot", .on = &ignored },
	{ "no-new-keyring", .on = &ignored },
	{ "no-subreaper", .on = &ignored },
	{ 0 },
};

const struct command command_create = {
	"create",
	"ID",
	"set a container up, ready to start",
	"picket create --bundle /srv/box web",
	1,
	1,
	.flags = run_flags + 2,
	.run = run_create,
};

const struct command command_run = {
	"run",
	"ID",
	"create a container, start it and wait for it",
	"picket run --bundle /srv/box web",
	1,
	1,
	.flags = run_flags,
	.run = run_run,
};

const struct command command_start = {
	"start",	  "ID", "run the command of a created container", "picket start web", 1, 1,
	.run = run_start,
};

static const struct flag delete_flags[] = {
	{ "force", .on = &force, .help = "kill it if it still runs", .letter = 'f' },
	{ 0 },
};

const struct command command_delete = {
	"delete",
	"ID",
	"remove what is left of a container",
	"picket delete --force web",
	1,
	1,
	.flags = delete_flags,
	.run = run_delete,
};
