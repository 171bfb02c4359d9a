#include "tests/fuzz/support/sandbox/sandbox.h"

#include "sentry/fs/context.h"
#include "sentry/fs/file.h"
#include "sentry/kernel.h"
#include "sentry/net/rights.h"
#include "sentry/signal/signal.h"
#include "sentry/task/run.h"
#include "sentry/task/spawn.h"
#include "tests/fuzz/support/sandbox/host.h"
#include "tests/fuzz/support/simulation/heap.h"
#include "tests/fuzz/support/simulation/scheduler.h"

#define TASKS_LIMIT 7
#define MEMORY_LIMIT (256UL << 20)
#define LONGEST_TIMER (60 * NS_PER_SECOND)

void sandbox_boot(guest_player *player)
{
	kernel.pids_limit = TASKS_LIMIT;
	kernel.memory_limit = MEMORY_LIMIT;
	kernel_init();
	test_platform_init(player);
	syscalls_init(getenv("FUZZ_STRACE"));
	sandbox_begin();
	files_mount();
	sandbox_end();
}

void sandbox_begin(void)
{
	scheduler_begin();
	host_reset();
	kernel.ending = false;
}

void sandbox_launch(const char *program, char *const *arguments, const struct rlimit *stack_limit)
{
	scoped_cred struct cred *cred = cred_new();
	struct spawn_spec spec = { arguments, (char *[]){ "HOME=/tmp", NULL }, .cred = cred };

	cred->effective = cred->permitted = cred->bounding = CAPABILITIES_ALL;
	process_default_rlimits(spec.rlimits);
	if (stack_limit)
		spec.rlimits[RLIMIT_STACK] = *stack_limit;

	scoped_task struct task *task = process_spawn(&spec, fs_context_new());
	scoped_path struct path directory = { 0 };

	ensure(!is_err(task) && task->tid == INIT_PID);
	ensure(!path_lookup(task, AT_FDCWD, "/tmp", 0, &directory));
	ensure(!fs_context_chdir(task, &directory) && !process_launch(task, &spec, program));
}

void sandbox_kill_all(void)
{
	heap_fail_after(0);
	test_platform_fail_after(0);
	do {
		for_each_process(process)
			process_kill_outright(process);
		scheduler_run_others();
	} while (scheduler_can_run_others());
	/* Otherwise SIGKILL has failed to end a task. */
	ensure(kernel.task_count == 0);
}

void sandbox_end(void)
{
	/* As on Linux, a cycle of sockets in flight stays until another Unix socket is closed. */
	rights_collect_soon();
	while (scheduler_skip_to_deadline(LONGEST_TIMER))
		scheduler_run_others();
	ensure(signal_queued_count() == 0);
	files_reset();
	scheduler_end();
}
