#include "sentry/task/reap.h"

#include "sentry/signal/signal.h"
#include "sentry/task/life.h"
#include "sentry/trace/ptrace.h"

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
	const struct task *tracer = ptrace_tracer(child->leader);
	/* A parent that is also the tracer hears of each stop once, as the tracer. */
	int options = query->options & ~(tracer && tracer->process == child->parent ? WSTOPPED : 0);

	if (child->zombie && (!(options & WEXITED) || ptrace_holds(child)))
		return false;
	report->status =
		child->zombie ? child->exit_status : signal_take_job_status(child, options);
	if (!child->zombie && !report->status)
		return false;
	report->pid = child->pid;
	report->uid = child->leader->cred->uid;
	if (child->zombie || query->wants_usage)
		report->usage = usage_with_children(child);
	if (child->zombie && !(query->options & WNOWAIT)) {
		usage_inherit(child, &report->usage);
		task_release(child->leader);
	}
	return true;
}

/* Returns a pid, 0 if a matching child may yet report, or -ECHILD. */
static pid_t scan_children(struct task *task, const struct child_query *query,
			   struct child_report *report)
{
	pid_t result = -ECHILD;

	for_each_child(child, task->process) {
		if (!query_matches(task, query, child))
			continue;
		if (collect(child, query, report))
			return report->pid;
		if (!child->zombie || ptrace_holds(child))
			result = 0;
	}
	return result;
}

static bool query_matches_tracee(const struct task *task, const struct child_query *query,
				 const struct task *tracee)
{
	if (query->kind == P_PID && tracee->tid != query->id)
		return false;
	if (query->kind == P_PGID && tracee->process->group->id != query->id)
		return false;
	return !(query->options & __WNOTHREAD) || ptrace_tracer(tracee) == task;
}

/* As collect(). */
static bool collect_tracee(struct task *task, struct task *tracee, const struct child_query *query,
			   struct child_report *report)
{
	struct process *process = tracee->process;
	bool ended = (query->options & WEXITED) && ptrace_exit_is_due(tracee);
	bool keep = query->options & WNOWAIT;

	if (ended && !keep && tracee == process->leader && process->parent == task->process) {
		ptrace_forget(tracee);
		return collect(process, query, report);
	}

	int status = ended ? ptrace_exit_status(tracee) : ptrace_take_stop(tracee, keep);

	if (!ended && !status)
		return false;
	*report =
		(struct child_report){ tracee->tid, tracee->cred->uid, status, .trapped = !ended };
	if (query->wants_usage)
		report->usage = usage_with_children(process);
	if (ended && !keep)
		task_release_from_tracer(tracee);
	return true;
}

/* As scan_children(), whose result is `otherwise`. */
static pid_t scan_tracees(struct task *task, const struct child_query *query,
			  struct child_report *report, pid_t otherwise)
{
	for (struct task *tracee = NULL; (tracee = ptrace_next_tracee(task->process, tracee));) {
		if (!query_matches_tracee(task, query, tracee))
			continue;
		if (collect_tracee(task, tracee, query, report))
			return report->pid;
		otherwise = 0;
	}
	return otherwise;
}

static struct process *find_unreported(struct task *task, const struct child_query *query)
{
	for_each_child(child, task->process)
		if (child->zombie && child->reports_due && query_matches(task, query, child))
			return child;
	return NULL;
}

pid_t task_wait_for_child(struct task *task, const struct child_query *query,
			  struct child_report *report)
{
	*report = (struct child_report){ 0 };
	for (;;) {
		for (struct process *child;
		     query->wants_usage && (child = find_unreported(task, query));)
			if (usage_await_report(task, child))
				return -EINTR;

		pid_t result = scan_children(task, query, report);

		if (result <= 0)
			result = scan_tracees(task, query, report, result);
		if (result || (query->options & WNOHANG))
			return result;

		int error = waitq_wait(task, &task->process->child_changed, NO_DEADLINE);

		if (error)
			return error;
	}
}
