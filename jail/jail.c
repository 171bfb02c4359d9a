#include "jail/jail.h"

#include <linux/seccomp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/errptr.h"
#include "base/log.h"

static void on_forbidden_call(int signo, siginfo_t *info, void *context)
{
	log_error("internal error: the jail forbids host syscall %d", info->si_syscall);
	_exit(128 + SIGSYS);
}

int jail_enter(const struct sock_fprog *filter)
{
	struct sigaction action = { .sa_sigaction = on_forbidden_call, .sa_flags = SA_SIGINFO };
	unsigned flags = SECCOMP_FILTER_FLAG_TSYNC | SECCOMP_FILTER_FLAG_TSYNC_ESRCH;
	sigset_t sigsys;

	sigemptyset(&sigsys);
	sigaddset(&sigsys, SIGSYS);
	/* A peer that has gone is an errno to pass on, and so is a file that has grown too large.
	 */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	if (sigaction(SIGSYS, &action, NULL) || sigprocmask(SIG_UNBLOCK, &sigsys, NULL) ||
	    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
		return -errno;
	return host_result(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, filter));
}
