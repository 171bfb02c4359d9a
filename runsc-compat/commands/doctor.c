/* doctor: which layers of the sandbox this host provides, found by trying each. */
#include <linux/io_uring.h>
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "host/failure.h"
#include "runsc-compat/commands/commands.h"
#include "runsc-compat/host_process.h"

#define LANDLOCK_SIGNALS_VERSION 6
#define TRIAL_SECONDS 20

static void report(const char *layer, bool on, const char *remark)
{
	printf("%-18s %-4s %s\n", layer, on ? "on" : "off", remark);
}

/* Some hosts allow the namespaces and then refuse every mount in them. */
static bool namespaces_work(void)
{
	pid_t child = fork();
	int status = -1;

	if (!child)
		_exit(unshare(CLONE_NEWNS | CLONE_NEWPID | (geteuid() ? CLONE_NEWUSER : 0)) ||
		      mount(NULL, "/", NULL, MS_SLAVE | MS_REC, NULL));
	return child > 0 && waitpid(child, &status, 0) == child && !status;
}

static void report_confinement(void)
{
	long landlock =
		syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
	bool namespaces = namespaces_work();
	uint32_t action = SECCOMP_RET_KILL_PROCESS;
	bool seccomp = !syscall(SYS_seccomp, SECCOMP_GET_ACTION_AVAIL, 0, &action);

	report("seccomp filters", seccomp,
	       seccomp ? "limit the host calls of every sandbox process"
		       : "a sandbox needs them; use a kernel with CONFIG_SECCOMP_FILTER");
	report("namespaces", namespaces,
	       namespaces ? "the sentry has an empty root and its own pids"
			  : "forbidden here, so Landlock has to confine the sentry");
	report("Landlock", landlock > 0,
	       landlock > 0
		       ? "the sentry can open no file and trace no outsider"
		       : "needed where namespaces are off; add landlock to the kernel's lsm= list");
	report("signal scope", namespaces || landlock >= LANDLOCK_SIGNALS_VERSION,
	       "keeps the sentry's signals in the sandbox; needs namespaces or Linux 6.12");
}

static void report_io_uring(void)
{
	struct io_uring_params parameters = { 0 };
	scoped_close int ring = (int)syscall(SYS_io_uring_setup, 1, &parameters);

	report("io_uring", ring >= 0, "only for speed; the gofer works without it");
}

/* A failure says why on standard error. */
static bool report_platform(const char *name, const char *remark)
{
	struct host_command trial = {
		"the trial",
		"/proc/self/exe",
		(const char *const[]){ "picket", "--platform", name, "do", "--mode=read-only",
				       "true", NULL },
		(const char *const *)environ,
		.input = -1,
		.output = -1,
		.timeout_seconds = TRIAL_SECONDS,
	};

	fflush(stdout);

	bool works = !host_command_run(&trial);

	failure_clear();
	report(arena_printf("%s platform", name) ?: name, works, remark);
	return works;
}

static int run_doctor(char **operands)
{
	struct utsname host = { 0 };

	uname(&host);
	printf("Picket " PICKET_VERSION " on Linux %s, as uid %u\n", host.release, geteuid());
	report_confinement();
	report_io_uring();
	/* The trials are about the host, so they run where no project's policy applies. */
	if (chdir("/usr"))
		return fail_errno("cannot enter /usr");

	bool works = report_platform("seccomp", "the fast one; needs Linux 5.19");

	works |= report_platform("notify", "for comparison; needs Linux 5.19");
	works |= report_platform("ptrace", "the fallback; needs Linux 5.10");
	return works ? 0 : fail("no sandbox can start here; the lines above say why");
}

const struct command command_doctor = {
	"doctor",
	"",
	"say which layers of the sandbox are on, on this host",
	"picket doctor",
	.run = run_doctor,
};
