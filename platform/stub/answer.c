/* The syscalls that a stub answers by itself, sparing the trip to the sentry and back. */
#include <sys/syscall.h>

#include "platform/stub/stub.h"

static bool answer_identity(struct channel *channel, uint32_t value)
{
	return stub_may_take(channel, SHORTCUT_IDENTITY) && stub_return(channel, value);
}

bool stub_answer(struct channel *channel)
{
	const struct platform_identity *identity = &channel->identity;
	const struct user_regs_struct *regs = &channel->regs;

	switch (regs->rax) {
	case SYS_getpid:
		return answer_identity(channel, identity->pid);
	case SYS_gettid:
		return answer_identity(channel, identity->tid);
	case SYS_getppid:
		return answer_identity(channel, identity->ppid);
	case SYS_getuid:
		return answer_identity(channel, identity->uid);
	case SYS_geteuid:
		return answer_identity(channel, identity->euid);
	case SYS_getgid:
		return answer_identity(channel, identity->gid);
	case SYS_getegid:
		return answer_identity(channel, identity->egid);
	case SYS_fstat:
		return stub_answer_fstat(channel, regs->rdi, regs->rsi);
	case SYS_newfstatat:
		return stub_answer_fstatat(channel, regs->rdi, regs->rsi, regs->rdx, regs->r10) ||
		       stub_answer_lookup(channel);
	case SYS_read:
		return stub_answer_read(channel, regs->rdi, regs->rsi, regs->rdx);
	case SYS_pread64:
		return stub_answer_pread(channel, regs->rdi, regs->rsi, regs->rdx, regs->r10);
	case SYS_lseek:
		return stub_answer_lseek(channel, regs->rdi, regs->rsi, regs->rdx);
	case SYS_close:
		return stub_answer_close(channel, regs->rdi);
	case SYS_rt_sigaction:
		return stub_answer_sigaction(channel, regs->rdi, regs->rsi, regs->rdx, regs->r10);
	case SYS_rt_sigprocmask:
		return stub_answer_sigprocmask(channel, regs->rdi, regs->rsi, regs->rdx, regs->r10);
	case SYS_epoll_ctl:
		return stub_answer_epoll_ctl(channel, regs->rdi, regs->rsi, regs->rdx, regs->r10);
	}
	return stub_answer_lookup(channel);
}
