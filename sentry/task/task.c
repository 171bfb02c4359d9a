#include "sentry/task/task.h"

#include <string.h>

#include "base/alloc.h"
#include "sentry/kernel.h"
#include "sentry/mm/mm.h"
#include "sentry/signal/signal.h"
#include "sentry/task/life.h"
#include "sentry/task/pid.h"
#include "sentry/task/run.h"
#include "sentry/trace/seccomp.h"

DEFINE_LIST(all_processes);

static bool task_published(const struct task *task)
{
	return task->exited || !list_empty(&task->link);
}

struct task *task_find(pid_t tid)
{
	struct pid *pid = pid_find(tid);

	return pid && pid->task && task_published(pid->task) ? pid->task : NULL;
}

struct process *process_find(pid_t pid)
{
	struct task *task = task_find(pid);

	return task && task->process->pid == pid ? task->process : NULL;
}

void process_put(struct process *process)
{
	if (!process || !ref_put(&process->ref))
		return;
	signal_process_release(process);
	free(process);
}

void task_put(struct task *task)
{
	if (!task || !ref_put(&task->ref))
		return;
	process_put(task->process);
	guest_filter_put(task->seccomp);
	cred_put(task->cred);
	free(task);
}

struct task *task_create(struct cred *cred)
{
	if (kernel.ending)
		return err_ptr(-ENOMEM);
	if (kernel.task_count >= min_t(uint64_t, kernel.pids_limit ?: TASKS_MAX, TASKS_MAX))
		return err_ptr(-EAGAIN);

	scoped_free struct task *task = new_object(struct task);

	if (!task)
		return err_ptr(-ENOMEM);

	struct pid *pid = pid_allocate();

	if (is_err(pid))
		return err_ptr(ptr_err(pid));
	pid->task = task;
	ref_init(&task->ref);
	list_init(&task->link);
	task->tid = pid->number;
	task->cred = cred_get(cred);
	task->start_time = clock_read(CLOCK_BOOTTIME);
	kernel.task_count++;
	return take(task);
}

int process_create(struct task *leader)
{
	struct process *process = new_object(struct process);

	if (!process)
		return -ENOMEM;
	ref_init(&process->ref);
	list_init(&process->link);
	list_init(&process->threads);
	list_init(&process->children);
	list_init(&process->sibling);
	list_init(&process->group_link);
	waitq_init(&process->child_changed);
	waitq_init(&process->thread_exited);
	process->pid = leader->tid;
	process->leader = leader;
	leader->process = process;
	return 0;
}

void task_publish(struct task *task, struct task *parent)
{
	struct process *process = task->process;

	list_append(&process->threads, &task_get(task)->link);
	process->thread_count++;
	kernel.tasks_created++;
	if (process->leader != task)
		return;
	list_append(&all_processes, &process->link);
	if (!parent)
		return;
	process->parent_thread = parent;
	process->parent = parent->process;
	list_append(&parent->process->children, &process->sibling);
}

static void process_release(struct process *process)
{
	list_remove(&process->link);
	list_remove(&process->sibling);
	process_join_group(process, NULL);
	process->parent = NULL;
	process->parent_thread = NULL;
	process->leader = NULL;
	waitq_wake(&process->thread_exited);
}

void task_release(struct task *task)
{
	struct pid *pid = pid_find(task->tid);
	bool published = task_published(task);

	if (task->process && task->process->leader == task)
		process_release(task->process);
	pid->task = NULL;
	pid_free_if_unused(pid);
	kernel.task_count--;
	if (published)
		task_put(task);
}

bool tasks_exceed_limit(uid_t user, rlim_t limit)
{
	rlim_t count = 0;

	if (user == ROOT_UID || kernel.task_count <= limit)
		return false;
	for_each_process(process)
		if (process->leader->cred->uid == user)
			count += process->thread_count + process->leader->exited;
	return count > limit;
}

void task_set_name(struct task *task, const char *name, size_t length)
{
	memset(task->name, 0, sizeof(task->name));
	memcpy(task->name, name, strnlen(name, min(length, sizeof(task->name) - 1)));
}

static bool gains_or_changes_identity(const struct cred *old, const struct cred *new)
{
	return old->euid != new->euid || old->egid != new->egid || old->fsuid != new->fsuid ||
	       old->fsgid != new->fsgid || (new->permitted & ~old->permitted);
}

void task_set_cred(struct task *task, struct cred *cred)
{
	scoped_cred struct cred *old = task->cred;

	task->cred = cred;
	if (gains_or_changes_identity(old, cred)) {
		if (task->mm)
			task->mm->dumpable = DUMPABLE_NO;
		task->parent_death_signal = 0;
	}
	/* Too many programs ignore a failed setuid(), so Linux fails their next execve() instead.
	 */
	if (cred->uid != old->uid)
		task->over_process_limit =
			tasks_exceed_limit(cred->uid, task_rlimit(task, RLIMIT_NPROC));
	task_publish_identity(task);
}

bool task_may_inspect(const struct task *task, const struct task *target, enum inspect_ids ids)
{
	const struct cred *mine = task->cred, *theirs = target->cred;
	bool by_fs = ids == INSPECT_BY_FS_IDS;

	if (task->process == target->process || cred_capable(mine, CAP_SYS_PTRACE))
		return true;
	if (!cred_is_wholly(theirs, by_fs ? mine->fsuid : mine->uid,
			    by_fs ? mine->fsgid : mine->gid))
		return false;
	if (target->mm ? target->mm->dumpable != DUMPABLE_YES
		       : target->files && target->was_undumpable)
		return false;
	return !(theirs->permitted & ~(by_fs ? mine->effective : mine->permitted));
}
