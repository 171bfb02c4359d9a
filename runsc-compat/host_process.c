#include "runsc-compat/host_process.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "host/failure.h"
#include "host/files.h"
#include "runsc-compat/relay.h"

/* Of /proc/PID/stat, as proc(5) counts them. */
enum {
	FIELD_STATE = 3,
	FIELD_PARENT = 4,
	FIELD_START_TIME = 22
};

static ssize_t read_proc_file(pid_t pid, const char *name, char *text, size_t size)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	return small_file_read(AT_FDCWD, path, text, size);
}

int host_process_read(pid_t pid, struct host_process *process)
{
	char text[1024];
	/* The name before the fields may hold anything. */
	char *space =
		read_proc_file(pid, "stat", text, sizeof(text)) > 0 ? strrchr(text, ')') : NULL;

	for (int field = FIELD_STATE; space && (space = strchr(space + 1, ' ')); field++) {
		if (field == FIELD_PARENT)
			process->parent = (pid_t)strtol(space, NULL, 10);
		if (field == FIELD_START_TIME) {
			process->start_time = strtoull(space, NULL, 10);
			return 0;
		}
	}
	errno = ESRCH;
	return -1;
}

pid_t host_process_inner_pid(pid_t pid)
{
	char text[4096];
	char *line = read_proc_file(pid, "status", text, sizeof(text)) > 0
			     ? strstr(text, "\nNSpid:\t")
			     : NULL;

	if (!line)
		return 0;
	*strchrnul(line + 1, '\n') = '\0';
	return (pid_t)strtol(strrchr(line, '\t'), NULL, 10);
}

static int spawn(const struct host_command *command, pid_t *pid)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t none, all;

	sigemptyset(&none);
	sigfillset(&all);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setsigdefault(&attributes, &all);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
	posix_spawn_file_actions_init(&actions);
	if (command->input >= 0)
		posix_spawn_file_actions_adddup2(&actions, command->input, STDIN_FILENO);
	for (int fd = STDOUT_FILENO; command->output >= 0 && fd <= STDERR_FILENO; fd++)
		posix_spawn_file_actions_adddup2(&actions, command->output, fd);
	posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);

	int error = posix_spawnp(pid, command->path, &actions, &attributes,
				 (char *const *)command->arguments,
				 (char *const *)command->environment);

	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	errno = error;
	return error ? fail_errno("%s: cannot run %s", command->what, command->path) : 0;
}

static bool ends_within(pid_t pid, int seconds)
{
	scoped_close int pidfd = pidfd_open(pid, 0);

	return pidfd < 0 ||
	       ppoll(&(struct pollfd){ pidfd, POLLIN }, 1, &(struct timespec){ seconds }, NULL);
}

int host_command_run(const struct host_command *command)
{
	int status = 0;
	pid_t pid;

	if (spawn(command, &pid))
		return -1;

	bool late = command->timeout_seconds && !ends_within(pid, command->timeout_seconds);

	if (late)
		kill(pid, SIGKILL);
	waitpid(pid, &status, 0);
	if (late)
		return fail("%s: %s ran past its timeout of %d s", command->what, command->path,
			    command->timeout_seconds);
	return status ? fail("%s: %s: exit status %d", command->what, command->path,
			     shell_status(status))
		      : 0;
}
