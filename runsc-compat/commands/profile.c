/* profile and syscalls: what the sentry can say of itself. */
#include <string.h>

#include "base/cleanup.h"
#include "host/failure.h"
#include "runsc-compat/commands/commands.h"
#include "runsc-compat/control.h"
#include "runsc-compat/sandbox/sentry.h"

#define SECONDS_MAX 3600
#define REPORT_LINES_MAX 4096

static const char *seconds_text = "5";
static bool markdown;

static int run_profile(char **operands)
{
	struct container container;
	struct control_reply reply;
	int64_t seconds;

	if (flags_number("--seconds", seconds_text, 0, SECONDS_MAX, &seconds) ||
	    container_load_live(&container, operands[0]))
		return -1;
	if (container_status(&container) == CONTAINER_PAUSED)
		return fail("container %s is paused; resume it first", container.id);

	scoped_close int control = container_connect(&container);
	struct control_request request = { .kind = CONTROL_PROFILE, .seconds = seconds };
	scoped_close int replies = control < 0 ? -1 : control_ask(control, request);

	for (int i = 0;
	     replies >= 0 && i < REPORT_LINES_MAX &&
	     !reply_receive(replies, "the container", &reply) && reply.kind == CONTROL_LINE;
	     i++)
		print_line_as_text(reply.text);
	return failure_status();
}

static int run_syscalls(char **operands)
{
	char *arguments[] = { "picket-sentry",
			      markdown ? SENTRY_PRINT_MARKDOWN : SENTRY_PRINT_SYSCALLS, NULL };
	int program = sentry_find_program();

	if (program >= 0)
		fexecve(program, arguments, environ);
	return fail_errno("cannot run picket-sentry");
}

static const struct flag profile_flags[] = {
	{ "seconds", .text = &seconds_text, "N", "how long to watch (default: 5)" },
	{ 0 },
};

const struct command command_profile = {
	"profile",
	"ID",
	"show where the time in a running container's syscalls goes",
	"picket profile --seconds 10 web",
	1,
	1,
	.flags = profile_flags,
	.run = run_profile,
};

static const struct flag syscalls_flags[] = {
	{ "markdown", .on = &markdown, .help = "print it as Markdown" },
	{ 0 },
};

const struct command command_syscalls = {
	"syscalls",
	"",
	"list the syscalls, and how far each is supported",
	"picket syscalls | grep -v full",
	0,
	0,
	.flags = syscalls_flags,
	.run = run_syscalls,
};
