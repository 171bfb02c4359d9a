#include "runsc-compat/sandbox/sentry.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>

#include "base/cleanup.h"
#include "base/stamp.h"
#include "gofer/protocol.h"
#include "host/failure.h"
#include "host/privileges.h"
#include "runsc-compat/companion.h"
#include "runsc-compat/relay.h"
#include "runsc-compat/sandbox/rootfs.h"

#define PROGRAM "picket-sentry"
#define STACK_SIZE (128 << 10)
#define FIRST_FREE_FD (JAIL_GOFER_FD_FIRST + JAIL_GOFER_FD_COUNT)
/* Growing a descriptor table that threads share waits for RCU, so it is grown this far first. */
#define EARLY_FD_TABLE_SIZE 4096

_Static_assert(GOFER_LANES + 1 == JAIL_GOFER_FD_COUNT, "the lanes, then the control socket");

#ifdef PICKET_SANITIZE
#define KEEPS_HOST_ROOT true /* for its shared libraries */
#else
#define KEEPS_HOST_ROOT false
#endif

struct start {
	int program;
	int sockets[JAIL_GOFER_FD_COUNT];
	struct gofer_tripwire tripwire;
	bool has_namespaces;
};

int sentry_find_program(void)
{
	const char *path = companion_program(PROGRAM);
	int fd = path ? open(path, O_PATH | O_CLOEXEC) : -1;

	return fd < 0 ? fail_errno("cannot open " PROGRAM) : fd;
}

/* By way of higher numbers, since any of them may be where another has to go. */
static int place_descriptors(struct start *start)
{
	int page = fcntl(start->tripwire.page, F_DUPFD_CLOEXEC, FIRST_FREE_FD);
	int socket = fcntl(start->tripwire.socket, F_DUPFD_CLOEXEC, FIRST_FREE_FD);

	start->program = fcntl(start->program, F_DUPFD_CLOEXEC, FIRST_FREE_FD);
	for (int i = 0; i < JAIL_GOFER_FD_COUNT; i++)
		start->sockets[i] = fcntl(start->sockets[i], F_DUPFD_CLOEXEC, FIRST_FREE_FD);
	for (int i = 0; i < JAIL_GOFER_FD_COUNT; i++)
		if (dup2(start->sockets[i], JAIL_GOFER_FD_FIRST + i) < 0)
			return fail_errno("cannot give the sentry its sockets");
	if (dup2(page, SENTRY_TRIPWIRE_PAGE_FD) < 0 || dup2(socket, SENTRY_TRIPWIRE_SOCKET_FD) < 0)
		return fail_errno("cannot give the sentry its tripwire");

	int oom_score = open("/proc/self/oom_score_adj", O_RDWR);

	if (oom_score < 0 || dup2(oom_score, SENTRY_OOM_SCORE_FD) < 0)
		return fail_errno("cannot open the sentry's oom_score_adj");
	if (oom_score != SENTRY_OOM_SCORE_FD)
		close(oom_score);
	fcntl(start->program, F_DUPFD_CLOEXEC, min(getdtablesize(), EARLY_FD_TABLE_SIZE) - 1);
	return 0;
}

static int enter_empty_root(void)
{
	scoped_close int root = detached_filesystem("tmpfs", MOUNT_ATTR_RDONLY);

	if (root < 0 || fchdir(root) || chroot("."))
		return fail_errno("cannot give the sentry an empty root");
	return 0;
}

/* Runs in the gofer's memory, which is how a failure gets back to it. */
static int become_sentry(void *argument)
{
	char *arguments[] = { PROGRAM, (char *)build_stamp.text, NULL };
	char *environment[] = { KEEPS_HOST_ROOT ? "ASAN_OPTIONS=detect_leaks=0" : NULL, NULL };
	struct start *start = argument;

	setsid();
	relay_reset_signals();
	if (place_descriptors(start) ||
	    (start->has_namespaces && !KEEPS_HOST_ROOT && enter_empty_root()) || chdir("/") ||
	    privileges_limit(0) || privileges_enclose(start->program, !start->has_namespaces))
		return fail_errno("cannot confine the sentry");
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	fexecve(start->program, arguments, environment);
	return fail_errno("cannot run " PROGRAM);
}

pid_t sentry_start(const struct launch *launch, const int *lanes,
		   const struct gofer_tripwire *tripwire)
{
	struct start start = {
		.program = launch->sentry_program,
		.tripwire = *tripwire,
		.has_namespaces = launch->config->namespaces.created & CLONE_NEWPID,
	};
	scoped_free char *stack = malloc(STACK_SIZE);
	int flags = CLONE_VM | CLONE_VFORK | SIGCHLD;

	if (!stack)
		return fail_no_memory();
	memcpy(start.sockets, lanes, GOFER_LANES * sizeof(int));
	start.sockets[CONTROL_FD - JAIL_GOFER_FD_FIRST] = launch->sentry_control;
	if (start.has_namespaces)
		flags |= CLONE_NEWPID | (KEEPS_HOST_ROOT ? CLONE_NEWNS : 0);

	pid_t sentry = clone(become_sentry, stack + STACK_SIZE, flags, &start);

	if (sentry < 0)
		return fail_errno("cannot start the sentry");
	return failure_status() ?: sentry;
}
