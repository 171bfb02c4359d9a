/*
 * Calls that govern the host's own kernel or hardware. A container may not make them, and they fail
 * as they do in one, whatever capabilities the guest has within the sandbox.
 */
#include "syscalls/table.h"

#define DENIED(call)                              \
	static long sys_##call(struct task *task) \
	{                                         \
		return -EPERM;                    \
	}                                         \
	SYSCALL_PARTIAL(call, "always EPERM, as in a container")

DENIED(acct);
DENIED(add_key);
DENIED(bpf);
DENIED(delete_module);
DENIED(fanotify_init);
DENIED(finit_module);
DENIED(init_module);
DENIED(ioperm);
DENIED(iopl);
DENIED(kcmp);
DENIED(kexec_file_load);
DENIED(kexec_load);
DENIED(keyctl);
DENIED(perf_event_open);
DENIED(quotactl);
DENIED(quotactl_fd);
DENIED(reboot);
DENIED(request_key);
DENIED(setns);
DENIED(swapoff);
DENIED(swapon);
DENIED(syslog);
DENIED(userfaultfd);
