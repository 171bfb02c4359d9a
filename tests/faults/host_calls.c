/* The host calls that may fail, each with an error that Linux can give for it. */
#include <errno.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "platform/platform.h"
#include "tests/faults/inject.h"

/* Every argument and result is in an integer register, so one shape fits. An error of 0 is none. */
#define MAY_FAIL(name, error)                                                       \
	WRAPPER(long, name, long a, long b, long c, long d, long e, long f, long g) \
	{                                                                           \
		int chosen = (error);                                               \
		if (chosen && should_fail(chosen))                                  \
			return -1;                                                  \
		return __real_##name(a, b, c, d, e, f, g);                          \
	}

static int error_of_syscall(long number)
{
	switch (number) {
	case SYS_futex:	 /* on a word that is mapped, it only wakes early or times out */
	case SYS_waitid: /* for a child of one's own, it is only interrupted */
		return 0;
	case SYS_pidfd_open:
		return EMFILE;
	case SYS_pwritev2:
		return ENOSPC;
	default:
		return ENOMEM;
	}
}

static int error_of_ioctl(unsigned request)
{
	return _IOC_TYPE(request) == SECCOMP_IOC_MAGIC ? EINTR : EIO;
}

/* The others allocate nothing, and fail only if the stub has died. */
static int error_of_ptrace(int request)
{
	if (request == PTRACE_GETREGSET || request == PTRACE_SETREGSET)
		return ENOMEM;
	return request == PTRACE_SEIZE ? EPERM : 0;
}

MAY_FAIL(accept4, EMFILE)
MAY_FAIL(epoll_create1, EMFILE)
MAY_FAIL(epoll_ctl, (int)b == EPOLL_CTL_ADD ? ENOMEM : 0)
MAY_FAIL(fallocate, ENOSPC)
MAY_FAIL(fcntl, ENOLCK)
MAY_FAIL(fdatasync, EIO)
MAY_FAIL(flock, ENOLCK)
MAY_FAIL(fstatfs, EIO)
MAY_FAIL(fsync, EIO)
MAY_FAIL(ftruncate, EIO)
MAY_FAIL(getpeername, ENOBUFS)
MAY_FAIL(getrandom, ENOMEM)
MAY_FAIL(getrlimit, EPERM)
MAY_FAIL(getsockname, ENOBUFS)
MAY_FAIL(getsockopt, ENOBUFS)
MAY_FAIL(ioctl, error_of_ioctl(b))
MAY_FAIL(lseek, EIO)
MAY_FAIL(madvise, (int)c == MADV_DODUMP ? 0 : EAGAIN) /* that one only asks a question */
MAY_FAIL(memfd_create, EMFILE)
MAY_FAIL(mprotect, ENOMEM)
MAY_FAIL(poll, ENOMEM)
MAY_FAIL(prctl, ENOMEM)
MAY_FAIL(pread, EIO)
MAY_FAIL(process_vm_readv, ENOMEM)
MAY_FAIL(process_vm_writev, ENOMEM)
MAY_FAIL(ptrace, error_of_ptrace(a))
MAY_FAIL(pwrite, ENOSPC)
MAY_FAIL(read, EIO)
MAY_FAIL(recv, ENOMEM)
MAY_FAIL(recvfrom, ENOMEM)
MAY_FAIL(sched_getaffinity, ENOMEM)
MAY_FAIL(sched_setaffinity, ENOMEM)
MAY_FAIL(send, ENOBUFS)
MAY_FAIL(sendfile, EIO)
MAY_FAIL(setrlimit, EPERM)
MAY_FAIL(setsockopt, ENOBUFS)
MAY_FAIL(shutdown, ENOBUFS)
MAY_FAIL(syscall, error_of_syscall(a))
MAY_FAIL(timerfd_create, EMFILE)
MAY_FAIL(write, (int)a == STDERR_FILENO ? 0 : EIO) /* the log carries the results */

WRAPPER(int, pthread_create, pthread_t *thread, const pthread_attr_t *attributes,
	void *(*start)(void *), void *argument)
{
	return should_fail(EAGAIN) ? EAGAIN
				   : __real_pthread_create(thread, attributes, start, argument);
}

/* A message that is queued does arrive, but a full table loses its descriptors. */
WRAPPER(ssize_t, recvmsg, int socket, struct msghdr *message, int flags)
{
	ssize_t size = __real_recvmsg(socket, message, flags);
	struct cmsghdr *header = size < 0 ? NULL : CMSG_FIRSTHDR(message);

	if (!header || !should_fail(ENFILE))
		return size;
	for (size_t i = 0; CMSG_LEN(i * sizeof(int)) < header->cmsg_len; i++)
		close(((int *)CMSG_DATA(header))[i]);
	message->msg_controllen = 0;
	message->msg_flags |= MSG_CTRUNC;
	return size;
}

/* These host calls are made by a stub. The last of a batch fails, which leaves the most to undo. */
WRAPPER(int, platform_change_mappings, struct platform_thread *thread,
	const struct platform_change *changes, size_t count, size_t *done)
{
	if (!count || !should_fail(ENOMEM))
		return __real_platform_change_mappings(thread, changes, count, done);
	return __real_platform_change_mappings(thread, changes, count - 1, done) ?: -ENOMEM;
}
