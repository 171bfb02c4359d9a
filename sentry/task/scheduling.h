/*
 * Scheduling policies and priorities. They are checked, kept and inherited as in Linux, but the
 * host schedules every stub alike.
 */
#pragma once

#include "sentry/task/task.h"

#define NICE_MIN (-20)
#define NICE_MAX 19
#define REALTIME_PRIORITY_MAX 99
#define ROUND_ROBIN_SLICE (100 * NS_PER_MS)

struct policy_request {
	int policy, priority, nice;
	bool reset_on_fork;
};

struct scheduling scheduling_default(void);
struct scheduling scheduling_inherit(const struct scheduling *parent);

static inline bool policy_is_realtime(int policy)
{
	return policy == SCHED_FIFO || policy == SCHED_RR;
}

/* Those that leave the order to the nice value. */
static inline bool policy_is_fair(int policy)
{
	return policy == SCHED_OTHER || policy == SCHED_BATCH;
}

/* `task` changes `target`. Each returns 0 or -errno. */
int scheduling_set_policy(struct task *task, struct task *target,
			  const struct policy_request *request);
int scheduling_set_nice(struct task *task, struct task *target, int nice);
int scheduling_set_cpus(struct task *task, struct task *target, const cpu_set_t *cpus);
int scheduling_set_io_priority(struct task *task, struct task *target, int io_priority);

/* The CPU that the calling thread is on, if the task may use it, or else the first that it may. */
unsigned scheduling_current_cpu(const struct task *task);
