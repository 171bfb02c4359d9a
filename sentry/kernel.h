/* Facts about the sandbox as a whole. Start-up fills them in, then calls kernel_init(). */
#pragma once

#include <sched.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>

#include "base/compiler.h"

#define KERNEL_RELEASE "6.12.0-picket"
#define KERNEL_RELEASE_AS_2_6 "2.6.72-picket" /* for the UNAME26 personality */
#define KERNEL_NAME_MAX 64

struct kernel {
	/* From start-up. A zero limit means none; limits may be changed at any time. */
	struct utsname uts; /* only nodename and domainname */
	uint64_t memory_limit;
	uint64_t pids_limit;
	uint64_t cpu_quota_us, cpu_period_us;

	/* From kernel_init(). */
	uint64_t host_descriptors; /* how many the sentry may have */
	cpu_set_t cpus;		/* by the host's numbers, since the vDSO's getcpu() gives those */
	unsigned cpu_id_limit;	/* one more than the highest */
	uint64_t task_count;	/* zombies too */
	uint64_t tasks_created; /* ever */
	bool ending;		/* pid 1 has exited, so no task can be made */
};
extern struct kernel kernel;

/* Call on a thread that is not pinned to a CPU. */
void kernel_init(void);

/* What sysinfo() reports. Memory is in bytes: the host's, or the limit if that is smaller. */
struct sysinfo kernel_figures(void);
