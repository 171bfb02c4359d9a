/* What tasks have consumed. */
#pragma once

#include <sys/resource.h>

#include "base/clock.h"
#include "gofer/protocol.h"

struct platform_thread;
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

/*
 * May block. Destroys the last stub of a process that had mapped `memory` bytes of data. The host
 * gives its figures when it has freed the stub, which as a rule is after the process is reaped.
 */
void usage_end_last_stub(struct task *task, struct platform_thread *stub, size_t memory);
/* Adds a reaped child's usage to its parent's, with whatever the host has yet to report. */
void usage_inherit(struct process *child, const struct usage *usage);
/* May block. Waits for the host's next report, if one is due to `process`. Returns 0 or -EINTR. */
int usage_await_report(struct task *task, const struct process *process);

/* User and system time together, precise and never decreasing: the CPU clocks. */
nanoseconds task_cpu_time(struct task *task);
nanoseconds process_cpu_time(struct process *process);

/* What only the host knows of live tasks. Both ask the gofer, and so may block. */

/* All zero for a task that has no stub. */
struct gofer_stub_facts task_host_facts(struct task *task);
/* In bytes: what its cgroup is charged, or without one what its guests hold. */
uint64_t sandbox_memory_in_use(void);
