#include "runsc-compat/oversight.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "host/failure.h"
#include "host/files.h"
#include "runsc-compat/companion.h"
#include "runsc-compat/options.h"
#include "warden/event_message.h"
#include "warden/placeholder.h"

#define DEFAULT_APPROVAL_SECONDS 60

/* Between them these reach OpenSSL, Go, curl, git, Python's requests and pip, Node and Cargo. */
static const char *const trust_variables[] = {
	"SSL_CERT_FILE", "CURL_CA_BUNDLE",	"GIT_SSL_CAINFO",    "REQUESTS_CA_BUNDLE",
	"PIP_CERT",	 "NODE_EXTRA_CA_CERTS", "CARGO_HTTP_CAINFO",
};

static int secrets_add_placeholders(const struct strings *variables, struct process_config *process)
{
	for (size_t i = 0; i < variables->count; i++)
		environment_set(&process->environment,
				arena_printf("%s=" PLACEHOLDER_FORMAT, variables->items[i],
					     variables->items[i]));
	return failure_status();
}

/* Straight from the environment, so that no copy is made. The entries end with their NULs. */
static int write_secret(int fd, const char *variable)
{
	const char *value = getenv(variable);

	if (!value || !value[0])
		return fail("the secret %s has no value; set that variable for picket itself",
			    variable);
	if (strpbrk(value, "\r\n"))
		return fail("the secret %s holds a line break, which cannot go in a header",
			    variable);
	if (dprintf(fd, "%s=", variable) < 0 || write(fd, value, strlen(value) + 1) < 0)
		return fail_errno("cannot hand the secret %s to the warden", variable);
	return 0;
}

/* The variable stays set, since a preset asks whether it is each time the policy is read. */
static void forget_secret(const char *variable)
{
	char *value = getenv(variable);

	ensure(value);
	explicit_bzero(value, strlen(value));
	value[0] = '*';
}

int secrets_prepare(const struct strings *variables, struct process_config *process)
{
	scoped_close int fd = memory_file("", 0);

	if (fd < 0)
		return fail_errno("cannot make a memory file");
	for (size_t i = 0; i < variables->count; i++)
		if (write_secret(fd, variables->items[i]))
			return -1;
	for (size_t i = 0; i < variables->count; i++)
		forget_secret(variables->items[i]);
	return secrets_add_placeholders(variables, process) ?: take_fd(&fd);
}

static int trust_add_variables(struct process_config *process)
{
	for (size_t i = 0; i < ARRAY_SIZE(trust_variables); i++)
		environment_set(&process->environment,
				arena_printf("%s=" TRUST_GUEST_PATH, trust_variables[i]));
	return failure_status();
}

/* It has no name, so a command that is killed leaves nothing behind. */
int trust_prepare(struct process_config *process)
{
	scoped_close int fd = memfd_create("certificates", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	/* It holds only certificates, which every user in a container has to read. */
	if (fd < 0 || fchmod(fd, 0644))
		return fail_errno("cannot make a memory file for the sandbox's certificates");
	return trust_add_variables(process) ?: take_fd(&fd);
}

int trust_seal(int fd)
{
	if (fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_FUTURE_WRITE | F_SEAL_SEAL))
		return fail_errno("cannot seal the sandbox's certificates");
	return 0;
}

static void add_flag(struct strings *arguments, const char *name, const char *value)
{
	if (value)
		strings_add(arguments, arena_printf("--%s=%s", name, value));
}

static int describe_clerk(const struct clerk_request *request, struct strings *arguments)
{
	strings_add(arguments, companion_program(CLERK_PROGRAM));
	add_flag(arguments, "sandbox", request->sandbox);
	add_flag(arguments, "audit-log", request->audit_log);
	add_flag(arguments, "approver", request->approver);
	if (request->asks)
		add_flag(arguments, "ask",
			 arena_printf("%u", request->timeout_seconds ?: DEFAULT_APPROVAL_SECONDS));
	if (request->use_terminal)
		strings_add(arguments, "--terminal");
	if (request->journal_fd >= 0)
		strings_add(arguments, "--journal");
	return failure_status();
}

/* A reader of our output must see it end with the guest's, so the clerk holds none of it. */
static _Noreturn void become_clerk(const struct clerk_request *request,
				   const struct strings *arguments, int events)
{
	int journal = fcntl(request->journal_fd, F_DUPFD_CLOEXEC, CLERK_JOURNAL_FD + 1);
	int kept[] = { CLERK_EVENTS_FD, journal < 0 ? -1 : CLERK_JOURNAL_FD };

	if (!request->use_terminal)
		setsid();
	detach_stdio(request->use_terminal);
	if (options.log_fd >= 0)
		dup2(options.log_fd, STDERR_FILENO);
	dup2(fcntl(events, F_DUPFD_CLOEXEC, CLERK_JOURNAL_FD + 1), CLERK_EVENTS_FD);
	dup2(journal, CLERK_JOURNAL_FD);
	close_all_except(kept, ARRAY_SIZE(kept));
	execv(arguments->items[0], (char **)arguments->items);
	_exit(EXIT_FAILURE);
}

int clerk_start(const struct clerk_request *request, pid_t *pid)
{
	struct strings arguments = { 0 };
	char problem[LINE_MAX] = "";
	int ends[2];

	if (describe_clerk(request, &arguments))
		return -1;
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return fail_errno("cannot make a socket pair");

	scoped_close int ours = ends[0];

	if ((*pid = fork()) == 0)
		become_clerk(request, &arguments, ends[1]);
	close(ends[1]);
	if (read(ours, problem, sizeof(problem) - 1) <= 0)
		return fail("cannot run %s", arguments.items[0]);
	return problem[0] ? fail("%s", problem) : take_fd(&ours);
}

void clerk_finish(int socket)
{
	char nothing;

	shutdown(socket, SHUT_WR);
	TEMP_FAILURE_RETRY(read(socket, &nothing, sizeof(nothing)));
	close(socket);
}
