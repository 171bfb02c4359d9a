#include "sentry/tty/tty.h"
#include "syscalls/table.h"

static long sys_vhangup(struct task *task)
{
	if (!task_capable(task, CAP_SYS_TTY_CONFIG))
		return -EPERM;
	tty_hang_up_controlling(task);
	return 0;
}
SYSCALL(vhangup);
