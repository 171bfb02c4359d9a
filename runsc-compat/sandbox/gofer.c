/*
 * The gofer's process. Its main thread sets the sandbox up and then stands in for the container:
 * it passes signals on, and exits with the guest's status. The server has threads of its own.
 */
#include <fcntl.h>
#include <linux/capability.h>
#include <malloc.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "gofer/server/net.h"
#include "gofer/server/server.h"
#include "gofer/server/tripwire.h"
#include "host/failure.h"
#include "host/privileges.h"
#include "runsc-compat/control.h"
#include "runsc-compat/hooks.h"
#include "runsc-compat/options.h"
#include "runsc-compat/relay.h"
#include "runsc-compat/sandbox/pools.h"
#include "runsc-compat/sandbox/rootfs.h"
#include "runsc-compat/sandbox/sentry.h"
#include "runsc-compat/sandbox/warden.h"
#include "warden/event.h"
#include "warden/policy/policy.h"

/* The sentry checks the guest's permissions, so the gofer acts for every user in the container. */
#define FILE_CAPABILITIES \
	(BIT(CAP_CHOWN) | BIT(CAP_DAC_OVERRIDE) | BIT(CAP_FOWNER) | BIT(CAP_FSETID))
/* These it has only if the container does. */
#define GUEST_CAPABILITIES (BIT(CAP_MKNOD) | BIT(CAP_SETFCAP) | BIT(CAP_NET_BIND_SERVICE))

struct gofer {
	const struct launch *launch;
	struct gofer_lanes lanes;
	struct relay_service tripwire;
	struct rootfs rootfs;
	pid_t sentry;
	int signals;
};

/* For the functions that return -errno. */
static int check(int result, const char *what)
{
	errno = -result;
	return result < 0 ? fail_errno("the gofer cannot %s", what) : 0;
}

static int take_over_process(struct gofer *gofer)
{
	const struct stdio *stdio = gofer->launch->stdio;
	int log_fd = options.debug_log_fd >= 0 ? options.debug_log_fd : options.log_fd;

	umask(0);
	/* Without a pid namespace, this is what makes the stubs ours to wait for. */
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	prctl(PR_SET_NAME, "picket-gofer");
	if ((gofer->signals = relay_open()) < 0 || stdio_become_stand_in(stdio, log_fd))
		return -1;
	log_configure(STDERR_FILENO, options.boot.log_level, options.boot.log_json);
	close_at_exit(&stdio->terminal);
	close_at_exit(&options.log_fd);
	close_at_exit(&options.debug_log_fd);
	return 0;
}

static int start_sentry(struct gofer *gofer)
{
	struct gofer_tripwire tripwire;

	if (check(gofer_lanes_create(&gofer->lanes), "make its sockets") ||
	    check(gofer_tripwire_create(&tripwire), "make its tripwire") ||
	    (gofer->sentry = sentry_start(gofer->launch, gofer->lanes.sentry, &tripwire)) < 0)
		return -1;
	for (int i = 0; i < GOFER_LANES; i++)
		close(gofer->lanes.sentry[i]);
	close(tripwire.page);
	close(tripwire.socket);
	close(gofer->launch->sentry_control);
	close(gofer->launch->sentry_program);
	return 0;
}

/* For the guest's /proc/meminfo. */
static void share_memory_counter(const struct cgroup *cgroup)
{
	const char *path =
		cgroup_file(cgroup, cgroup->unified ? "memory.current" : "memory.usage_in_bytes");
	int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;

	if (fd >= 0)
		gofer_set_memory_counter(fd);
}

static int build_sandbox(struct gofer *gofer)
{
	const struct config *config = gofer->launch->config;

	if (take_over_process(gofer) || rootfs_open(&gofer->rootfs, config) ||
	    check(gofer_server_prepare(), "open /proc/self/fd") ||
	    namespaces_become_root(&config->namespaces) || namespaces_configure(config) ||
	    start_sentry(gofer))
		return -1;
	if (gofer->launch->container)
		share_memory_counter(&gofer->launch->container->cgroup);
	pools_create(config);
	return rootfs_assemble(&gofer->rootfs);
}

/* Under a policy a container can still be called, but it calls out only through the warden. */
static unsigned network_features(const struct config *config)
{
	if (!config->bundle)
		return GOFER_NET_EGRESS;
	if (!config->host_network)
		return options.host_sockets;
	return options.host_sockets |
	       (config->policy ? GOFER_NET_LISTEN | GOFER_NET_EGRESS : GOFER_NET_IP);
}

/* A container's policy names programs in its root, and any other names the host's. */
static int enter_root_with_policy(struct rootfs *rootfs, const struct policy *policy)
{
	if (policy && !policy->for_container && check(gofer_set_policy(policy), "apply the policy"))
		return -1;
	if (rootfs_enter(rootfs))
		return -1;
	return policy && policy->for_container ? check(gofer_set_policy(policy), "apply the policy")
					       : 0;
}

/* Such as a project's file that has changed since it was trusted. */
static void record_policy_warnings(const struct policy *policy)
{
	for (size_t i = 0; policy && i < policy->warnings.count; i++)
		event_report(&(struct event){ EVENT_POLICY, .subject = policy->warnings.items[i] });
}

static int enter_jail(struct gofer *gofer)
{
	const struct config *config = gofer->launch->config;
	uint64_t capabilities =
		FILE_CAPABILITIES | (GUEST_CAPABILITIES & config->process.identity.bounding);

	if (enter_root_with_policy(&gofer->rootfs, config->policy) ||
	    privileges_limit(geteuid() ? 0 : capabilities))
		return -1;
	if (!gofer->launch->container || gofer->launch->attached)
		prctl(PR_SET_PDEATHSIG, SIGKILL);
	gofer_net_allow(network_features(config));
	gofer_net_set_warden(warden_sockets().warden);
	event_attach(warden_sockets().clerk);
	event_introduce_sentry(gofer->sentry);
	record_policy_warnings(config->policy);
	malloc_trim(0);
	if (check(gofer_server_start(&gofer->lanes), "start its threads"))
		return -1;
	gofer->tripwire = (struct relay_service){ gofer_tripwire_start(), gofer_tripwire_serve };
	return check(jail_enter(&jail_gofer_filter), "load its seccomp filter");
}

static int set_up(struct gofer *gofer, int channel)
{
	struct container *container = gofer->launch->container;

	if (build_sandbox(gofer))
		return -1;
	reply_ready(channel, 0);

	pid_t own_pid = reply_await(channel, "the command line");

	if (own_pid < 0)
		return -1;
	if (container) {
		container->pid = own_pid;
		if (hooks_run(container, HOOK_CREATE_CONTAINER))
			return -1;
	}
	return enter_jail(gofer);
}

void gofer_main(const struct launch *launch, int channel)
{
	struct gofer gofer = { .launch = launch };

	if (set_up(&gofer, channel)) {
		reply_failure(channel);
		_exit(EXIT_FAILURE);
	}
	reply_ready(channel, 0);
	close(channel);

	int status =
		relay_until_exit(gofer.signals, launch->control, gofer.sentry, &gofer.tripwire);

	if (WIFSIGNALED(status) && WTERMSIG(status) != SIGKILL)
		log_error("the sentry died of SIG%s, which is a bug in Picket",
			  sigabbrev_np(WTERMSIG(status)) ?: "RT");
	while (waitpid(-1, NULL, __WALL) > 0)
		;

	uint8_t exit_status = shell_status(status);

	if (launch->status_file >= 0 && write(launch->status_file, &exit_status, 1) < 0)
		log_warning("cannot record the exit status for `picket wait`");
	_exit(exit_status);
}
