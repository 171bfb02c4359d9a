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

	switch (channel->regs.rax) {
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
	}
	return false;
}
