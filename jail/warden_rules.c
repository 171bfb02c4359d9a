/* What the warden may do once it is set up. It can change no file, run no program and hear nobody.
 */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "jail/rules.h"

#define NOT_EXECUTABLE(index) ARG_MASKED(index, PROT_EXEC, 0)
#define ONLY_READING(index) ARG_MASKED(index, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY)

const struct jail_rule jail_warden_rules[] = {
	ALLOW(recvmsg, "takes requests"),
	ALLOW(sendmsg, "tells the clerk of events"),
	ALLOW(socketpair, "gives each question to the user a socket of its own",
	      INT_IS(0, AF_UNIX)),

	ALLOW(socket, "reaches servers and resolvers over IPv4", INT_IS(0, AF_INET)),
	ALLOW(socket, "reaches servers and resolvers over IPv6", INT_IS(0, AF_INET6)),
	ALLOW(connect, "dials an address that the policy allows, or a resolver"),
	ALLOW(setsockopt, "turns off delays and keeps connections alive"),
	ALLOW(getsockopt, "learns how dialling went"),
	ALLOW(getpeername, "learns which of a name's addresses answered"),
	ALLOW(getsockname, "sorts a name's addresses"),
	ALLOW(fcntl, "makes sockets non-blocking"),
	ALLOW(poll, "waits for either end of a connection"),
	ALLOW(read, "moves bytes, and reads files"),
	ALLOW(recvfrom, "moves bytes"),
	ALLOW(write, "moves bytes, and logs"),
	ALLOW(writev, "asks a resolver over TCP"),
	ALLOW(sendto, "moves bytes"),
	ALLOW(shutdown, "passes a half-close on"),
	ALLOW(close, "closes descriptors"),

	ALLOW(openat, "reads the policy, the resolver's settings and certificates",
	      ONLY_READING(2)),
	ALLOW(newfstatat, "notices that the policy has changed"),
	ALLOW(statx, "notices that its log has a new reader", INT_IS(0, 2)),
	ALLOW(fstat, "sizes a file"),
	ALLOW(lseek, "reads files"),
	ALLOW(pread64, "reads files"),
	ALLOW(readlink, "resolves the paths in a policy"),
	ALLOW(getuid, "checks whose the policy's files are"),
	ALLOW(geteuid, "checks whose the policy's files are"),
	ALLOW(uname, "gives the resolver the host's domain"),
	ALLOW(getrandom, "makes keys and query numbers"),
	ALLOW(getpid, "lets OpenSSL see that it has not been forked"),

	ALLOW(clone, "starts a connection's thread", ARG_MASKED(0, CLONE_THREAD, CLONE_THREAD)),
	REFUSE(clone3, ENOSYS, "a filter cannot see its flags, so the C library has to use clone"),
	ALLOW(rseq, "starts a thread"),
	ALLOW(set_robust_list, "starts a thread"),
	ALLOW(rt_sigaction, "starts the first thread"),
	ALLOW(rt_sigprocmask, "starts a thread"),
	ALLOW(sched_getaffinity, "sizes the allocator"),
	ALLOW(sysinfo, "sizes a sort"),
	ALLOW(exit, "ends a thread"),
	ALLOW(exit_group, "exits"),
	ALLOW(restart_syscall, "goes on waiting after a pause"),
	ALLOW(futex, "locks"),
	ALLOW(brk, "allocates"),
	ALLOW(mmap, "allocates", NOT_EXECUTABLE(2)),
	ALLOW(mprotect, "guards a thread's stack", NOT_EXECUTABLE(2)),
	ALLOW(mremap, "allocates"),
	ALLOW(munmap, "frees"),
	ALLOW(madvise, "frees", INT_IS(2, MADV_DONTNEED)),
	ALLOW(clock_gettime, "tells the time where there is no vDSO"),
	ALLOW(gettimeofday, "tells the time where there is no vDSO"),
	ALLOW(time, "tells the time where there is no vDSO"),
	{ 0 },
};
