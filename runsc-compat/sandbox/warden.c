#include "runsc-compat/sandbox/warden.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "host/failure.h"
#include "host/files.h"
#include "runsc-compat/companion.h"
#include "runsc-compat/control.h"
#include "runsc-compat/options.h"
#include "runsc-compat/relay.h"
#include "warden/policy/policy.h"
#include "warden/protocol.h"

static struct overseers sockets = { -1, -1 }, pids = { -1, -1 };
static int trust_file = -1;

struct overseers warden_sockets(void)
{
	return sockets;
}

int warden_trust_file(void)
{
	return trust_file;
}

struct overseers warden_pids(void)
{
	return pids;
}

static _Noreturn void become_warden(const char *program, int channel,
				    const struct warden_setup *setup)
{
	int log_fd = options.debug_log_fd >= 0 ? options.debug_log_fd : options.log_fd;
	int kept[] = { setup->policy, setup->secrets, setup->trust, setup->clerk };

	/* Out of reach of the terminal's signals, which are meant for the guest. */
	setsid();
	relay_reset_signals();
	if (detach_stdio(true) || dup2(channel, WARDEN_CHANNEL_FD) < 0 ||
	    (log_fd >= 0 && dup2(log_fd, STDERR_FILENO) < 0))
		_exit(EXIT_FAILURE);
	close_all_except(kept, ARRAY_SIZE(kept));
	for (size_t i = 0; i < ARRAY_SIZE(kept); i++)
		if (kept[i] >= 0)
			fcntl(kept[i], F_SETFD, 0);
	execl(program, WARDEN_PROGRAM, NULL);
	failure_record_errno("cannot run " WARDEN_PROGRAM);
	reply_failure(WARDEN_CHANNEL_FD);
	_exit(EXIT_FAILURE);
}

static int tell_warden(const void *message, size_t size)
{
	/* If it is gone, waiting for the reply says so. */
	send(sockets.warden, message, size, MSG_NOSIGNAL);
	return reply_await(sockets.warden, "the warden") < 0 ? -1 : 0;
}

static int start_warden(const struct policy *policy, int secrets, int trust)
{
	const char *program = companion_program(WARDEN_PROGRAM);
	scoped_close int saved = policy_save(policy);
	struct warden_setup setup = {
		WARDEN_VERSION, options.boot.log_level, options.boot.log_json, saved, secrets,
		trust,		sockets.clerk
	};
	int ends[2];

	if (saved < 0)
		return fail_errno("cannot hand the policy to the warden");
	if (!program || reply_channel(ends))
		return -1;
	sockets.warden = ends[0];
	pids.warden = fork();
	if (pids.warden == 0)
		become_warden(program, ends[1], &setup);
	close(ends[1]);
	if (pids.warden < 0)
		return fail_errno("cannot fork the warden");
	return tell_warden(&setup, sizeof(setup));
}

static bool inspects_requests(const struct policy *policy)
{
	policy_for_each(rule, policy, RULE_HOST)
		if (rule->methods.count || rule->paths.count)
			return true;
	return policy_next_rule(policy, NULL, RULE_SECRET);
}

static bool asks(const struct policy *policy)
{
	for (size_t i = 0; i < policy->rule_count; i++)
		if (policy->rules[i].verdict == POLICY_ASK)
			return true;
	return false;
}

static void close_trust_file(void)
{
	close_at_exit(&(int){ take_fd(&trust_file) });
}

static void prepare_trust(struct config *config)
{
	struct mount_config *mounts = arena_array(struct mount_config, config->mount_count + 1);

	if (!mounts || (trust_file = trust_prepare(&config->process)) < 0)
		return;
	memcpy(mounts, config->mounts, config->mount_count * sizeof(*mounts));
	mounts[config->mount_count++] = (struct mount_config){
		BOOT_MOUNT_EXPORT,
		TRUST_GUEST_PATH,
		.source = "the sandbox's certificates",
		.flags = MS_RDONLY | MS_NOSUID | MS_NODEV,
		.memory_file = trust_file,
	};
	config->mounts = mounts;
}

static int prepare_secrets(struct config *config)
{
	struct strings variables = { 0 };

	policy_for_each(rule, config->policy, RULE_SECRET)
		strings_add(&variables, rule->variable);
	return variables.count ? secrets_prepare(&variables, &config->process) : -1;
}

int warden_prepare(struct config *config, struct clerk_request clerk)
{
	const struct policy *policy = config->policy;

	if (!policy)
		return 0;
	clerk.audit_log = policy->audit_log;
	clerk.approver = policy->approval_command;
	clerk.timeout_seconds = policy->approval_seconds;
	clerk.asks = asks(policy);

	scoped_close int secrets = prepare_secrets(config);

	if (inspects_requests(policy))
		prepare_trust(config);
	if (!failure_message() && (clerk.audit_log || clerk.asks || clerk.journal_fd >= 0))
		sockets.clerk = clerk_start(&clerk, &pids.clerk);
	if (!failure_message() && policy_has_egress(policy))
		start_warden(policy, secrets, trust_file);
	if (!failure_message() && trust_file >= 0)
		trust_seal(trust_file);
	return failure_status();
}

static const char *container_resolver_file(const struct config *config)
{
	for (size_t i = config->mount_count; i-- > 0;)
		if (config->mounts[i].kind == BOOT_MOUNT_EXPORT &&
		    !strcmp(config->mounts[i].destination, "/etc/resolv.conf"))
			return config->mounts[i].source;
	return "";
}

int warden_place(const struct launch *launch)
{
	struct warden_placement placement = { .drop_stderr = launch->stdio->new_terminal &&
							     options.log_fd < 0 &&
							     options.debug_log_fd < 0 };

	close_trust_file();
	if (sockets.warden < 0)
		return 0;
	/* A policy narrows what the engine gave the container, and adds nothing to it. */
	if (launch->config->bundle) {
		placement.neighbour = launch->gofer;
		snprintf(placement.resolver_file, sizeof(placement.resolver_file), "%s",
			 container_resolver_file(launch->config));
	}

	int result = tell_warden(&placement, sizeof(placement));

	close(take_fd(&sockets.warden));
	return result;
}

void warden_hang_up(void)
{
	if (sockets.warden >= 0)
		close(take_fd(&sockets.warden));
	if (sockets.clerk >= 0)
		close(take_fd(&sockets.clerk));
}

void warden_finish(void)
{
	close_trust_file();
	if (sockets.warden >= 0)
		close(take_fd(&sockets.warden));
	if (pids.warden > 0)
		waitpid(pids.warden, NULL, 0);
	pids.warden = -1;
	if (sockets.clerk >= 0)
		clerk_finish(take_fd(&sockets.clerk));
}
