#include <sys/wait.h>

#include "sentry/fs/context.h"
#include "sentry/fs/fd_table.h"
#include "sentry/ipc/sysv.h"
#include "sentry/kernel.h"
#include "sentry/mm/mm.h"
#include "sentry/signal/signal.h"
#include "sentry/task/life.h"
#include "sentry/trace/ptrace.h"

void task_exit(struct task *task, int status)
{
	if (task->exiting)
		return;
	task->exiting = true;
	task->exit_status = task->process->exiting ? task->process->exit_status : status;
}

void process_kill(struct process *process, int status)
{
	if (process->exiting)
		return;
	process->exiting = true;
	process->exit_status = status;
	for_each_thread(thread, process)
		if (!thread->exiting)
			signal_kill_task(thread);
}

void process_kill_outright(struct process *process)
{
	process_kill(process, W_EXITCODE(0, SIGKILL));
	for_each_thread(thread, process)
		if (thread->tracee)
			signal_kill_task(thread);
}

void process_exit(struct task *task, int status)
{
	struct process *process = task->process;
	bool outrun_by_exec = process->exec_task && process->exec_task != task;

	task_exit(task, outrun_by_exec ? 0 : status);
	if (!outrun_by_exec)
		process_kill(process, status);
}

static bool has_stub(const struct process *process)
{
	for_each_thread(thread, process)
		if (thread->thread)
			return true;
	return false;
}

void task_leave_memory(struct task *task)
{
	if (!task->thread)
		return;
	if (task->mm) {
		futex_task_release(task);
		task->was_undumpable = task->mm->dumpable != DUMPABLE_YES;
	}
	if (task->vfork_parent)
		task_wake(take(task->vfork_parent));
	task->usage.user_time += platform_thread_cpu_time(task->thread, PLATFORM_CPU_TOTAL);

	size_t memory = task->mm ? task->mm->usage.data : 0;

	mm_put(take(task->mm));

	struct platform_thread *thread = take(task->thread);

	if (task->exiting && !has_stub(task->process))
		usage_end_last_stub(task, thread, memory);
	else
		platform_thread_destroy(thread, NULL);
}

static struct process *find_survivor(const struct process *init)
{
	for_each_process(process)
		if (process != init && !process->zombie)
			return process;
	return NULL;
}

/* Nothing outlives pid 1, and its own end is not announced until that is so. */
static void end_all_processes(struct task *init)
{
	kernel.ending = true;
	for_each_process(process)
		if (process != init->process)
			process_kill_outright(process);
	for (;;) {
		struct process *survivor = find_survivor(init->process);
		struct waiter waiter;

		if (!survivor)
			return;
		waiter_init(&waiter, init, WAIT_ANY_EVENT);
		waitq_add(&process_get(survivor)->thread_exited, &waiter);
		sleeper_sleep(&init->sleeper, NO_DEADLINE);
		waiter_remove(&waiter);
		process_put(survivor);
	}
}

static void leave_process(struct task *task)
{
	struct process *process = task->process;
	bool is_leader = process->leader == task;

	task_close_usage(task);
	task->exited = true;
	list_remove(&task->link);
	if (--process->thread_count)
		task_hand_on_children(task);
	else
		process_end(process, task);
	waitq_wake(&process->thread_exited);
	if (!is_leader && task->tracee)
		ptrace_notice_exit(task);
	else if (!is_leader)
		task_release(task);
}

void task_finish(struct task *task)
{
	ptrace_report_event(task, PTRACE_EVENT_EXIT, task->exit_status);
	ptrace_release_tracees(task);
	fd_table_put(take(task->files));
	fs_context_put(take(task->fs));
	semaphore_release_undo(task);
	task_leave_memory(task);
	if (task->process->pid == INIT_PID && task->process->thread_count == 1)
		end_all_processes(task);
	signal_task_exit(task);
	leave_process(task);
}
