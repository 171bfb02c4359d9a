/* What the gofer may do once the sandbox is set up. It can run no program and start no process. */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "jail/rules.h"

#define NOT_EXECUTABLE(index) ARG_MASKED(index, PROT_EXEC, 0)
#define NEW_NAMESPACES                                                                 \
	(CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER | \
	 CLONE_NEWPID | CLONE_NEWNET)

const struct jail_rule jail_gofer_rules[] = {
	ALLOW(recvfrom, "takes the answers of the clerk"),
	ALLOW(sendmsg, "sends descriptors and addressed datagrams"),
	ALLOW(sched_setaffinity, "moves a lane to the CPU that waits for it", ARG_IS(0, 0)),
	ALLOW(read, "reads signals and facts about the host"),
	ALLOW(write, "logs"),
	ALLOW(close, "closes descriptors"),
	ALLOW(fcntl, "copies descriptors", INT_IS(1, F_DUPFD_CLOEXEC)),

	ALLOW(openat, "opens and creates files"),
	ALLOW(statx, "describes files"),
	ALLOW(fstatfs, "describes file systems"),
	ALLOW(getdents64, "lists directories"),
	ALLOW(lseek, "goes on with a listing"),
	ALLOW(readlinkat, "reads symbolic links"),
	ALLOW(inotify_add_watch, "watches a directory before looking inside"),
	ALLOW(inotify_rm_watch, "stops watching a directory"),
	ALLOW(io_uring_enter, "rings restricted to statx, for remote files, and poll, for inotify"),

	ALLOW(mkdirat, "makes directories"),
	ALLOW(mknodat, "makes FIFOs, sockets and device nodes"),
	ALLOW(symlinkat, "makes symbolic links"),
	ALLOW(linkat, "makes hard links"),
	ALLOW(renameat, "renames"),
	ALLOW(renameat2, "renames, with flags"),
	ALLOW(unlinkat, "removes names"),
	ALLOW(truncate, "sets a file's size"),
	ALLOW(fchownat, "sets a file's owner"),
	ALLOW(chmod, "sets a file's mode"),
	ALLOW(utimensat, "sets a file's times"),
	ALLOW(fsync, "syncs a directory"),
	ALLOW(syncfs, "syncs an export"),
	ALLOW(getxattr, "reads an extended attribute"),
	ALLOW(listxattr, "lists extended attributes"),
	ALLOW(setxattr, "sets an extended attribute"),
	ALLOW(removexattr, "removes an extended attribute"),

	ALLOW(socket, "makes IPv4 sockets", INT_IS(0, AF_INET)),
	ALLOW(socket, "makes IPv6 sockets", INT_IS(0, AF_INET6)),
	ALLOW(socket, "makes Unix sockets for bind mounts", INT_IS(0, AF_UNIX)),
	ALLOW(socket, "asks about interfaces and routes", INT_IS(0, AF_NETLINK)),
	ALLOW(socketpair, "gives each request to the warden a socket of its own",
	      INT_IS(0, AF_UNIX)),
	ALLOW(bind, "gives a socket its address"),
	ALLOW(connect, "connects a socket"),
	ALLOW(listen, "makes a socket listen"),
	ALLOW(recvmsg, "receives datagrams with their control messages"),
	ALLOW(setsockopt, "sets socket options"),
	ALLOW(getsockopt, "reads socket options"),

	ALLOW(poll, "waits for signals and for the sentry"),
	ALLOW(wait4, "reaps the sentry"),
	ALLOW(waitid, "reaps the sentry"),
	ALLOW(kill, "ends the sentry"),
	ALLOW(restart_syscall, "goes on waiting after a pause"),
	ALLOW(exit_group, "exits with the guest's status"),

	ALLOW(clone, "starts a lane's thread",
	      ARG_MASKED(0, CLONE_THREAD | NEW_NAMESPACES, CLONE_THREAD)),
	REFUSE(clone3, ENOSYS, "a filter cannot see its flags, so the C library has to use clone"),
	ALLOW(rseq, "starts a thread"),
	ALLOW(set_robust_list, "starts a thread"),
	ALLOW(rt_sigprocmask, "starts a thread"),
	ALLOW(exit, "ends a thread"),
	ALLOW(futex, "locks, and waits for requests"),
	ALLOW(brk, "allocates"),
	ALLOW(mmap, "allocates", NOT_EXECUTABLE(2)),
	ALLOW(mprotect, "guards a thread's stack", NOT_EXECUTABLE(2)),
	ALLOW(mremap, "allocates"),
	ALLOW(munmap, "frees"),
	ALLOW(madvise, "frees", INT_IS(2, MADV_DONTNEED)),
	ALLOW(clock_gettime, "dates a log line where there is no vDSO"),
	{ 0 },
};
