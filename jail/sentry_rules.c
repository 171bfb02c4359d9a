/* What the sentry may call. None of it takes a path or a network address, or makes a socket. */
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <linux/sockios.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/ptrace.h>

#include "jail/jail.h"
#include "jail/rules.h"
#include "jail/seccomp_abi.h"
#include "jail/shared_rules.h"
#include "jail/socket_options.h"

#define THREAD_FLAGS                                                                        \
	(CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM | \
	 CLONE_SETTLS | CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID)
#define NOT_EXECUTABLE ARG_WITHIN(2, PROT_READ | PROT_WRITE)
#define FCNTL(command, reason) ALLOW(fcntl, reason, INT_IS(1, command))
#define IOCTL(request, reason) ALLOW(ioctl, reason, INT_IS(1, request))
#define FUTEX(operation) \
	ALLOW(futex, "waits and wakes", ARG_MASKED(1, (uint32_t)FUTEX_CMD_MASK, operation))
#define ADVICE(advice) ALLOW(madvise, "giving memory back", INT_IS(2, advice))
#define KILL(signo) ALLOW(kill, "ending, stopping and interrupting stubs", INT_IS(1, signo))
#define GET_OPTION(level, name) \
	ALLOW(getsockopt, "listed options", INT_IS(1, level), INT_IS(2, name)),
#define SET_OPTION(level, name) \
	ALLOW(setsockopt, "listed options", INT_IS(1, level), INT_IS(2, name)),
#define TRACE(request) ALLOW(ptrace, "running stubs", ARG_IS(0, request))

