#include "sentry/task/run.h"

#include "sentry/fs/answers.h"
#include "sentry/mm/patch.h"
#include "sentry/signal/shortcut.h"
#include "sentry/signal/signal.h"
#include "sentry/task/worker.h"

static __thread struct task *current;

struct task *task_current(void)
{
	return current;
}

void task_publish_identity(struct task *task)
{
	const struct cred *cred = task->cred;
	struct platform_identity identity = {
		.pid = task->process->pid,
		.tid = task->tid,
		.ppid = task_parent_pid(task),
		.uid = cred->uid,
		.euid = cred->euid,
		.gid = cred->gid,
		.egid = cred->egid,
	};

	task->shortcuts = syscall_shortcuts(task);
	answers_review_task(task);
	if (task->thread)
		platform_set_shortcuts(task->thread, task->shortcuts, &identity);
}

nanoseconds task_server_cpu_time(struct task *task)
{
	return task->worker ? worker_cpu_time(task->worker) : 0;
}

static bool wants_restart(const struct task *task)
{
	long result = task->regs.rax;

	return (long)task->regs.orig_rax >= 0 && result <= -ERESTARTSYS &&
	       result >= -ERESTART_RESTARTBLOCK;
}

static void run_until_event(struct task *task)
{
	struct platform_event event;

	if (task->epoll_shortcut.open)
		epoll_shortcut_review(task);
	signal_shortcut_offer(task);
	task->crossings++;
	platform_run(task->thread, &task->regs, &event);
	task->crossings++;
	signal_catch_up(task);
	if (task->epoll_shortcut.open)
		epoll_shortcut_settle(task);
	if (event.had_forecast)
		forecast_settle(task, &event.forecast_use);
	switch (event.kind) {
	case PLATFORM_SYSCALL:
		if (event.traps && !task->tracee)
			patch_note_traps(task, event.traps);
		syscall_dispatch(task);
		/* Patched code finds its channel through gs. */
		if (unlikely(task->regs.gs_base) && !task->exiting)
			patch_disable(task);
		if (!wants_restart(task))
			forecast_make(task);
		break;
	case PLATFORM_FOREIGN_SYSCALL:
		log_unsupported("32-bit syscalls");
		task->regs.rax = -ENOSYS;
		break;
	case PLATFORM_FAULT:
		signal_fault(task, &event);
		break;
	case PLATFORM_INTERRUPTED:
		patch_leave_detour(task);
		break;
	case PLATFORM_DIED:
		signal_task_died(task);
		break;
	}
}

static void serve(void *argument)
{
	scoped_task struct task *task = argument;

	current = task;
	task->worker = worker_self();
	task_begin(task);
	task_publish_identity(task);
	while (!task->exiting) {
		if (!signal_pending(task) && !wants_restart(task)) {
			run_until_event(task);
			continue;
		}
		/* A handler's frame, or a look at a stopped task, needs the last call done. */
		platform_settle(task->thread);
		signal_deliver(task);
	}
	task_finish(task);
	task->worker = NULL;
	current = NULL;
}

int task_start(struct task *task)
{
	int error = worker_run(serve, task_get(task));

	if (error)
		task_put(task);
	return error;
}
