#include "runsc-compat/sandbox/launch.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "host/failure.h"
#include "host/files.h"
#include "runsc-compat/control.h"
#include "runsc-compat/hooks.h"
#include "runsc-compat/options.h"
#include "runsc-compat/sandbox/sentry.h"
#include "runsc-compat/sandbox/warden.h"

#define OPEN_FILES_WANTED (1 << 20)

static void raise_file_limit(void)
{
	struct rlimit limit;

	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = limit.rlim_max;
	if (limit.rlim_max >= OPEN_FILES_WANTED ||
	    setrlimit(RLIMIT_NOFILE, &(struct rlimit){ OPEN_FILES_WANTED, OPEN_FILES_WANTED }))
		setrlimit(RLIMIT_NOFILE, &limit);
}

static int set_oom_score(const struct process_config *process)
{
	int score = min(process->identity.oom_score_adjustment, OOM_SCORE_MAX - STUB_OOM_MARGIN);

	if (process->oom_score_given &&
	    small_file_write(AT_FDCWD, "/proc/self/oom_score_adj", "%d", score))
		return fail_errno("cannot set process.oomScoreAdj to %d", score);
	return 0;
}

static pid_t usher_run(const struct launch *launch, int channel, int gofer_channel)
{
	int kept[] = { channel,
		       gofer_channel,
		       launch->control,
		       launch->sentry_control,
		       launch->sentry_program,
		       launch->status_file,
		       launch->stdio->terminal,
		       options.log_fd,
		       options.debug_log_fd,
		       warden_sockets().warden,
		       warden_sockets().clerk,
		       warden_trust_file() };

	close_all_except(kept, ARRAY_SIZE(kept));
	raise_file_limit();
	if (reply_await(channel, "the command line") < 0 ||
	    set_oom_score(&launch->config->process) ||
	    (launch->container && cgroup_enter(&launch->container->cgroup)) ||
	    namespaces_enter(&launch->config->namespaces, channel))
		return -1;

	pid_t gofer = fork();

	if (gofer == 0) {
		close(channel);
		gofer_main(launch, gofer_channel);
	}
	return gofer < 0 ? fail_errno("cannot fork the gofer") : gofer;
}

static _Noreturn void usher_main(const struct launch *launch, int channel, int gofer_channel)
{
	pid_t gofer = usher_run(launch, channel, gofer_channel);

	if (gofer < 0)
		reply_failure(channel);
	else
		reply_ready(channel, gofer);
	_exit(gofer < 0);
}

static pid_t guide_usher(struct launch *launch, struct cgroup *cgroup, pid_t usher, int channel)
{
	if (cgroup_adopt(cgroup, &launch->config->resources, usher))
		return -1;
	reply_ready(channel, 0);
	if (namespaces_map_ids(&launch->config->namespaces, usher, channel))
		return -1;
	return reply_await(channel, "the sandbox's set-up");
}

/* Takes over `gofer_channel`, the gofer's own end. */
static pid_t start_gofer(struct launch *launch, int gofer_channel)
{
	struct cgroup none = { 0 },
		      *cgroup = launch->container ? &launch->container->cgroup : &none;
	scoped_close int for_gofer = gofer_channel;
	int ends[2];

	if (reply_channel(ends))
		return -1;

	pid_t usher = cgroup_fork(cgroup, &launch->config->resources);

	if (usher == 0)
		usher_main(launch, ends[1], for_gofer);
	close(ends[1]);

	pid_t gofer = usher < 0 ? -1 : guide_usher(launch, cgroup, usher, ends[0]);

	close(ends[0]);
	if (usher > 0)
		waitpid(usher, NULL, 0);
	return gofer;
}

/* Of a gofer that has failed. Only a command line that stays in the foreground can tell. */
static bool was_killed(pid_t gofer)
{
	siginfo_t end;

	return !waitid(P_PID, gofer, &end, WEXITED | WNOWAIT) && end.si_code == CLD_KILLED &&
	       end.si_status == SIGKILL;
}

static int guide_gofer(struct launch *launch, int channel)
{
	struct container *container = launch->container;

	if (container &&
	    (container_mark_created(container) || container_set_pid(container, launch->gofer)))
		return -1;
	if (reply_await(channel, "the gofer") < 0) {
		launch->namespaces_blameless = was_killed(launch->gofer);
		return -1;
	}
	launch->namespaces_blameless = true;
	if (container &&
	    (hooks_run(container, HOOK_PRESTART) || hooks_run(container, HOOK_CREATE_RUNTIME)))
		return -1;
	/* Once told to go on, the gofer outlives us, so nothing may be left for us to do. */
	if (warden_place(launch))
		return -1;
	reply_ready(channel, launch->gofer);
	return reply_await(channel, "the gofer") < 0 ? -1 : 0;
}

static int open_control(struct launch *launch)
{
	int ends[2];

	if (launch->container) {
		launch->sentry_control = control_bind(launch->container->directory);
		launch->control = container_connect(launch->container);
		launch->status_file = container_open_status(launch->container);
		return failure_status();
	}
	if (socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, ends))
		return fail_errno("cannot make a socket pair");
	launch->control = ends[0];
	launch->sentry_control = ends[1];
	return 0;
}

static void close_children_ends(struct launch *launch)
{
	close_at_exit(&launch->sentry_control);
	close_at_exit(&launch->sentry_program);
	close_at_exit(&launch->status_file);
	launch->sentry_control = launch->sentry_program = launch->status_file = -1;
}

static int start_processes(struct launch *launch)
{
	int ends[2];

	if ((launch->sentry_program = sentry_find_program()) < 0 || open_control(launch))
		return -1;

	/* The description waits in the socket, for the sentry to read when it starts. */
	scoped_close int replies = control_boot(launch->control, launch->config, launch->stdio);

	if (replies < 0 || reply_channel(ends))
		return -1;

	scoped_close int channel = ends[0];

	launch->gofer = start_gofer(launch, ends[1]);
	close_children_ends(launch);
	if (launch->gofer < 0 || guide_gofer(launch, channel))
		return -1;
	return reply_await(replies, "the sentry") < 0 ? -1 : 0;
}

int sandbox_launch(struct launch *launch)
{
	launch->gofer = launch->control = launch->sentry_control = launch->status_file = -1;
	if (!start_processes(launch))
		return 0;

	close_children_ends(launch);
	close_at_exit(&launch->control);
	/* A container's gofer is ended as the container is destroyed. This one is our child. */
	if (!launch->container && launch->gofer > 0) {
		kill(launch->gofer, SIGKILL);
		waitpid(launch->gofer, NULL, 0);
	}
	return -1;
}
