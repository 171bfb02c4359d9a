/* do: a sandbox made of the host's own files, with no image, daemon or root. */
#include "runsc-compat/do/do.h"

#include <string.h>

#include "base/log.h"
#include "runsc-compat/commands/commands.h"
#include "runsc-compat/control.h"
#include "runsc-compat/failure.h"
#include "runsc-compat/options.h"
#include "runsc-compat/policy/flags.h"
#include "runsc-compat/publish.h"
#include "runsc-compat/sandbox/warden.h"

static bool dry_run;
static struct strings published;

/* Hosts forbid namespaces in many ways, some of which show only at the first mount. */
static int launch_with_what_works(struct launch *launch, struct config *config)
{
	if (!sandbox_launch(launch))
		return 0;
	if (launch->reached_sandbox)
		return -1;
	log_debug("going on without namespaces: %s", failure_message());
	failure_clear();
	config->namespaces = (struct namespaces_config){ 0 };
	return sandbox_launch(launch);
}

/* As env(1) and shells do. */
static int status_for_failure(void)
{
	enum {
		CANNOT_RUN = 126,
		NOT_FOUND = 127
	};
	const char *message = failure_message();

	if (strncmp(message, "exec: ", strlen("exec: ")) != 0)
		return -1;
	return strstr(message, "not found") || strstr(message, "no such file") ? NOT_FOUND
									       : CANNOT_RUN;
}

static int run_do(char **operands)
{
	const struct policy *policy = policy_from_flags();

	if (!policy)
		return -1;
	if (dry_run)
		return policy_show(policy);
	if (!operands[0])
		return fail("usage: picket do [--] COMMAND...; see `picket do --help`");

	struct config config = { 0 };
	struct stdio stdio;
	struct launch launch = { &config, &stdio };
	int signals = foreground_prepare();

	if (signals < 0 || do_describe(&config, policy, operands) ||
	    warden_prepare(&config,
			   (struct clerk_request){ .use_terminal = true, .journal_fd = -1 }) ||
	    stdio_prepare(&stdio, &config.process, &(struct stdio_request){ 0 }))
		return -1;
	if (launch_with_what_works(&launch, &config))
		return status_for_failure();
	for (size_t i = 0; i < published.count; i++)
		if (publish_port(launch.control, published.items[i]) < 0)
			return -1;
	if (control_notify(launch.control, (struct control_request){ .kind = CONTROL_START }))
		return -1;
	return foreground_wait(signals, &launch, &stdio);
}

static const struct flag do_flags[] = {
	{ "dry-run", .on = &dry_run, .help = "print the policy that would apply, and run nothing" },
	{ "publish", .list = &published, .argument = "[HOSTPORT:]PORT",
	  .help = "let the host's loopback reach a guest's TCP port" },
	{ "strace", .on = &options.boot.strace, .help = "print each guest syscall" },
	{ 0 },
};

const struct command command_do = {
	"do",
	"[--] COMMAND...",
	"run a command from the host's files, with only this directory writable",
	"picket do -- sh -c 'cc hello.c && ./a.out'",
	0,
	ANY_NUMBER,
	.failure_status = 125,
	.flags = do_flags,
	.takes_policy = true,
	.run = run_do,
};
