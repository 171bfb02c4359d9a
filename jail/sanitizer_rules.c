/* What the sanitizers need to run and to write a report. Only their own build has these. */
#include "jail/rules.h"

#define FOR_REPORTS(name) ALLOW(name, "sanitizer")

const struct jail_rule jail_sanitizer_rules[] = {
#ifdef PICKET_SANITIZE
	FOR_REPORTS(open),
	FOR_REPORTS(openat),
	FOR_REPORTS(read),
	FOR_REPORTS(write),
	FOR_REPORTS(close),
	FOR_REPORTS(readlink),
	FOR_REPORTS(stat),
	FOR_REPORTS(fstat),
	FOR_REPORTS(newfstatat),
	FOR_REPORTS(lseek),
	FOR_REPORTS(mmap),
	FOR_REPORTS(munmap),
	FOR_REPORTS(mprotect),
	FOR_REPORTS(madvise),
	FOR_REPORTS(fcntl),
	FOR_REPORTS(ioctl),
	FOR_REPORTS(pipe),
	FOR_REPORTS(pipe2),
	FOR_REPORTS(getpid),
	FOR_REPORTS(gettid),
	FOR_REPORTS(prctl),
	FOR_REPORTS(prlimit64),
	FOR_REPORTS(sigaltstack),
	FOR_REPORTS(rt_sigaction),
	FOR_REPORTS(rt_sigprocmask),
	FOR_REPORTS(sched_getaffinity),
	FOR_REPORTS(sched_yield),
	FOR_REPORTS(clock_gettime),
	FOR_REPORTS(gettimeofday),
	FOR_REPORTS(nanosleep),
#endif
	{ 0 },
};
