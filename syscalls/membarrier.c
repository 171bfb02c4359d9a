/*
 * membarrier(). A thread that leaves guest code and comes back has passed a full barrier and a
 * serialising instruction, so it is enough to fetch each one that is running there.
 */
#include <linux/membarrier.h>

#include "base/alloc.h"
#include "sentry/kernel.h"
#include "syscalls/table.h"

#define RECHECK_DELAY (50 * NS_PER_US)

#define BARRIERS                                                   \
	(MEMBARRIER_CMD_GLOBAL | MEMBARRIER_CMD_GLOBAL_EXPEDITED | \
	 MEMBARRIER_CMD_PRIVATE_EXPEDITED | MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE)
/* The command that registers for a barrier is the bit after that barrier's. */
#define REGISTRATIONS ((BARRIERS & ~MEMBARRIER_CMD_GLOBAL) << 1)

struct runner {
	struct task *task;
	uint64_t crossings;
};

/* May block. With `mm` NULL, for every task in the sandbox. */
static int fetch_runners(struct task *task, const struct mm *mm)
{
	scoped_free struct runner *runners = new_array(struct runner, kernel.task_count);
	size_t count = 0;
	int error = 0;

	if (!runners)
		return -ENOMEM;
	for_each_process(process) {
		for_each_thread(thread, process) {
			if (thread->crossings % 2 == 0 || (mm && thread->mm != mm))
				continue;
			runners[count++] = (struct runner){ task_get(thread), thread->crossings };
			platform_interrupt(thread->thread);
		}
	}
	for (struct runner *runner = runners; runner < runners + count; runner++) {
		while (runner->task->crossings == runner->crossings && error != -EINTR)
			error = task_sleep_killable(task, deadline_after(RECHECK_DELAY));
		task_put(runner->task);
	}
	return error == -EINTR ? error : 0;
}

static long sys_membarrier(struct task *task, unsigned command, unsigned flags)
{
	unsigned *registered = &task->process->membarrier_registrations;

	if (flags || (command & ~(BARRIERS | REGISTRATIONS)) || (command & (command - 1)))
		return -EINVAL;
	if (command == MEMBARRIER_CMD_QUERY)
		return BARRIERS | REGISTRATIONS;
	if (command & REGISTRATIONS) {
		*registered |= command;
		return 0;
	}
	if (command & (MEMBARRIER_CMD_GLOBAL | MEMBARRIER_CMD_GLOBAL_EXPEDITED))
		return fetch_runners(task, NULL);
	return *registered & command << 1 ? fetch_runners(task, task->mm) : -EPERM;
}
SYSCALL_PARTIAL(membarrier, "restartable sequences", HEX, HEX);
