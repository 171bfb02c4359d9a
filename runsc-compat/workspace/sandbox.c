#include "runsc-compat/workspace/sandbox.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "host/failure.h"
#include "host/files.h"
#include "runsc-compat/options.h"
#include "runsc-compat/sandbox/warden.h"
#include "runsc-compat/workspace/capture.h"

#define STANDARD_FDS 3
#define LOG_SHOWN_MAX (64 << 10)

/* The sandbox's processes must not hold our caller's pipes open, so they are born without them. */
static int launch_onto_log(struct launch *launch, struct plan *plan, const char *id, int log)
{
	int saved[STANDARD_FDS], result;

	for (int fd = 0; fd < STANDARD_FDS; fd++)
		saved[fd] = fcntl(fd, F_DUPFD_CLOEXEC, STANDARD_FDS);
	options.boot.log_json = false;
	if (detach_stdio(true) || dup2(log, STDERR_FILENO) < 0)
		result = fail_errno("cannot open /dev/null");
	else
		result = plan_launch(plan, launch, id);
	for (int fd = 0; fd < STANDARD_FDS; fd++) {
		dup2(saved[fd], fd);
		close(saved[fd]);
	}
	return result;
}

static int start(struct sandbox *sandbox, struct plan *plan, const char *id)
{
	struct stdio nothing = { .terminal = -1 };
	struct launch launch = { &plan->config, &nothing, id ? &sandbox->container : NULL,
				 .attached = plan->attached };

	if (sandbox->log < 0 ? plan_launch(plan, &launch, id)
			     : launch_onto_log(&launch, plan, id, sandbox->log))
		return -1;
	sandbox->control = launch.control;
	sandbox->gofer = plan->attached ? launch.gofer : 0;
	sandbox->process = plan->config.process;
	return id ? container_start(&sandbox->container) : 0;
}

int sandbox_start_unnamed(struct sandbox *sandbox, struct plan *plan, bool quiet)
{
	/* Only a container has a cgroup. */
	const char *id = plan_needs_cgroup(plan) ? arena_printf("do-%d", getpid()) : NULL;

	if (quiet && ((sandbox->log = memfd_create("log", MFD_CLOEXEC)) < 0 ||
		      fcntl(sandbox->log, F_SETFL, O_APPEND)))
		return fail_errno("cannot make a log");
	return failure_status() ?: start(sandbox, plan, id);
}

void sandbox_end(struct sandbox *sandbox)
{
	if (sandbox->gofer <= 0)
		return;
	kill(sandbox->gofer, SIGKILL);
	if (sandbox->container.id && container_destroy(&sandbox->container))
		failure_to_warning();
	waitpid(sandbox->gofer, NULL, 0);
	sandbox->gofer = 0;
	warden_finish();
}

static int open_log(struct sandbox *sandbox, const char *path, int flags)
{
	sandbox->log = open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC | flags, 0600);
	if (sandbox->log < 0)
		return fail_errno("cannot open %s", path);
	/* A denial is logged only once, until this shows that the log has a new reader. */
	futimens(sandbox->log, (struct timespec[]){ ns_to_timespec(clock_read(CLOCK_REALTIME)),
						    { .tv_nsec = UTIME_OMIT } });
	sandbox->log_start = lseek(sandbox->log, 0, SEEK_END);
	return 0;
}

int sandbox_start_named(struct sandbox *sandbox, struct plan *plan, const char *id,
			const char *log_path)
{
	return open_log(sandbox, log_path, O_TRUNC) ?: start(sandbox, plan, id);
}

int sandbox_join(struct sandbox *sandbox, const char *log_path)
{
	if (config_read_process(sandbox->container.process, &sandbox->process) ||
	    open_log(sandbox, log_path, 0))
		return -1;
	sandbox->control = container_connect(&sandbox->container);
	return sandbox->control < 0 ? -1 : 0;
}

static char *without_prefix(char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) ? text : text + strlen(prefix);
}

static struct strings new_messages(const struct sandbox *sandbox)
{
	struct strings messages = { 0 };
	char *rest = sandbox->log < 0 ? NULL : arena_allocate(LOG_SHOWN_MAX + 1, 1), *line;

	if (!rest || pread(sandbox->log, rest, LOG_SHOWN_MAX, sandbox->log_start) < 0)
		return messages;
	while ((line = strsep(&rest, "\n")))
		if (line[0])
			strings_add(&messages, without_prefix(line, "picket: "));
	return messages;
}

json_t *sandbox_denials(const struct sandbox *sandbox)
{
	struct strings messages = new_messages(sandbox);
	json_t *denials = json_array();

	for (size_t i = 0; i < messages.count; i++) {
		char *message = without_prefix((char *)messages.items[i], "warning: ");

		if (without_prefix(message, "denied ") != message)
			json_array_append_new(denials, json_text(message, strlen(message)));
	}
	return denials;
}

void sandbox_show_log(const struct sandbox *sandbox)
{
	struct strings messages = new_messages(sandbox);

	for (size_t i = 0; i < messages.count; i++)
		log_error("%s", messages.items[i]);
}
