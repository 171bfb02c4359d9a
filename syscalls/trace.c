/* Tracing and filtering a guest's syscalls. */
#include "sentry/trace/ptrace.h"
#include "sentry/trace/seccomp.h"
#include "syscalls/table.h"

static long sys_ptrace(struct task *task, long request, pid_t tid, guest_addr address,
		       uint64_t data)
{
	return ptrace_request(task, request, tid, address, data);
}
SYSCALL_PARTIAL(ptrace, "no hardware breakpoints or watchpoints, and no block stepping", HEX, INT,
		PTR, PTR);

static long sys_seccomp(struct task *task, unsigned operation, unsigned flags, guest_addr argument)
{
	uint32_t action;

	switch (operation) {
	case SECCOMP_SET_MODE_STRICT:
		return flags || argument ? -EINVAL : guest_filter_enter_strict_mode(task);
	case SECCOMP_SET_MODE_FILTER:
		return guest_filter_install(task, flags, argument);
	case SECCOMP_GET_ACTION_AVAIL:
		if (flags)
			return -EINVAL;
		if (get_guest(task, &action, argument))
			return -EFAULT;
		return guest_filter_action_is_known(action) ? 0 : -EOPNOTSUPP;
	default:
		return -EINVAL;
	}
}
SYSCALL_PARTIAL(seccomp, "no user notification, and nothing is logged", UINT, HEX, PTR);
