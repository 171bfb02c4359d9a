/* The warden: the only way out of a sandbox that has a policy, and the keeper of its secrets. */
#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/hash.h"
#include "base/log.h"
#include "host/failure.h"
#include "host/privileges.h"
#include "host/reply.h"
#include "jail/jail.h"
#include "warden/event.h"
#include "warden/protocol.h"
#include "warden/proxy/current_policy.h"
#include "warden/proxy/resolver.h"
#include "warden/proxy/server.h"
#include "warden/proxy/session.h"
#include "warden/proxy/upstream.h"

static bool receive(void *message, size_t size)
{
	return recv(WARDEN_CHANNEL_FD, message, size, MSG_TRUNC) == (ssize_t)size;
}

static void take_over_process(void)
{
	struct rlimit files;
	uint64_t seed = 0;

	signal(SIGPIPE, SIG_IGN);
	/* Keeps its secrets out of core files, and from the user's other processes. */
	prctl(PR_SET_DUMPABLE, 0);
	getrlimit(RLIMIT_NOFILE, &files);
	files.rlim_cur = files.rlim_max;
	setrlimit(RLIMIT_NOFILE, &files);
	ensure(getrandom(&seed, sizeof(seed), 0) == sizeof(seed));
	hash_set_seed(seed);
}

static int set_up(const struct warden_setup *setup)
{
	scoped_text struct text problem = { 0 };

	log_configure(STDERR_FILENO, setup->log_level, setup->log_json);
	take_over_process();
	event_attach(setup->clerk);

	struct policy *policy = policy_restore(setup->policy, &problem);

	if (!policy)
		return fail("%s", problem.length ? problem.bytes : "out of memory");
	current_policy_init(policy);
	if (upstream_init() || session_init(setup->secrets, setup->trust))
		return fail("the warden cannot start");
	return 0;
}

static int open_namespace(pid_t pid, const char *kind)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/ns/%s", pid, kind);
	return open(path, O_RDONLY | O_CLOEXEC);
}

static bool is_own_network(int network)
{
	struct stat ours, theirs;

	return !stat("/proc/self/ns/net", &ours) && !fstat(network, &theirs) &&
	       ours.st_ino == theirs.st_ino;
}

/* Without root, the way into a network namespace is through the user namespace that owns it. */
static int join_network(pid_t neighbour)
{
	scoped_close int network = open_namespace(neighbour, "net");
	scoped_close int user = open_namespace(neighbour, "user");

	if (is_own_network(network) || !setns(network, CLONE_NEWNET) ||
	    (!setns(user, CLONE_NEWUSER) && !setns(network, CLONE_NEWNET)))
		return 0;
	return fail_errno("the warden cannot join the container's network");
}

static int take_place(struct warden_placement *placement)
{
	placement->resolver_file[sizeof(placement->resolver_file) - 1] = '\0';
	/* Root keeps the right to read the policy's files, whoever owns them. */
	if (resolver_init(placement->resolver_file) ||
	    (placement->neighbour && join_network(placement->neighbour)) ||
	    privileges_limit(BIT(CAP_DAC_READ_SEARCH) | BIT(CAP_DAC_OVERRIDE)))
		return -1;
	if (placement->drop_stderr)
		dup2(STDOUT_FILENO, STDERR_FILENO);
	errno = -jail_enter(&jail_warden_filter);
	return errno ? fail_errno("the warden cannot load its seccomp filter") : 0;
}

static bool report(int result)
{
	if (result)
		reply_failure(WARDEN_CHANNEL_FD);
	else
		reply_ready(WARDEN_CHANNEL_FD, 0);
	return !result;
}

int main(void)
{
	struct warden_setup setup;
	struct warden_placement placement;

	if (!receive(&setup, sizeof(setup)) || setup.version != WARDEN_VERSION) {
		log_error(WARDEN_PROGRAM " is started by picket, and must be of the same version");
		return EXIT_FAILURE;
	}
	if (!report(set_up(&setup)) || !receive(&placement, sizeof(placement)) ||
	    !report(take_place(&placement)))
		_exit(EXIT_FAILURE);
	warden_serve(WARDEN_CHANNEL_FD);
	/* Threads may still be running, so the libraries must not clean up. */
	_exit(EXIT_SUCCESS);
}
