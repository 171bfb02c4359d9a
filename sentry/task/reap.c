#include "sentry/task/reap.h"

#include "sentry/signal/signal.h"
#include "sentry/task/life.h"

static bool query_matches(const struct task *task, const struct child_query *query,
			  const struct process *child)
{
	bool is_clone = child->exit_signal != SIGCHLD;

	if (query->kind == P_PID && child->pid != query->id)
		return false;
	if (query->kind == P_PGID && child->group->id != query->id)
		return false;
	if ((query->options & __WNOTHREAD) && child->parent_thread != task)
		return false;
	return (query->options & __WALL) || is_clone == !!(query->options & __WCLONE);
}

static struct usage usage_with_children(struct process *process)
{
	struct usage usage = process_usage(process);

	usage_add(&usage, &process->children_usage);
	return usage;
}

/* True if the child had something to report. It may be gone afterwards. */
static bool collect(struct process *child, const struct child_query *query,
		    struct child_report *report)
{
	if (child->zombie && !(query->options & WEXITED))
		return false;
	report->status =
		child->zombie ? child->exit_status : signal_take_job_status(child, query->options);
	if (!child->zombie && !report->status)
		return false;
	report->pid = child->pid;
	report->uid = child->leader->cred->uid;
	if (child->zombie || query->wants_usage)
		report->usage = usage_with_children(child);
	if (child->zombie && !(query->options & WNOWAIT)) {
		usage_add(&child->parent->children_usage, &report->usage);
		task_release(child->leader);
	}
	return true;
}

/* Returns a pid, 0 if a matching child may yet report, or -ECHILD. */
static pid_t scan_children(struct task *task, const struct child_query *query,
			   struct child_report *report)
{
	pid_t result = -ECHILD;

	for_each_child(child, task->process)
	{
		if (!query_matches(task, query, child))
			continue;
		if (collect(child, query, report))
			return report->pid;
		if (!child->zombie)
			result = 0;
	}
	return result;
}

pid_t task_wait_for_child(struct task *task, const struct child_query *query,
			  struct child_report *report)
{
	for (;;) {
		pid_t result = scan_children(task, query, report);

		if (result || (query->options & WNOHANG))
			return result;

		int error = waitq_wait(task, &task->process->child_changed, NO_DEADLINE);

		if (error)
			return error;
	}
}
