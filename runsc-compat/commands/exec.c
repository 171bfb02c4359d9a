/*
 * exec: one more process in a container. It lives in the sentry, so the pid that an engine is given
 * is that of a proxy, which passes signals in and exits with the process's status.
 */
#include <string.h>

#include "base/cleanup.h"
#include "host/failure.h"
#include "host/files.h"
#include "runsc-compat/commands/commands.h"
#include "runsc-compat/control.h"
#include "runsc-compat/relay.h"

static const char *process_file, *pid_file, *directory, *user, *ignored;
static struct strings variables, groups, capabilities;
static struct stdio_request request;
static bool terminal, no_new_privileges, ignore_paused;

static int parse_id(const char *what, const char *text, uint32_t *id)
{
	int64_t number;

	if (flags_number(what, text, 0, UINT32_MAX - 1, &number))
		return -1;
	*id = number;
	return 0;
}

static int apply_user(struct process_config *process)
{
	char *group = user ? arena_printf("%s", user) : NULL;
	const char *name = strsep(&group, ":");
	gid_t *all = arena_array(gid_t, process->group_count + groups.count);

	if (!all || (name && parse_id("--user", name, &process->identity.uid)) ||
	    (group && parse_id("the group in --user", group, &process->identity.gid)))
		return -1;
	process->groups = memcpy(all, process->groups, process->group_count * sizeof(*all));
	for (size_t i = 0; i < groups.count; i++)
		if (parse_id("--additional-gids", groups.items[i], &all[process->group_count++]))
			return -1;
	return 0;
}

static int apply_capabilities(struct boot_identity *identity)
{
	for (size_t i = 0; i < capabilities.count; i++) {
		uint64_t capability = capability_from_name(capabilities.items[i]);

		if (!capability)
			return fail("unknown capability \"%s\"; give a name such as CAP_KILL",
				    capabilities.items[i]);
		identity->bounding |= capability;
		identity->effective |= capability;
		identity->permitted |= capability;
		identity->ambient |= capability;
	}
	return 0;
}

static int process_from_flags(const struct container *container, char **command,
			      struct process_config *process)
{
	/* Flags ended at the id, so a "--" after it is still here. */
	command += *command && !strcmp(*command, "--");
	if (!*command)
		return fail("usage: picket exec ID COMMAND..., or give --process");
	if (directory && directory[0] != '/')
		return fail("--cwd must be an absolute path");
	if (config_read_process(container->process, process))
		return -1;
	process->arguments = (struct strings){ 0 };
	for (; *command; command++)
		strings_add(&process->arguments, *command);
	for (size_t i = 0; i < variables.count; i++) {
		if (!strchr(variables.items[i], '='))
			return fail("--env %s must have the form NAME=VALUE", variables.items[i]);
		environment_set(&process->environment, variables.items[i]);
	}
	process->directory = directory ?: process->directory;
	process->terminal = terminal;
	process->identity.no_new_privileges |= no_new_privileges;
	return apply_user(process) ?: apply_capabilities(&process->identity) ?: failure_status();
}

static int process_from_file(const struct container *container, struct process_config *process)
{
	static const char *const inherited[] = { "capabilities", "rlimits", "oomScoreAdj" };
	struct node node;

	if (document_load(process_file, &node))
		return -1;
	for (size_t i = 0; i < ARRAY_SIZE(inherited); i++) {
		json_t *first = node_get(container->process, inherited[i]).value;

		if (first && !node_get(node, inherited[i]).value)
			json_object_set(node.value, inherited[i], first);
	}
	if (config_read_process(node, process))
		return -1;
	config_warn_of_process(node);
	return 0;
}

struct running {
	struct stdio stdio;
	int signals, control, replies;
	pid_t pid; /* in the guest */
};

static int wait_for(const struct running *running)
{
	return relay_until_reply(running->signals, running->control, running->pid,
				 running->replies);
}

