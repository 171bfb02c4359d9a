/* What tasks have consumed. */
#pragma once

#include <sys/resource.h>

#include "base/clock.h"
#include "gofer/protocol.h"

struct process;
struct task;

/* Time in a guest's own code is user time; the rest, the sentry's included, is system time. */
struct usage {
	nanoseconds user_time, system_time;
	uint64_t peak_resident_kib;
	uint64_t minor_faults, major_faults;
	uint64_t blocks_read, blocks_written;
	uint64_t voluntary_switches, forced_switches;
	/* For /proc/PID/io. The read and write calls count these in task->usage. */
	uint64_t bytes_read, bytes_written, read_calls, write_calls;
};

void usage_add(struct usage *total, const struct usage *part);
struct rusage usage_to_rusage(const struct usage *usage);

/* Up to now, from any thread. Each costs a few host calls for every live task that it counts. */
struct usage task_usage(struct task *task);
/* Its live and exited threads, without its children. */
struct usage process_usage(struct process *process);
/* Every task that the sandbox has had. */
struct usage sandbox_usage(void);

/* Settles the account of a task that is finishing, and adds it to its process's. */
void task_close_usage(struct task *task);

/* User and system time together, precise and never decreasing: the CPU clocks. */
nanoseconds task_cpu_time(struct task *task);
nanoseconds process_cpu_time(struct process *process);

/* What only the host knows of live tasks. Both ask the gofer, and so may block. */

/* All zero for a task that has no stub. */
struct gofer_stub_facts task_host_facts(struct task *task);
/* In bytes: what its cgroup is charged, or without one what its guests hold. */
uint64_t sandbox_memory_in_use(void);
