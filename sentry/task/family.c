/* What the end of a thread or a process means for its parent, its children and their groups. */
#include "sentry/signal/signal.h"
#include "sentry/task/life.h"
#include "sentry/task/run.h"
#include "sentry/trace/ptrace.h"
#include "sentry/tty/tty.h"

static bool has_stopped_member(const struct process_group *group)
{
	for_each_member(member, group)
		if (member->signals.stopped)
			return true;
	return false;
}

/*
 * The tie between `process` and `parent` has just been cut. If it was the last that let a shell
 * resume the group's stopped members, POSIX has them hung up and continued.
 */
static void wake_if_orphaned(const struct process *process, const struct process *parent)
{
	struct process_group *group = process->group;

	if (!parent || parent->group == group || process_session(parent) != group->session)
		return;
	if (!has_stopped_member(group) || !process_group_orphaned(group))
		return;
	signal_send_group(group->id, SIGHUP);
	signal_send_group(group->id, SIGCONT);
}

static void report_zombie(struct process *process)
{
	struct process *parent = process->parent;

	/* Tracers hear first: of the other threads, and then of the leader. */
	if (ptrace_holds(process)) {
		if (ptrace_exit_is_due(process->leader))
			ptrace_notice_exit(process->leader);
		return;
	}
	if (!parent || signal_notify_exit(process, process->exit_signal, process->exit_status))
		task_release(process->leader);
	if (parent)
		waitq_wake(&parent->child_changed);
}

void task_release_from_tracer(struct task *task)
{
	scoped_process struct process *process = process_get(task->process);

	ptrace_forget(task);
	if (!task->exited)
		return;
	if (process->leader != task)
		task_release(task);
	if (process->zombie)
		report_zombie(process);
}

static struct task *first_thread(struct process *process)
{
	return process ? list_first(&process->threads, struct task, link) : NULL;
}

/* Another of its threads, the nearest subreaper, or pid 1. NULL once that has gone too. */
static struct task *find_heir(struct process *process)
{
	if (process->thread_count)
		return first_thread(process);
	for (struct process *ancestor = process->parent; ancestor; ancestor = ancestor->parent)
		if (ancestor->subreaper)
			return first_thread(ancestor);
	return first_thread(process_find(INIT_PID));
}

static void send_parent_death_signals(struct process *child, const struct task *parent)
{
	for_each_thread(thread, child) {
		if (!thread->parent_death_signal ||
		    signal_check_permission(parent, thread, thread->parent_death_signal))
			continue;

		siginfo_t info = signal_info_from(parent, thread->parent_death_signal, SI_USER);

		signal_send_process_of(thread, &info);
	}
}

static void adopt(struct process *parent, struct process *child)
{
	struct process *old_parent = child->parent;

	list_remove(&child->sibling);
	if (parent)
		list_append(&parent->children, &child->sibling);
	child->parent = parent;
	child->exit_signal = SIGCHLD;
	for_each_thread(thread, child)
		task_publish_identity(thread);
	wake_if_orphaned(child, old_parent);
	if (child->zombie)
		report_zombie(child);
}

void task_hand_on_children(struct task *task)
{
	struct process *process = task->process;

	if (list_empty(&process->children))
		return;

	struct task *heir = find_heir(process);

	list_for_each_safe(struct process, child, &process->children, sibling) {
		if (child->parent_thread != task)
			continue;
		child->parent_thread = heir;
		send_parent_death_signals(child, task);
		if (!process->thread_count)
			adopt(heir ? heir->process : NULL, child);
	}
}

void process_end(struct process *process, struct task *last)
{
	if (!process->exiting)
		process->exit_status = last->exit_status;
	process->exiting = true;
	timers_exit(process);
	if (process_leads_session(process))
		tty_leader_exited(process);
	process->zombie = true;
	task_hand_on_children(last);
	wake_if_orphaned(process, process->parent);
	if (process->on_exit)
		process->on_exit(process->on_exit_argument, process->exit_status);
	report_zombie(process);
}