static _Noreturn void proxy_main(const struct running *running, int channel)
{
	int kept[] = { running->signals, running->control, running->replies, channel };

	if (stdio_become_stand_in(&running->stdio, -1) || detach_stdio(false) || chdir("/")) {
		failure_record_errno("cannot detach");
		reply_failure(channel);
		_exit(EXIT_FAILURE);
	}
	close_all_except(kept, ARRAY_SIZE(kept));
	reply_ready(channel, 0);
	/* Unless its pid has been published, nobody could end the process. Leaving does. */
	if (reply_await(channel, "the command line") < 0)
		_exit(EXIT_FAILURE);
	close(channel);
	_exit(wait_for(running));
}

static int detach(const struct running *running)
{
	int ends[2];

	if (reply_channel(ends))
		return -1;

	scoped_close int channel = ends[0];
	pid_t proxy = fork();

	if (proxy == 0)
		proxy_main(running, ends[1]);
	close(ends[1]);
	if (proxy < 0)
		return fail_errno("cannot fork");
	if (reply_await(channel, "the proxy") < 0 || write_pid_file(pid_file, proxy))
		return -1;
	reply_ready(channel, 0);
	return 0;
}

static int run_exec(char **operands)
{
	struct process_config process = { 0 };
	struct container container;
	struct running running;

	if (container_load(&container, operands[0]))
		return -1;

	enum container_status status = container_status(&container);

	if (status == CONTAINER_STOPPED || status == CONTAINER_CREATING)
		return fail("cannot exec in a stopped container");
	if (status == CONTAINER_PAUSED && !ignore_paused)
		return fail("cannot exec in a paused container (use --ignore-paused to override)");
	if ((process_file ? process_from_file(&container, &process)
			  : process_from_flags(&container, operands + 1, &process)) ||
	    stdio_prepare(&running.stdio, &process, &request) ||
	    (running.control = container_connect(&container)) < 0 ||
	    (running.replies = control_exec(running.control, &process, &running.stdio)) < 0 ||
	    (running.pid = reply_await(running.replies, "the container")) < 0 ||
	    (running.signals = relay_open()) < 0)
		return -1;
	if (request.detached)
		return detach(&running);
	if (write_pid_file(pid_file, getpid()))
		return -1;
	stdio_handed_over(&running.stdio);

	int exit_status = wait_for(&running);

	stdio_restore(&running.stdio);
	return exit_status;
}

static const struct flag exec_flags[] = {
	{ "tty", .on = &terminal, .help = "give it a terminal", .letter = 't' },
	{ "detach", .on = &request.detached, .help = "return once it has started", .letter = 'd' },
	{ "user", .text = &user, "UID[:GID]", "run it as this user", .letter = 'u' },
	{ "additional-gids", .list = &groups, .argument = "GID", "add a group", .letter = 'g' },
	{ "env", .list = &variables, .argument = "NAME=VALUE", "set a variable", .letter = 'e' },
	{ "cwd", .text = &directory, "DIR", "start it here" },
	{ "cap", .list = &capabilities, .argument = "CAP_NAME", "add a capability", .letter = 'c' },
	{ "no-new-privs", .on = &no_new_privileges, .help = "make set-uid programs gain nothing" },
	{ "process", .text = &process_file, "FILE", "take all of that from a JSON file",
	  .letter = 'p' },
	{ "pid-file", .text = &pid_file, "FILE", "write the pid that stands for the process" },
	{ "console-socket", .text = &request.console_socket, "PATH",
	  "send its terminal's master here" },
	{ "preserve-fds", .text = &request.preserved_fds, "N", "pass on N descriptors from 3 up" },
	{ "ignore-paused", .on = &ignore_paused, .help = "wait if the container is paused" },
	{ "apparmor", .text = &ignored },
	{ "process-label", .text = &ignored },
	{ 0 },
};

const struct command command_exec = {
	"exec",
	"ID [COMMAND...]",
	"run another process in a container",
	"picket exec -t web sh",
	1,
	ANY_NUMBER,
	.failure_status = 255,
	.flags = exec_flags,
	.run = run_exec,
};
