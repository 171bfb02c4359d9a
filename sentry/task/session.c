#include "sentry/task/session.h"

#include "base/alloc.h"
#include "sentry/task/pid.h"
#include "sentry/task/task.h"

void session_put(struct session *session)
{
	if (!session || !ref_put(&session->ref))
		return;

	struct pid *pid = pid_find(session->id);

	pid->session = NULL;
	pid_free_if_unused(pid);
	free(session);
}

void process_group_put(struct process_group *group)
{
	if (!group || !ref_put(&group->ref))
		return;

	struct pid *pid = pid_find(group->id);

	pid->group = NULL;
	pid_free_if_unused(pid);
	session_put(group->session);
	free(group);
}

struct process_group *process_group_find(pid_t id)
{
	struct pid *pid = pid_find(id);

	return pid && pid->group && !list_empty(&pid->group->members) ? pid->group : NULL;
}

bool process_group_orphaned(const struct process_group *group)
{
	for_each_member(member, group)
		if (!member->zombie && member->parent && member->parent->group != group &&
		    process_session(member->parent) == group->session)
			return false;
	return true;
}

void process_join_group(struct process *process, struct process_group *group)
{
	struct process_group *old = process->group;

	list_remove(&process->group_link);
	process->group = group;
	if (group)
		list_append(&process_group_get(group)->members, &process->group_link);
	process_group_put(old);
}

/* An empty group of that id may linger, as a terminal's foreground; it then comes back to life. */
static int lead_group(struct process *process, struct session *session)
{
	struct pid *pid = pid_find(process->pid);

	if (!pid->group) {
		pid->group = new_object(struct process_group);
		if (!pid->group)
			return -ENOMEM;
		ref_init(&pid->group->ref);
		list_init(&pid->group->members);
		pid->group->id = process->pid;
	} else {
		process_group_get(pid->group);
	}

	struct process_group *group = pid->group;
	struct session *old = group->session;

	group->session = session_get(session);
	session_put(old);
	process_join_group(process, group);
	process_group_put(group);
	return 0;
}

int process_start_session(struct process *process)
{
	struct pid *pid = pid_find(process->pid);

	if (pid->session || process_group_find(process->pid))
		return -EPERM;

	struct session *session = new_object(struct session);

	if (!session)
		return -ENOMEM;
	ref_init(&session->ref);
	session->id = process->pid;
	pid->session = session;

	int error = lead_group(process, session);

	session_put(session);
	if (!error)
		process->detached_tty = false;
	return error;
}

static int check_may_move(const struct process *caller, const struct process *target)
{
	if (target->parent == caller) {
		if (process_session(target) != process_session(caller))
			return -EPERM;
		if (target->exec_count)
			return -EACCES;
	} else if (target != caller) {
		return -ESRCH;
	}
	return process_leads_session(target) ? -EPERM : 0;
}

int process_set_group(struct task *task, pid_t pid, pid_t group_id)
{
	struct session *session = process_session(task->process);

	pid = pid ?: task->process->pid;
	group_id = group_id ?: pid;
	if (group_id < 0)
		return -EINVAL;

	struct process *target = process_find(pid);

	if (!target)
		return task_find(pid) ? -EINVAL : -ESRCH;

	int error = check_may_move(task->process, target);

	if (error)
		return error;
	if (group_id == pid)
		return lead_group(target, session);

	struct process_group *group = process_group_find(group_id);

	if (!group || group->session != session)
		return -EPERM;
	process_join_group(target, group);
	return 0;
}
