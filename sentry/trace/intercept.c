#include "sentry/trace/intercept.h"

#include "sentry/task/run.h"
#include "sentry/trace/ptrace.h"
#include "sentry/trace/seccomp.h"

bool syscall_intercept_enter(struct task *task)
{
	task->regs.rax = -ENOSYS;
	if (task->tracee && !ptrace_syscall_enter(task))
		return false;
	return !task->seccomp || guest_filter_admit(task);
}

void syscall_intercept_exit(struct task *task)
{
	if (task->tracee && !task->exiting)
		ptrace_syscall_exit(task);
}

bool syscall_intercept_ignores(const struct task *task, unsigned number)
{
	return !task->tracee && guest_filter_always_allows(task, number);
}

void syscall_intercept_review(struct task *task)
{
	task->intercepted = task->tracee || task->seccomp;
	if (task->thread)
		task_publish_identity(task);
}
