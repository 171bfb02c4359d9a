/* The system as a whole: its names, its figures and its randomness. */
#include <string.h>
#include <sys/personality.h>
#include <sys/random.h>
#include <sys/sysinfo.h>

#include "sentry/kernel.h"
#include "sentry/signal/signal.h"
#include "syscalls/table.h"

static long sys_uname(struct task *task, guest_addr to)
{
	struct utsname names = kernel.uts;

	if ((task->personality & PER_MASK) == PER_LINUX32)
		strncpy(names.machine, "i686", sizeof(names.machine));
	if (task->personality & UNAME26)
		strncpy(names.release, KERNEL_RELEASE_AS_2_6, sizeof(names.release));
	return put_guest(task, to, &names);
}
SYSCALL(uname, PTR);

static long set_name(struct task *task, char *name, guest_addr from, unsigned length)
{
	char new[KERNEL_NAME_MAX + 1] = { 0 };

	if (!task_capable(task, CAP_SYS_ADMIN))
		return -EPERM;
	if (length > KERNEL_NAME_MAX)
		return -EINVAL;
	if (copy_from_guest(task, new, from, length))
		return -EFAULT;
	memcpy(name, new, sizeof(new));
	return 0;
}

static long sys_sethostname(struct task *task, guest_addr from, unsigned length)
{
	return set_name(task, kernel.uts.nodename, from, length);
}
SYSCALL(sethostname, BYTES_IN, UINT);

static long sys_setdomainname(struct task *task, guest_addr from, unsigned length)
{
	return set_name(task, kernel.uts.domainname, from, length);
}
SYSCALL(setdomainname, BYTES_IN, UINT);

static long sys_sysinfo(struct task *task, guest_addr to)
{
	struct sysinfo info = kernel_figures();

	return put_guest(task, to, &info);
}
SYSCALL(sysinfo, PTR);

static long sys_getrandom(struct task *task, guest_addr to, size_t size, unsigned flags)
{
	scoped_iov struct guest_iov iov = { 0 };
	void *bytes = bounce_buffer();
	size_t done = 0;

	if ((flags & ~(GRND_NONBLOCK | GRND_RANDOM | GRND_INSECURE)) ||
	    ((flags & GRND_RANDOM) && (flags & GRND_INSECURE)))
		return -EINVAL;

	ssize_t count = guest_iov_init(&iov, task, to, size);

	while (count >= 0 && iov.left && !(done && signal_pending(task))) {
		count = unlocked_host_call(getrandom(bytes, min(iov.left, BOUNCE_SIZE), 0));
		if (count > 0)
			count = guest_iov_write(&iov, bytes, count);
		if (count > 0)
			done += count;
	}
	return done ? (long)done : count;
}
SYSCALL(getrandom, PTR, SIZE, HEX);