const struct jail_rule jail_sentry_rules[] = {
	ALLOW(read, "host streams"),
	ALLOW(write, "host streams and the log"),
	ALLOW(pread64, "host files"),
	ALLOW(pwrite64, "host files"),
	ALLOW(pwritev2, "appending to host files"),
	ALLOW(lseek, "holes in host files, and the offsets of inherited ones"),
	ALLOW(ftruncate, "host and memory files"),
	ALLOW(fallocate, "host and memory files"),
	ALLOW(fsync, "host files"),
	ALLOW(fdatasync, "host files"),
	ALLOW(sendfile, "from a host file to a host socket"),
	ALLOW(fstat, "attributes that no watch reports"),
	ALLOW(fstatfs, "host files"),
	ALLOW(flock, "mirroring guests' locks"),
	ALLOW(memfd_create, "tmpfs and shared memory"),
	ALLOW(poll, "the state of host descriptors"),
	CLOSE_RULES,
	FCNTL(F_GETFL, "status flags"),
	FCNTL(F_SETFL, "status flags"),
	FCNTL(F_OFD_GETLK, "mirroring guests' locks"),
	FCNTL(F_OFD_SETLK, "mirroring guests' locks"),
	FCNTL(F_GET_SEALS, "seals"),
	FCNTL(F_ADD_SEALS, "seals"),
	IOCTL(FIONREAD, "queue lengths"),
	IOCTL(SIOCOUTQ, "queue lengths"),
	IOCTL(SIOCATMARK, "queue lengths"),
	IOCTL(TCGETS, "terminal settings"),
	IOCTL(TCSETS, "terminal settings"),
	IOCTL(TCSETSW, "terminal settings"),
	IOCTL(TCSETSF, "terminal settings"),
	IOCTL(TIOCGWINSZ, "terminal settings"),
	IOCTL(TIOCSWINSZ, "terminal settings"),

	ALLOW(recvmsg, "descriptors from the gofer",
	      ARG_MASKED(0, GOFER_FD_MASK, JAIL_GOFER_FD_FIRST)),
	ALLOW(recvfrom, "host sockets"),
	SENDTO_RULE,
	ALLOW(accept4, "host sockets that the gofer made listen"),
	ALLOW(shutdown, "host sockets"),
	ALLOW(getsockname, "host sockets"),
	ALLOW(getpeername, "host sockets"),
	/* clang-format off */
	JAIL_SOCKET_OPTIONS_READ_ONLY(GET_OPTION)
	JAIL_SOCKET_OPTIONS_WRITABLE(GET_OPTION)
	JAIL_SOCKET_OPTIONS_WRITABLE(SET_OPTION)
	/* clang-format on */

	ALLOW(mmap, "its own memory, never executable", NOT_EXECUTABLE),
	ALLOW(mprotect, "guard pages", NOT_EXECUTABLE),
	ALLOW(munmap, "its own memory"),
	ALLOW(mremap, "its own memory"),
	ALLOW(brk, "its own memory"),
	ADVICE(MADV_DONTNEED),

	ALLOW(clone, "its own threads", ARG_IS(0, THREAD_FLAGS)),
	REFUSE(clone3, ENOSYS, "a filter cannot see its flags; the C library falls back to clone"),
	REFUSE(set_robust_list, ENOSYS, "the C library tries it for each thread"),
	REFUSE(rt_sigaction, EPERM, "the C library tries it for the first thread"),
	ALLOW(rseq, "the C library registers each thread"),
	ALLOW(gettid, "naming a thread to interrupt"),
	ALLOW(tgkill, "interrupting its own threads", INT_IS(2, SIGURG)),
	ALLOW(rt_sigprocmask, "the C library blocks signals while it makes a thread"),
	ALLOW(rt_sigreturn, "after such an interruption"),
	ALLOW(restart_syscall, "after the container is paused"),
	ALLOW(exit, "its own threads"),
	ALLOW(exit_group, "the container's end"),
	FUTEX(FUTEX_WAIT),
	FUTEX(FUTEX_WAKE),
	FUTEX(FUTEX_WAIT_BITSET),
	ALLOW(sched_yield, "a guest's yield"),
	ALLOW(sched_getaffinity, "counting cores", INT_IS(0, 0)),
	ALLOW(epoll_ctl, "the poller"),
	ALLOW(epoll_wait, "the poller"),
	ALLOW(timerfd_settime, "the poller's timers"),
	ALLOW(clock_gettime, "CPU clocks, and hosts with no usable vDSO"),
	ALLOW(getrandom, "guests' random numbers"),
	ALLOW(sysinfo, "memory and load figures"),

	ALLOW(process_vm_readv, "guest memory"),
	ALLOW(process_vm_writev, "guest memory"),
	ALLOW(pidfd_open, "noticing a stub's death"),
	ALLOW(waitid, "reaping stubs"),
	ALLOW(getpgid, "telling whose child a new stub is"),
	ALLOW(setpgid, "giving each stub a group of its own"),
	KILL(SIGKILL),
	KILL(SIGSTOP),
	KILL(SIGURG),
	{ 0 },
};

const struct jail_rule jail_sentry_seccomp_rules[] = {
	IOCTL(SECCOMP_IOCTL_NOTIF_RECV, "grants"),
	IOCTL(SECCOMP_IOCTL_NOTIF_SEND, "grants"),
	IOCTL(SECCOMP_IOCTL_NOTIF_SET_FLAGS, "grants"),
	ALLOW(sched_setaffinity, "following a guest's core", INT_IS(0, 0)),
	{ 0 },
};

const struct jail_rule jail_sentry_ptrace_rules[] = {
	/* Other options could switch a tracee's filter off. */
	ALLOW(ptrace, "running stubs", ARG_IS(0, PTRACE_SEIZE),
	      ARG_IS(3, PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL)),
	TRACE(PTRACE_INTERRUPT),
	TRACE(PTRACE_SYSEMU),
	TRACE(PTRACE_CONT),
	TRACE(PTRACE_GETREGS),
	TRACE(PTRACE_SETREGS),
	TRACE(PTRACE_GETREGSET),
	TRACE(PTRACE_SETREGSET),
	TRACE(PTRACE_GETSIGINFO),
	TRACE(PTRACE_GET_SYSCALL_INFO),
	{ 0 },
};
