/*
 * Cloning blocks once, while the host makes the stub. Everything that the child inherits is taken
 * after that, in one step with publishing it, so that it cannot be out of date.
 */
#include "sentry/task/clone.h"

#include <string.h>

#include "sentry/fs/context.h"
#include "sentry/fs/fd_table.h"
#include "sentry/ipc/sysv.h"
#include "sentry/mm/mm.h"
#include "sentry/signal/signal.h"
#include "sentry/task/life.h"
#include "sentry/task/pidfd.h"
#include "sentry/task/run.h"
#include "sentry/task/scheduling.h"
#include "sentry/trace/ptrace.h"
#include "sentry/trace/seccomp.h"

static int check_request(const struct task *task, const struct clone_request *request)
{
	uint64_t flags = request->flags;

	if ((flags & CLONE_FS) && (flags & (CLONE_NEWNS | CLONE_NEWUSER)))
		return -EINVAL;
	if ((flags & CLONE_THREAD) && !(flags & CLONE_SIGHAND))
		return -EINVAL;
	if ((flags & CLONE_SIGHAND) && !(flags & CLONE_VM))
		return -EINVAL;
	if ((flags & CLONE_PARENT) && !(flags & CLONE_THREAD) && !task->process->parent)
		return -EINVAL;
	if ((flags & CLONE_PIDFD) && (flags & CLONE_DETACHED))
		return -EINVAL;
	if ((flags & CLONE_PIDFD) && (flags & CLONE_PARENT_SETTID) &&
	    request->pidfd == request->parent_tid)
		return -EINVAL;
	if (flags & CLONE_NAMESPACES)
		return -EPERM;
	if ((flags & CLONE_SETTLS) && request->tls >= MM_USER_END)
		return -EPERM;
	return 0;
}

static bool at_process_limit(const struct task *task)
{
	rlim_t limit = task_rlimit(task, RLIMIT_NPROC);

	return !task_capable(task, CAP_SYS_RESOURCE) && !task_capable(task, CAP_SYS_ADMIN) &&
	       tasks_exceed_limit(task->cred->uid, limit ? limit - 1 : 0);
}

/* May block. */
static int clone_memory(struct task *child, struct task *parent, bool share)
{
	struct mm *mm = parent->mm;
	int error = mutex_lock(parent, &mm->lock);

	if (error)
		return error;

	struct platform_thread *thread = platform_thread_clone(parent->thread, share, child);

	if (is_err(thread)) {
		error = ptr_err(thread);
	} else {
		child->thread = thread;
		child->mm = share ? mm_get(mm) : mm_fork(mm, platform_thread_space(thread));
		error = child->mm ? 0 : -ENOMEM;
	}
	mutex_unlock(&mm->lock);
	return error;
}

static int clone_process(struct task *child, struct process *parent,
			 const struct clone_request *request)
{
	int error = process_create(child);

	if (error)
		return error;

	struct process *process = child->process;

	process->exit_signal =
		request->flags & CLONE_PARENT ? parent->exit_signal : request->exit_signal;
	memcpy(process->rlimits, parent->rlimits, sizeof(process->rlimits));
	process->parent_exec_count =
		request->flags & CLONE_PARENT ? parent->parent_exec_count : parent->exec_count;
	process->origin = parent->origin;
	process->detached_tty = parent->detached_tty;
	process->huge_pages_disabled = parent->huge_pages_disabled;
	process->oom_score_adjustment = parent->oom_score_adjustment;
	process->oom_score_floor = parent->oom_score_floor;
	process->coredump_filter = parent->coredump_filter;
	process->membarrier_registrations = parent->membarrier_registrations;
	process_join_group(process, parent->group);
	return signal_process_init(process, parent, request->flags);
}

static int clone_resources(struct task *child, struct task *parent,
			   const struct clone_request *request)
{
	uint64_t flags = request->flags;

	child->files =
		flags & CLONE_FILES ? fd_table_get(parent->files) : fd_table_copy(parent->files);
	child->fs = flags & CLONE_FS ? fs_context_get(parent->fs) : fs_context_copy(parent->fs);
	if (!child->files || !child->fs)
		return -ENOMEM;
	if ((flags & CLONE_SYSVSEM) && semaphore_share_undo(child, parent))
		return -ENOMEM;
	if (!(flags & CLONE_THREAD))
		return clone_process(child, parent->process, request);
	child->process = process_get(parent->process);
	return 0;
}

static void clone_thread_state(struct task *child, struct task *parent,
			       const struct clone_request *request)
{
	memcpy(child->name, parent->name, sizeof(child->name));
	child->mm->dumpable = parent->mm->dumpable;
	child->no_new_privileges = parent->no_new_privileges;
	child->personality = parent->personality;
	child->memory_failure_policy = parent->memory_failure_policy;
	child->scheduling = scheduling_inherit(&parent->scheduling);

	child->regs = parent->regs;
	child->regs.rax = 0;
	child->regs.orig_rax = -1;
	if (request->stack_pointer)
		child->regs.rsp = request->stack_pointer;
	if (request->flags & CLONE_SETTLS)
		child->regs.fs_base = request->tls;
	if (request->flags & CLONE_CHILD_SETTID)
		child->set_child_tid = request->child_tid;
	if (request->flags & CLONE_CHILD_CLEARTID)
		child->futex.clear_child_tid = request->child_tid;
	if (request->flags & CLONE_VFORK)
		child->vfork_parent = parent;
}

