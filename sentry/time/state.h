/* The timers of a process. */
#pragma once

struct process;
struct timer_set;

/* A zeroed one has no timers, which is how a forked process starts. */
struct process_timers {
	struct timer_set *set; /* made on first use */
};

/* Deletes the POSIX timers; interval timers outlive an exec. */
void timers_exec(struct process *process);
/* Deletes them all, as the last thread exits. */
void timers_exit(struct process *process);

/* Call when RLIMIT_CPU has changed, and for a new process once its limits are set. */
void timers_cpu_limit_changed(struct process *process);
