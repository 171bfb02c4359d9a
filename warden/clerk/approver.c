#include "warden/clerk/approver.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/text.h"
#include "host/files.h"
#include "warden/clerk/record.h"

/* It starts in the root directory, since the project's is the guest's to fill. */
static pid_t spawn_shell(const char *command, int input, int output)
{
	const char *arguments[] = { "sh", "-c", command, NULL };
	posix_spawn_file_actions_t files;
	posix_spawnattr_t attributes;
	sigset_t none, all;
	pid_t pid;

	sigemptyset(&none);
	sigfillset(&all);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setsigdefault(&attributes, &all);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
						      POSIX_SPAWN_SETSID);
	posix_spawn_file_actions_init(&files);

	bool failed =
		posix_spawn_file_actions_adddup2(&files, input, STDIN_FILENO) ||
		posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO) ||
		posix_spawn_file_actions_addchdir_np(&files, "/") ||
		posix_spawn(&pid, "/bin/sh", &files, &attributes, (char **)arguments, environ);

	posix_spawn_file_actions_destroy(&files);
	posix_spawnattr_destroy(&attributes);
	return failed ? -1 : pid;
}

static bool succeeds_in_time(pid_t pid, nanoseconds deadline, int cancel)
{
	scoped_close int pidfd = syscall(SYS_pidfd_open, pid, 0);
	struct timespec patience = ns_to_timespec(max(deadline - clock_now(), 0L));
	struct pollfd waits[] = { { pidfd, POLLIN }, { cancel, POLLIN } };
	int status = -1;

	if (pidfd < 0 || ppoll(waits, ARRAY_SIZE(waits), &patience, NULL) <= 0 || !waits[0].revents)
		kill(-pid, SIGKILL);
	waitpid(pid, &status, 0);
	return status == 0;
}

static int make_input(const struct event *event)
{
	json_auto_t *record = event_to_json(event);
	scoped_free char *json = json_dumps(record, JSON_COMPACT | JSON_ENSURE_ASCII);
	scoped_text struct text line = { 0 };

	text_printf(&line, "%s\n", json ?: "");
	return !json || line.failed ? -1 : memory_file(line.bytes, line.length);
}

enum answer approver_ask(const char *command, const struct event *event, nanoseconds deadline,
			 int cancel)
{
	scoped_close int input = make_input(event), output = memory_file("", 0);
	pid_t pid = input < 0 || output < 0 ? -1 : spawn_shell(command, input, output);
	char word[sizeof("always\r\n")] = "";

	if (pid < 0 || !succeeds_in_time(pid, deadline, cancel) ||
	    pread(output, word, sizeof(word) - 1, 0) < 0)
		return ANSWER_NONE;
	word[strcspn(word, "\r\n")] = '\0';
	return answer_from_word(word);
}
