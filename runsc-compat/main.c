/* picket: the command line. It is runc's, with runsc's extras. */
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "host/failure.h"
#include "runsc-compat/commands/commands.h"
#include "runsc-compat/options.h"
#include "runsc-compat/overlay/overlay.h"
#include "runsc-compat/policy/flags.h"

static const struct command *const commands[] = {
	&command_do,	    &command_mcp,	&command_cp,	   &command_stop,
	&command_diff,	    &command_apply,	&command_discard,  &command_init,
	&command_trust,	    &command_why,	&command_doctor,   &command_run,
	&command_create,    &command_start,	&command_exec,	   &command_kill,
	&command_wait,	    &command_delete,	&command_state,	   &command_list,
	&command_ps,	    &command_events,	&command_pause,	   &command_resume,
	&command_update,    &command_approvals, &command_audit,	   &command_spec,
	&command_features,  &command_profile,	&command_syscalls, &command_install,
	&command_uninstall, &command_bench,
};

static void print_help(void)
{
	puts("Picket runs Linux programs on a kernel of its own, in user space.\n\n"
	     "Usage: picket [GLOBAL FLAGS] COMMAND [FLAGS] [OPERANDS]\n\nCommands:");
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		printf("  %-10s %s\n", commands[i]->name, commands[i]->summary);
	puts("\nGlobal flags:");
	options_print_help();
	puts("\n`picket COMMAND --help` says more. To try it: picket do -- uname -a");
}

static void print_command_help(const struct command *command, const struct flag *flags)
{
	printf("picket %s: %s\n\nUsage: picket %s %s%s\n", command->name, command->summary,
	       command->name, flags->name ? "[FLAGS] " : "", command->operands);
	if (flags->name) {
		puts("\nFlags:");
		flags_print_help(flags);
	}
	printf("\nExample:\n  %s\n", command->example);
}

static const struct command *find_command(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (!strcmp(commands[i]->name, name))
			return commands[i];
	failure_record("unknown command \"%s\"; `picket --help` lists them", name);
	return NULL;
}

static int run_command(const struct command *command, int argc, char **argv, bool help)
{
	struct flag flags[FLAGS_MAX] = { { "help", .on = &help, .letter = 'h' } };
	size_t count = 1;

	for (const struct flag *flag = command->flags; flag && flag->name; flag++)
		flags[count++] = *flag;
	if (command->takes_policy)
		policy_flags(flags + count);
	if (flags_parse(flags, command->most == ANY_NUMBER, &argc, &argv))
		return -1;
	if (help) {
		print_command_help(command, flags + 1);
		return 0;
	}
	if (argc < command->least || (command->most != ANY_NUMBER && argc > command->most))
		return fail("usage: picket %s %s; see `picket %s --help`", command->name,
			    command->operands, command->name);
	return command->run(argv);
}

/* Gives the exit status. */
static int dispatch(int argc, char **argv)
{
	bool help = false, version = false;

	if (options_parse(&argc, &argv, &help, &version))
		return EXIT_FAILURE;
	if (version) {
		puts("picket version " PICKET_VERSION "\nspec: " OCI_VERSION);
		return EXIT_SUCCESS;
	}
	if (argc && !strcmp(argv[0], "help")) {
		help = true;
		argc--;
		argv++;
	}
	if (!argc) {
		print_help();
		return EXIT_SUCCESS;
	}

	const struct command *command = find_command(argv[0]);
	int status = command ? run_command(command, argc, argv, help) : EXIT_FAILURE;

	return status < 0 ? command->failure_status ?: EXIT_FAILURE : status;
}

/* containerd reads only the log, and people read only standard error. */
static void report_failure(void)
{
	log_error("%s", failure_message());
	if (options.log_fd < 0)
		return;
	log_configure(STDERR_FILENO, LOG_LEVEL_ERROR, false);
	log_error("%s", failure_message());
}

int main(int argc, char **argv)
{
	/* A descriptor of ours must never be taken for one of the guest's standard three. */
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0)
			return EXIT_FAILURE;
	signal(SIGPIPE, SIG_IGN);
	signal(SIGCHLD, SIG_DFL);

	int status = dispatch(argc, argv);

	if (failure_message())
		report_failure();
	return status;
}
