/*
 * picket-sentry: a sandbox's kernel. The gofer starts it with no files, no capabilities and only
 * its build's stamp as an argument; what it is to be is the first message on its control socket.
 */
#include <signal.h>
#include <stdio.h>
#include <sys/random.h>

#include "base/hash.h"
#include "base/poller.h"
#include "base/stamp.h"
#include "sentry/boot/control.h"
#include "sentry/fs/host/tripwire.h"
#include "sentry/fs/poll/host_events.h"
#include "sentry/kernel.h"
#include "sentry/profile.h"
#include "sentry/task/run.h"
#include "sentry/task/task.h"

static void stub_died(void *task)
{
	process_kill(((struct task *)task)->process, SIGKILL);
}

static int start_platform(const struct boot_sandbox *sandbox)
{
	static const enum platform_kind kinds[] = {
		[BOOT_PLATFORM_DEFAULT] = PLATFORM_DEFAULT,
		[BOOT_PLATFORM_SECCOMP] = PLATFORM_SECCOMP,
		[BOOT_PLATFORM_PTRACE] = PLATFORM_PTRACE,
		[BOOT_PLATFORM_NOTIFY] = PLATFORM_NOTIFY,
	};
	const struct boot_limits *limits = &sandbox->limits;
	uint64_t cores =
		limits->cpu_quota_us ? max(limits->cpu_quota_us / limits->cpu_period_us, 1UL) : 0;

	return platform_init(&(struct platform_options){
		.kind = kinds[sandbox->options.platform],
		.no_patch = sandbox->options.no_patch,
		.cpu_budget = min_t(uint64_t, cores, CPU_SETSIZE),
		.tripwire_file = SENTRY_TRIPWIRE_PAGE_FD,
		.thread_died = stub_died,
	});
}

static void set_oom_score(long score)
{
	char text[16];
	int length = snprintf(text, sizeof(text), "%ld", min_t(long, score, OOM_SCORE_MAX));

	if (write(SENTRY_OOM_SCORE_FD, text, length) < 0)
		log_debug("cannot set the sentry's OOM score");
}

/* Stubs inherit their score from the template, which the platform forks from this process. */
static int start_platform_with_margin(const struct boot_sandbox *sandbox)
{
	char text[16] = "";

	long score =
		read(SENTRY_OOM_SCORE_FD, text, sizeof(text) - 1) > 0 ? strtol(text, NULL, 10) : 0;

	set_oom_score(score + STUB_OOM_MARGIN);

	int error = start_platform(sandbox);

	set_oom_score(score);
	close(SENTRY_OOM_SCORE_FD);
	return error;
}

/* Everything that needs a host call which the jail will not allow. */
static int start_kernel(const struct request *request, const struct boot_sandbox *sandbox)
{
	const struct boot_options *options = &sandbox->options;
	uint64_t seed;
	int error;

	log_configure(STDERR_FILENO, options->log_level, options->log_json);
	/* The errors that go with these are passed to the guest. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	if (getrandom(&seed, sizeof(seed), 0) < 0 || uname(&kernel.uts))
		return request_fail(request, -errno, "the sentry cannot start");
	hash_set_seed(seed);
	if ((error = poller_init() ?: host_events_init()))
		return request_fail(request, error, "the sentry cannot start its poller");
	kernel_lock();
	control_set_limits(&sandbox->limits);
	kernel_init();
	if (start_platform_with_margin(sandbox))
		return request_fail(request, 0, "%s", platform_info.failure);
	close(SENTRY_TRIPWIRE_PAGE_FD);
	host_tripwire_init(SENTRY_TRIPWIRE_SOCKET_FD);
	syscalls_init(options->strace);
	if (options->profile && (error = profile_start()))
		return request_fail(request, error, "cannot start the profile");
	return 0;
}

int main(int argc, char **argv)
{
	if (argc == 2 &&
	    (!strcmp(argv[1], SENTRY_PRINT_SYSCALLS) || !strcmp(argv[1], SENTRY_PRINT_MARKDOWN))) {
		syscalls_print_support(!strcmp(argv[1], SENTRY_PRINT_MARKDOWN));
		return EXIT_SUCCESS;
	}

	struct request *request = request_receive();

	if (!request || request->head.kind != CONTROL_BOOT) {
		log_error("picket-sentry is started by picket; see `picket --help`");
		return EXIT_FAILURE;
	}
	/* For a picket that is too old to have checked our stamp. */
	if (argc != 2 || strcmp(argv[1], build_stamp.text) != 0) {
		request_fail(request, 0, "picket-sentry " STAMP_MISMATCH);
		return EXIT_FAILURE;
	}

	const struct boot_sandbox *sandbox = request_load(request, sizeof(*sandbox));

	if (!sandbox || start_kernel(request, sandbox))
		return EXIT_FAILURE;

	int error = jail_enter(platform_info.kind == PLATFORM_PTRACE ? &jail_sentry_ptrace_filter
								     : &jail_sentry_seccomp_filter);

	if (error || (error = worker_run(control_boot_sandbox, request))) {
		request_fail(request, error, "the sentry cannot start in its jail");
		_exit(EXIT_FAILURE);
	}
	poller_run();
}
