/* Calls that do next to nothing, so that what is timed is the way into the kernel and back. */
#include <fcntl.h>
#include <sys/utsname.h>
#include <time.h>

#include "bench/probe/probe.h"

static int null;

static void open_null(void)
{
	null = MUST(open("/dev/null", O_RDWR));
}

static void parent_pid(void)
{
	getppid();
}
OPERATION("syscalls", parent_pid, NULL);

static void clock_time(void)
{
	struct timespec now;

	MUST(clock_gettime(CLOCK_MONOTONIC, &now));
}
OPERATION("syscalls", clock_time, NULL);

/* Nothing is copied, but only the kernel knows the answer. */
static void file_flags(void)
{
	MUST(fcntl(null, F_GETFL));
}
OPERATION("syscalls", file_flags, open_null);

static void write_null(void)
{
	MUST(write(null, "", 1));
}
OPERATION("syscalls", write_null, open_null);

static void system_name(void)
{
	static struct utsname name;

	MUST(uname(&name));
}
OPERATION("syscalls", system_name, NULL);
