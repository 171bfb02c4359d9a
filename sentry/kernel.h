/* Facts about the sandbox as a whole. Start-up fills them in, then calls kernel_init(). */
#pragma once

#include <sched.h>
#include <sys/utsname.h>

#include "base/clock.h"

#define KERNEL_RELEASE "6.12.0-picket"
#define KERNEL_NAME_MAX 64

struct kernel {
	/* From start-up. A zero limit means none; limits may be changed at any time. */
	struct utsname uts; /* only nodename and domainname */
	uint64_t memory_limit;
	uint64_t pids_limit;
	uint64_t cpu_quota_us, cpu_period_us;

	/* From kernel_init(). */
	cpu_set_t cpus;		/* by the host's numbers, since the vDSO's getcpu() gives those */
	unsigned cpu_id_limit;	/* one more than the highest */
	nanoseconds boot_time;	/* the reading of CLOCK_BOOTTIME when the sandbox began */
	uint64_t task_count;	/* zombies too */
	uint64_t tasks_created; /* ever */
};
extern struct kernel kernel;

/* Also registers the proc, sysfs and cgroup file systems. */
void kernel_init(void);

/* In bytes: the host's figures, or the limit's if that is smaller. */
struct kernel_memory {
	uint64_t total, free, shared, buffers, swap_total, swap_free;
};

struct kernel_memory kernel_memory(void);
