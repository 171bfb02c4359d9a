#include "sentry/signal/job.h"

#include <sys/wait.h>

#include "sentry/signal/action.h"
#include "sentry/signal/mask.h"
#include "sentry/signal/queue.h"
#include "sentry/signal/stack.h"
#include "sentry/time/time.h"
#include "sentry/trace/ptrace.h"

#define STATUS_CONTINUED 0xffff

/* Adds the rest to `info`, which says what has happened to `child`, and sends it. */
static void send_child_signal(struct task *child, struct task *parent, siginfo_t *info)
{
	struct usage usage =
		child->process->zombie ? process_usage(child->process) : task_usage(child);

	info->si_pid = child->tid;
	info->si_uid = child->cred->uid;
	info->si_utime = usage.user_time / NS_PER_TICK;
	info->si_stime = usage.system_time / NS_PER_TICK;
	signal_send_process_of(parent, info);
}

static struct task *parent_thread_of(const struct process *child)
{
	return child->parent_thread ?: child->parent->leader;
}

bool signal_notify_exit(struct process *child, int exit_signal, int wait_status)
{
	if (!child->parent)
		return false;
	/* The parent's new program did not ask for another signal, and may be privileged. */
	if (child->parent_exec_count != child->parent->exec_count)
		exit_signal = SIGCHLD;

	const struct signal_action *action = signal_action_of(child->parent, SIGCHLD);
	bool ignored = exit_signal == SIGCHLD && action->handler == HANDLER_IGNORE;
	siginfo_t info = { .si_signo = exit_signal };

	signal_describe_status(&info, wait_status);
	if (!ignored && signal_is_valid(exit_signal))
		send_child_signal(child->leader, parent_thread_of(child), &info);
	return ignored || (exit_signal == SIGCHLD && (action->flags & SA_NOCLDWAIT));
}

static void notify_watcher(struct task *child, struct task *watcher, siginfo_t *info)
{
	const struct signal_action *action = signal_action_of(watcher->process, SIGCHLD);
	bool unwanted = info->si_code >= CLD_TRAPPED && (action->flags & SA_NOCLDSTOP);

	if (action->handler != HANDLER_IGNORE && !unwanted)
		send_child_signal(child, watcher, info);
	waitq_wake(&watcher->process->child_changed);
}

static void notify_parent(struct process *child, int wait_status)
{
	siginfo_t info = { .si_signo = SIGCHLD };

	signal_describe_status(&info, wait_status);
	if (child->parent)
		notify_watcher(child->leader, parent_thread_of(child), &info);
}

void job_notify_tracer(struct task *tracee, struct task *tracer, int code, int status)
{
	siginfo_t info = { .si_signo = SIGCHLD, .si_code = code };

	info.si_status = status;
	notify_watcher(tracee, tracer, &info);
}

int signal_take_job_status(struct process *child, int options)
{
	struct process_signals *signals = &child->signals;
	bool keep = options & WNOWAIT;

	if (child->exiting)
		return 0;
	if ((options & WSTOPPED) && signals->stop_unreported) {
		signals->stop_unreported = keep;
		return W_STOPCODE(signals->stop_signal);
	}
	if ((options & WCONTINUED) && signals->continue_unreported) {
		signals->continue_unreported = keep;
		return STATUS_CONTINUED;
	}
	return 0;
}

static void require_stop(struct task *task)
{
	task->signals.must_stop = task->signals.attention = true;
	task->process->signals.stops_awaited++;
}

/* The last thread to stop, or to exit instead, completes the stop of its process. */
static void acknowledge_stop(struct task *task)
{
	struct process *process = task->process;
	struct process_signals *signals = &process->signals;

	task->signals.must_stop = false;
	if (--signals->stops_awaited || signals->stopped || process->exiting)
		return;
	signals->stopped = signals->stop_unreported = true;
	signals->continue_unreported = false;
	notify_parent(process, W_STOPCODE(signals->stop_signal));
}

void job_begin_stop(struct process *process, int signo)
{
	if (process->exiting || process->exec_task)
		return;
	if (!process->signals.stopped)
		process->signals.stop_signal = signo;
	for_each_thread(thread, process) {
		if (thread->exiting || thread->signals.stopped || thread->signals.must_stop)
			continue;
		require_stop(thread);
		task_kick(thread);
	}
}

void job_rejoin_stop(struct task *task)
{
	if (!task->process->signals.stop_signal || task->exiting || task->signals.must_stop)
		return;
	require_stop(task);
	task_kick(task);
}

void job_stop(struct task *task)
{
	struct task_signals *signals = &task->signals;

	if (signals->must_stop)
		acknowledge_stop(task);
	if (task->tracee) {
		ptrace_report_trap(task);
		return;
	}
	signals->stopped = true;
	while (signals->stopped && !signals->must_trap && !signals->must_stop &&
	       !task_sleep_killable(task, NO_DEADLINE))
		;
	signals->stopped = false;
}

void job_continue(struct process *process)
{
	struct process_signals *signals = &process->signals;
	int stop_signal = signals->stop_signal;
	bool had_stopped = signals->stopped;

	for_each_thread(thread, process)
		ptrace_notice_continue(thread);
	if (!stop_signal)
		return;
	for_each_thread(thread, process) {
		thread->signals.must_stop = thread->signals.stopped = false;
		task_wake(thread);
	}
	signals->stop_signal = 0;
	signals->stops_awaited = 0;
	signals->stopped = signals->stop_unreported = false;
	signals->continue_unreported = true;
	/* A stop that is cut short counts as one that finished, whose SIGCHLD absorbed the next. */
	notify_parent(process, had_stopped ? STATUS_CONTINUED : W_STOPCODE(stop_signal));
}

void signal_task_init(struct task *task, const struct task *parent, uint64_t clone_flags)
{
	signal_queue_init(&task->signals.queue);
	signal_stack_disable(task);
	if (!parent)
		return;
	task->signals.blocked = parent->signals.blocked;
	/* Two tasks that run at once in the same memory cannot share an alternate stack. */
	if ((clone_flags & (CLONE_VM | CLONE_VFORK)) != CLONE_VM)
		task->signals.stack = parent->signals.stack;
	if (task->process->signals.stop_signal)
		require_stop(task);
}

void signal_task_exit(struct task *task)
{
	if (task->signals.must_stop)
		acknowledge_stop(task);
	if (!task->process->exiting)
		signal_pass_on(task, ~task->signals.blocked);
	/* SIGKILL stays, to cut short any wait on the way out. */
	signal_queue_discard(&task->signals.queue, ~SIGNAL_BIT(SIGKILL));
}
