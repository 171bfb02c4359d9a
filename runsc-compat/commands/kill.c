/* kill, pause and resume. */
#include <ctype.h>
#include <signal.h>
#include <string.h>

#include "base/cleanup.h"
#include "host/failure.h"
#include "runsc-compat/commands/commands.h"
#include "runsc-compat/control.h"

static bool all;

static int parse_signal(const char *text)
{
	const char *name = strncasecmp(text, "SIG", strlen("SIG")) ? text : text + strlen("SIG");
	int64_t number;

	if (isdigit((unsigned char)text[0]))
		return flags_number("a signal", text, 0, NSIG - 1, &number) ?: (int)number;
	for (int signo = 1; signo < NSIG; signo++)
		if (sigabbrev_np(signo) && !strcasecmp(name, sigabbrev_np(signo)))
			return signo;
	return fail("unknown signal \"%s\"; give a name such as TERM, or a number", text);
}

static int run_kill(char **operands)
{
	int signo = parse_signal(operands[1] ?: "TERM");
	struct container container;

	if (signo < 0 || container_load(&container, operands[0]))
		return -1;

	enum container_status status = container_status(&container);

	/* Engines match these words. */
	if (status == CONTAINER_STOPPED || status == CONTAINER_CREATING)
		return all ? 0 : fail("container not running");
	if (signo == SIGKILL)
		return container_kill(&container);
	if (!signo)
		return 0;

	scoped_close int control = container_connect(&container);
	struct control_request request = { .kind = all ? CONTROL_SIGNAL_ALL : CONTROL_SIGNAL,
					   .pid = CONTROL_INIT_PID,
					   .signal = signo };

	if (control >= 0 && !control_notify(control, request))
		return 0;
	if (container.foreign_protocol || errno != ECONNREFUSED)
		return -1;
	/* The sentry has ended, and the gofer is about to. */
	failure_clear();
	return all ? 0 : fail("container not running");
}

static int run_pause(char **operands)
{
	struct container container;

	if (container_load(&container, operands[0]))
		return -1;

	enum container_status status = container_status(&container);

	if (status != CONTAINER_RUNNING && status != CONTAINER_CREATED)
		return fail("container not running or created: %s", container_status_name(status));
	return cgroup_freeze(&container.cgroup, true);
}

static int run_resume(char **operands)
{
	struct container container;

	if (container_load(&container, operands[0]))
		return -1;
	if (container_status(&container) != CONTAINER_PAUSED)
		return fail("container not paused");
	return cgroup_freeze(&container.cgroup, false);
}

static const struct flag kill_flags[] = {
	{ "all", .on = &all, .help = "signal every process in it", .letter = 'a' },
	{ 0 },
};

const struct command command_kill = {
	"kill",
	"ID [SIGNAL]",
	"signal a container's first process (default: TERM)",
	"picket kill web KILL",
	1,
	2,
	.flags = kill_flags,
	.run = run_kill,
};

const struct command command_pause = {
	"pause",	  "ID", "freeze every process in a container", "picket pause web", 1, 1,
	.run = run_pause,
};

const struct command command_resume = {
	"resume", "ID", "thaw a paused container", "picket resume web", 1, 1, .run = run_resume,
};
