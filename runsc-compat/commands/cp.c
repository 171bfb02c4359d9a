/*
 * cp: files go in and out as a tar stream, through a command in the sandbox, so that its policy and
 * its overlay apply. What comes out is unpacked in a fresh directory, and only the one name that
 * was asked for is taken from there.
 */
#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "host/failure.h"
#include "host/files.h"
#include "runsc-compat/commands/commands.h"
#include "runsc-compat/relay.h"
#include "runsc-compat/workspace/job.h"
#include "runsc-compat/workspace/lifetime.h"

/* $1 is the destination, and $2 the name in the stream. */
static const char unpack_script[] =
	"[ -d \"$1\" ] && exec tar -xf - --no-same-owner -C \"$1\"\n"
	"staging=$(mktemp -d \"$(dirname \"$1\")/.picket-cp.XXXXXX\") || exit\n"
	"trap 'rm -rf \"$staging\"' EXIT\n"
	"tar -xf - --no-same-owner -C \"$staging\" && mv \"$staging/$2\" \"$1\"";

struct source {
	const char *directory, *name;
};

/* So that no program takes it for a flag. */
static char *plain_path(const char *path)
{
	return arena_printf("%s%s", path[0] == '/' ? "" : "./", path);
}

static int split_source(const char *path, struct source *source)
{
	char *directory = plain_path(path), *name = plain_path(path);

	if (!directory || !name)
		return -1;
	name = basename(name);
	if (!strcmp(name, ".") || !strcmp(name, "..") || !strcmp(name, "/"))
		return fail("cannot copy \"%s\"; give a path that ends in a name", path);
	*source = (struct source){ dirname(directory), plain_path(name) };
	return failure_status();
}

static pid_t start_host_tar(const char *const *arguments, int input, int output)
{
	pid_t child = fork();

	if (child)
		return child < 0 ? fail_errno("cannot fork") : child;
	relay_reset_signals();
	unsetenv("TAR_OPTIONS");
	if (dup2(input, STDIN_FILENO) >= 0 && dup2(output, STDOUT_FILENO) >= 0)
		execvp(arguments[0], (char *const *)arguments);
	_exit(STATUS_NOT_FOUND);
}

/* Joins the two commands by a pipe, which runs into the sandbox or out of it. */
static int run_pair(const struct sandbox *sandbox, const char *const *guest,
		    const char *const *host, bool inward)
{
	scoped_close int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
	struct job job = { guest, .signals = relay_open(), .signal_cancels = true };
	int ends[2], host_status = 0;

	if (nothing < 0 || pipe2(ends, O_CLOEXEC))
		return fail_errno("cannot make a pipe");

	pid_t tar = start_host_tar(host, inward ? nothing : ends[0], inward ? ends[1] : nothing);
	struct stdio stdio = { .fds = { inward ? ends[0] : nothing, inward ? nothing : ends[1],
					STDERR_FILENO },
			       .count = 3 };

	close(ends[inward]);
	job.stdio = &stdio;
	if (tar > 0)
		job_run(&job, sandbox);
	close(ends[!inward]);
	if (tar < 0 || waitpid(tar, &host_status, 0) < 0)
		return fail_errno("cannot run tar");
	sandbox_show_log(sandbox);
	if (job.error)
		return fail("%s", job.error);
	if (shell_status(host_status) == STATUS_NOT_FOUND)
		return fail("cannot run tar, which copying needs; install it");
	return job.status || host_status ? fail("the copy failed") : 0;
}

static int copy_in(const struct sandbox *sandbox, const char *from, const char *to)
{
	struct source source;

	if (access(from, F_OK))
		return fail_errno("cannot copy %s", from);
	if (split_source(from, &source))
		return -1;

	const char *guest[] = {
		"sh", "-c", unpack_script, "cp", plain_path(to), source.name, NULL
	};
	const char *host[] = { "tar", "-cf", "-", "-C", source.directory, source.name, NULL };

	return run_pair(sandbox, guest, host, true);
}

static int copy_out(const struct sandbox *sandbox, const char *from, const char *to)
{
	struct source source;
	struct stat status;

	if (split_source(from, &source))
		return -1;
	if (!stat(to, &status) && S_ISDIR(status.st_mode))
		to = arena_printf("%s/%s", to, source.name) ?: "";

	char *staging = arena_printf("%s/.picket-cp.XXXXXX", dirname(plain_path(to)));
	const char *guest[] = { "tar", "-cf", "-", "-C", source.directory, source.name, NULL };
	const char *host[] = { "tar", "-xf",   "-", "--no-same-owner", "--no-same-permissions",
			       "-C",  staging, NULL };

	if (!staging || !mkdtemp(staging))
		return fail_errno("cannot copy to %s", to);

	const char *copied = arena_printf("%s/%s", staging, source.name) ?: "";

	/* A link would point at whatever host file the guest chose. */
	if (!run_pair(sandbox, guest, host, false)) {
		if (lstat(copied, &status) || !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)))
			failure_record("%s is not a file or a directory", from);
		else if (rename(copied, to))
			failure_record_errno("cannot copy to %s", to);
	}
	return remove_tree(staging) ?: failure_status();
}

/* The path in NAME:PATH, which is cut after the name. NULL for a host path. */
static const char *guest_path(char *operand)
{
	char *end = operand + strcspn(operand, ":/");

	if (*end != ':')
		return NULL;
	*end = '\0';
	return end + 1;
}

static int run_cp(char **operands)
{
	const char *from = guest_path(operands[0]), *to = guest_path(operands[1]);
	scoped_close int here = open(".", O_PATH | O_CLOEXEC);
	struct sandbox sandbox = SANDBOX_INIT;
	struct workspace workspace;
	struct plan plan = { 0 };

	if (!from == !to)
		return fail("one of the two paths must be NAME:PATH, in a named sandbox");
	if (workspace_adopt_existing(&workspace, operands[!from], &plan) ||
	    workspace_open(&workspace, &plan, &sandbox))
		return -1;
	if (fchdir(here))
		return fail_errno("cannot return to the current directory");
	return from ? copy_out(&sandbox, from, operands[1]) : copy_in(&sandbox, operands[0], to);
}

const struct command command_cp = {
	"cp",
	"SOURCE DESTINATION",
	"copy a file or directory into or out of a named sandbox",
	"picket cp dev:/tmp/report.html .",
	2,
	2,
	.run = run_cp,
};
