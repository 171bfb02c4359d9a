#include "sentry/signal/info.h"

#include <string.h>
#include <sys/wait.h>

#include "sentry/mm/usercopy.h"

/* Linux keeps this much of a siginfo_t. The rest is room to grow, and reads as zero. */
#define INFO_KEPT_SIZE 48

/* The signals that have codes of their own. */
static const struct {
	uint8_t last_code, layout;
} own_codes[] = {
	[SIGILL] = { 11, SIGNAL_LAYOUT_FAULT },	 [SIGFPE] = { 15, SIGNAL_LAYOUT_FAULT },
	[SIGSEGV] = { 10, SIGNAL_LAYOUT_FAULT }, [SIGBUS] = { 5, SIGNAL_LAYOUT_FAULT },
	[SIGTRAP] = { 6, SIGNAL_LAYOUT_FAULT },	 [SIGCHLD] = { 6, SIGNAL_LAYOUT_CHILD },
	[SIGPOLL] = { 6, SIGNAL_LAYOUT_POLL },	 [SIGSYS] = { 2, SIGNAL_LAYOUT_SYSCALL },
};

static int last_own_code(unsigned signo)
{
	return signo < ARRAY_SIZE(own_codes) ? own_codes[signo].last_code : 0;
}

enum signal_layout signal_info_layout(const siginfo_t *info)
{
	int code = info->si_code;

	if (code == SI_TIMER)
		return SIGNAL_LAYOUT_TIMER;
	if (code == SI_SIGIO)
		return SIGNAL_LAYOUT_POLL;
	if (code < 0)
		return SIGNAL_LAYOUT_QUEUED;
	if (code == SI_USER)
		return SIGNAL_LAYOUT_KILL;
	if (code <= last_own_code(info->si_signo))
		return own_codes[info->si_signo].layout;
	return code <= POLL_HUP ? SIGNAL_LAYOUT_POLL : SIGNAL_LAYOUT_KILL;
}

static bool layout_is_known(const siginfo_t *info)
{
	int code = info->si_code;

	if (code <= 0)
		return code >= SI_DETHREAD || code == SI_ASYNCNL;
	return code == SI_KERNEL || code <= (last_own_code(info->si_signo) ?: POLL_HUP);
}

int signal_info_import(struct task *task, siginfo_t *info, int signo, guest_addr from)
{
	static const char zeros[sizeof(*info) - INFO_KEPT_SIZE];
	char tail[sizeof(zeros)];

	memset(info, 0, sizeof(*info));
	if (copy_from_guest(task, info, from, INFO_KEPT_SIZE))
		return -EFAULT;
	info->si_signo = signo;
	if (layout_is_known(info))
		return 0;
	if (copy_from_guest(task, tail, from + INFO_KEPT_SIZE, sizeof(tail)))
		return -EFAULT;
	return memcmp(tail, zeros, sizeof(tail)) != 0 ? -E2BIG : 0;
}

siginfo_t signal_info_from(const struct task *sender, int signo, int code)
{
	siginfo_t info = { .si_signo = signo, .si_code = code };

	info.si_pid = sender->process->pid;
	info.si_uid = sender->cred->uid;
	return info;
}

void signal_describe_status(siginfo_t *info, int wait_status)
{
	if (WIFCONTINUED(wait_status)) {
		info->si_code = CLD_CONTINUED;
		info->si_status = SIGCONT;
	} else if (WIFSTOPPED(wait_status)) {
		info->si_code = CLD_STOPPED;
		info->si_status = wait_status >> 8;
	} else if (WIFEXITED(wait_status)) {
		info->si_code = CLD_EXITED;
		info->si_status = WEXITSTATUS(wait_status);
	} else {
		info->si_code = WCOREDUMP(wait_status) ? CLD_DUMPED : CLD_KILLED;
		info->si_status = WTERMSIG(wait_status);
	}
}
