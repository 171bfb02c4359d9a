/*
 * The guest's calls that arrive as user notifications on the notify platform. The others trap.
 *
 * Whoever holds a listener can tell the host to go ahead with a call, and no filter sees that
 * answer. The sentry never does so for these, but a broken one could. So a call is listed only if
 * making it in a stub gives the sentry nothing that it lacks: its own filter allows the call with
 * those arguments, or the call only reports the caller's ids. tests/unit/notify_filter.c checks
 * that.
 *
 * A stub has the sentry's descriptors, ids and confinement, but memory, signal state and a process
 * group of its own. That rules out some calls that the sentry may make: those that map memory,
 * block signals, make or end threads, or set a terminal's modes, and futexes that are not private.
 */
#include <fcntl.h>
#include <linux/futex.h>
#include <sys/ioctl.h>

#include "jail/rules.h"
#include "jail/shared_rules.h"

#define AS_SENTRY(name, ...) ALLOW(name, "the sentry may make it", __VA_ARGS__)
#define REPORT(name) ALLOW(name, "only reports the caller's ids")
#define FUTEX(operation)                                                            \
	ALLOW(futex, "private waits and wakes, which reach no other address space", \
	      ARG_MASKED(1, (uint32_t)~FUTEX_CLOCK_REALTIME, (operation) | FUTEX_PRIVATE_FLAG))

const struct jail_rule jail_notify_rules[] = {
	AS_SENTRY(read),
	AS_SENTRY(write),
	AS_SENTRY(pread64),
	AS_SENTRY(pwrite64),
	AS_SENTRY(pwritev2),
	AS_SENTRY(lseek),
	AS_SENTRY(ftruncate),
	AS_SENTRY(fallocate),
	AS_SENTRY(fsync),
	AS_SENTRY(fdatasync),
	AS_SENTRY(sendfile),
	AS_SENTRY(fstat),
	AS_SENTRY(fstatfs),
	AS_SENTRY(flock),
	AS_SENTRY(poll),
	CLOSE_RULES,
	AS_SENTRY(fcntl, INT_IS(1, F_GETFL)),
	AS_SENTRY(fcntl, INT_IS(1, F_SETFL)),
	AS_SENTRY(ioctl, INT_IS(1, FIONREAD)),
	AS_SENTRY(ioctl, INT_IS(1, TCGETS)),
	AS_SENTRY(ioctl, INT_IS(1, TIOCGWINSZ)),

	AS_SENTRY(recvfrom),
	SENDTO_RULE,
	AS_SENTRY(accept4),
	AS_SENTRY(shutdown),
	AS_SENTRY(getsockname),
	AS_SENTRY(getpeername),

	FUTEX(FUTEX_WAIT),
	FUTEX(FUTEX_WAKE),
	FUTEX(FUTEX_WAIT_BITSET),
	AS_SENTRY(sched_yield),
	AS_SENTRY(epoll_ctl),
	AS_SENTRY(epoll_wait),
	AS_SENTRY(timerfd_settime),
	AS_SENTRY(clock_gettime),
	AS_SENTRY(getrandom),
	AS_SENTRY(sysinfo),
	AS_SENTRY(gettid),

	REPORT(getpid),
	REPORT(getppid),
	REPORT(getuid),
	REPORT(geteuid),
	REPORT(getgid),
	REPORT(getegid),
	{ 0 },
};
