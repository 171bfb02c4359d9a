#include "jail/jail.h"

#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/errptr.h"

int jail_enter(const struct sock_fprog *filter)
{
	unsigned flags = SECCOMP_FILTER_FLAG_TSYNC | SECCOMP_FILTER_FLAG_TSYNC_ESRCH;

	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
		return -errno;
	return host_result(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, filter));
}