/* Returns the descriptor. */
static int give_pidfd(struct task *task, struct task *child, const struct clone_request *request)
{
	int fd = fd_install(
		task, pidfd_new(child, request->flags & CLONE_THREAD ? PIDFD_THREAD : 0), true);

	if (fd >= 0 && put_guest(task, request->pidfd, &fd)) {
		fd_close(task->files, fd);
		return -EFAULT;
	}
	return fd;
}

/* The child's server cannot look at it until the kernel lock is next dropped. */
static int start_child(struct task *child, struct task *parent, const struct clone_request *request)
{
	uint64_t flags = request->flags;
	int pidfd = -1;

	if (flags & CLONE_PIDFD) {
		pidfd = give_pidfd(parent, child, request);
		if (pidfd < 0)
			return pidfd;
	}

	int error = task_start(child);

	if (error) {
		fd_close(parent->files, pidfd);
		return error;
	}
	signal_task_init(child, parent, flags);
	guest_filter_inherit(child, parent);
	task_publish(child, flags & CLONE_PARENT ? parent->process->parent_thread : parent);
	if (!(flags & CLONE_THREAD)) {
		timers_cpu_limit_changed(child->process);
		signal_repeat_broadcasts(parent, child->process);
	}
	if (flags & CLONE_PARENT_SETTID)
		copy_to_guest_now(parent, request->parent_tid, &child->tid, sizeof(child->tid));
	return 0;
}

static int build_child(struct task *child, struct task *parent, const struct clone_request *request)
{
	int error = clone_memory(child, parent, request->flags & CLONE_VM);

	if (error)
		return error;
	/* Whoever is ending this process, or all of them, has not seen the child. */
	if (signal_fatal_pending(parent))
		return -EINTR;
	error = clone_resources(child, parent, request);
	if (error)
		return error;
	clone_thread_state(child, parent, request);
	return start_child(child, parent, request);
}

static void abandon_child(struct task *child)
{
	fd_table_put(take(child->files));
	fs_context_put(take(child->fs));
	semaphore_release_undo(child);
	mm_put(take(child->mm));
	if (child->thread)
		platform_thread_destroy(take(child->thread), NULL);
	task_release(child);
}

static void wait_for_vfork(struct task *task, struct task *child)
{
	while (child->vfork_parent)
		if (task_sleep_killable(task, NO_DEADLINE))
			child->vfork_parent = NULL;
}

pid_t task_clone(struct task *task, const struct clone_request *request)
{
	int error = check_request(task, request);

	if (error)
		return error;
	if (at_process_limit(task))
		return -EAGAIN;
	task->over_process_limit = false;
	/* A signal that came before the fork is handled before it. */
	if (signal_pending(task))
		return -ERESTARTNOINTR;
	task->signals.broadcasts = 0;

	scoped_task struct task *child = task_create(task->cred);

	if (is_err(child))
		return ptr_err(child);
	error = build_child(child, task, request);
	if (error) {
		abandon_child(child);
		return error;
	}

	pid_t tid = child->tid;

	ptrace_report_event(
		task, ptrace_follow_clone(task, child, request->flags, request->exit_signal), tid);
	wait_for_vfork(task, child);
	if (request->flags & CLONE_VFORK)
		ptrace_report_event(task, PTRACE_EVENT_VFORK_DONE, tid);
	return tid;
}

void task_begin(struct task *task)
{
	if (task->launch)
		task_run_launch(task);
	if (task->set_child_tid)
		copy_to_guest_now(task, task->set_child_tid, &task->tid, sizeof(task->tid));
}

int task_unshare(struct task *task, uint64_t flags)
{
	const uint64_t whole_process = CLONE_THREAD | CLONE_SIGHAND | CLONE_VM;
	int error = 0;

	if (flags & ~(whole_process | CLONE_FS | CLONE_FILES | CLONE_SYSVSEM | CLONE_NAMESPACES))
		return -EINVAL;
	/* Linux cannot unshare these three, and accepts them only if they are not shared. */
	if ((flags & whole_process) && task->process->thread_count > 1)
		return -EINVAL;
	if ((flags & (CLONE_SIGHAND | CLONE_VM)) && task->process->signals.actions->ref.count > 1)
		return -EINVAL;
	if ((flags & CLONE_VM) && task->mm->ref.count > 1)
		return -EINVAL;
	if (flags & CLONE_NAMESPACES)
		return -EPERM;
	if (flags & CLONE_FS)
		error = fs_context_unshare(task);
	if (!error && (flags & CLONE_FILES))
		error = fd_table_unshare(task);
	if (!error && (flags & CLONE_SYSVSEM))
		semaphore_release_undo(task);
	return error;
}
