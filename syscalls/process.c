/* Making, replacing, ending and waiting for tasks; their ids, groups and sessions. */
#include <sys/wait.h>

#include "sentry/fs/path.h"
#include "sentry/mm/mm.h"
#include "sentry/signal/signal.h"
#include "sentry/task/clone.h"
#include "sentry/task/exec.h"
#include "sentry/task/pidfd.h"
#include "sentry/task/reap.h"
#include "syscalls/table.h"

#define WAIT_WHICH_CHILDREN (__WNOTHREAD | __WCLONE | __WALL)
#define EXIT_CODE_MASK 0xff

static long sys_clone(struct task *task, uint32_t flags, guest_addr stack, guest_addr parent_tid,
		      guest_addr child_tid, guest_addr tls)
{
	struct clone_request request = {
		.flags = flags & ~CSIGNAL,
		.exit_signal = signal_is_valid(flags & CSIGNAL) ? flags & CSIGNAL : 0,
		.stack_pointer = stack,
		.tls = tls,
		.parent_tid = parent_tid,
		.child_tid = child_tid,
		.pidfd = parent_tid,
	};

	return task_clone(task, &request);
}
SYSCALL_PARTIAL(clone, "new namespaces", CLONE_FLAGS, PTR, PTR, PTR, PTR);

static bool clone_args_valid(const struct clone_args *args)
{
	const uint64_t known = UINT32_MAX | CLONE_CLEAR_SIGHAND | CLONE_INTO_CGROUP;
	const uint64_t reserved = CLONE_DETACHED | (CSIGNAL & ~CLONE_NEWTIME);
	uint64_t flags = args->flags;

	if ((flags & ~known) || (flags & reserved) || args->exit_signal > SIGNAL_MAX)
		return false;
	if ((flags & CLONE_SIGHAND) && (flags & CLONE_CLEAR_SIGHAND))
		return false;
	if ((flags & (CLONE_THREAD | CLONE_PARENT)) && args->exit_signal)
		return false;
	if (!args->set_tid != !args->set_tid_size || args->set_tid_size > 1)
		return false;
	return !args->stack == !args->stack_size && args->stack <= MM_USER_END &&
	       args->stack_size <= MM_USER_END - args->stack;
}

static long sys_clone3(struct task *task, guest_addr from, size_t size)
{
	struct clone_args args;

	if (size > PAGE_SIZE)
		return -E2BIG;
	if (size < CLONE_ARGS_SIZE_VER0)
		return -EINVAL;

	int error = copy_struct_from_guest(task, &args, sizeof(args), from, size);

	if (error)
		return error;
	if (!clone_args_valid(&args))
		return -EINVAL;
	if (args.set_tid)
		return -EPERM;
	if (args.flags & CLONE_INTO_CGROUP)
		return -EBADF;

	struct clone_request request = {
		.flags = args.flags,
		.exit_signal = args.exit_signal,
		.stack_pointer = args.stack + args.stack_size,
		.tls = args.tls,
		.parent_tid = args.parent_tid,
		.child_tid = args.child_tid,
		.pidfd = args.pidfd,
	};

	return task_clone(task, &request);
}
SYSCALL_PARTIAL(clone3, "new namespaces, chosen ids and cgroups", PTR, SIZE);

static long sys_fork(struct task *task)
{
	return sys_clone(task, SIGCHLD, 0, 0, 0, 0);
}
SYSCALL(fork);

static long sys_vfork(struct task *task)
{
	return sys_clone(task, CLONE_VFORK | CLONE_VM | SIGCHLD, 0, 0, 0, 0);
}
SYSCALL(vfork);

static long sys_unshare(struct task *task, uint64_t flags)
{
	return task_unshare(task, flags);
}
SYSCALL_PARTIAL(unshare, "new namespaces", CLONE_FLAGS);

static long sys_execveat(struct task *task, int dirfd, guest_addr name, guest_addr arguments,
			 guest_addr environment, int flags)
{
	PATH_BUFFER(path);
	int error = path_from_guest(task, path, name);

	if (error)
		return error;
	if (flags & ~(AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW))
		return -EINVAL;
	return task_exec(task,
			 &(struct exec_request){ dirfd, path, flags, arguments, environment });
}
SYSCALL(execveat, DIRFD, STRING, STRINGS, STRINGS, AT_FLAGS);

static long sys_execve(struct task *task, guest_addr name, guest_addr arguments,
		       guest_addr environment)
{
	return sys_execveat(task, AT_FDCWD, name, arguments, environment, 0);
}
SYSCALL(execve, STRING, STRINGS, STRINGS);

static long sys_exit(struct task *task, int code)
{
	task_exit(task, W_EXITCODE(code & EXIT_CODE_MASK, 0));
	return 0;
}
SYSCALL(exit, INT);

static long sys_exit_group(struct task *task, int code)
{
	process_exit(task, W_EXITCODE(code & EXIT_CODE_MASK, 0));
	return 0;
}
SYSCALL(exit_group, INT);

static int put_usage(struct task *task, guest_addr to, const struct child_report *report)
{
	struct rusage usage = usage_to_rusage(&report->usage);

	return to ? put_guest(task, to, &usage) : 0;
}

static long sys_wait4(struct task *task, pid_t pid, guest_addr status, int options,
		      guest_addr usage)
{
	struct child_query query = { P_PID, pid, options | WEXITED, usage != 0 };
	struct child_report report;

	if (options & ~(WNOHANG | WUNTRACED | WCONTINUED | WAIT_WHICH_CHILDREN))
		return -EINVAL;
	if (pid == INT_MIN)
		return -ESRCH;
	if (pid == -1) {
		query.kind = P_ALL;
	} else if (pid <= 0) {
		query.kind = P_PGID;
		query.id = pid ? -pid : task->process->group->id;
	}
	pid = task_wait_for_child(task, &query, &report);
	if (pid <= 0)
		return pid;
	if (status && put_guest(task, status, &report.status))
		return -EFAULT;
	return put_usage(task, usage, &report) ?: pid;
}
SYSCALL(wait4, INT, PTR, HEX, PTR);

static pid_t wait_for_pidfd(struct task *task, struct child_query *query,
			    struct child_report *report)
{
	int flags = 0;
	struct task *child = pidfd_find(task, query->id, &flags);

	if (is_err(child))
		return ptr_err(child) == -ESRCH ? -ECHILD : ptr_err(child);

	bool would_wait = !(query->options & WNOHANG);

	query->kind = P_PID;
	query->id = child->tid;
	if (flags & O_NONBLOCK)
		query->options |= WNOHANG;
	return task_wait_for_child(task, query, report) ?: would_wait ? -EAGAIN : 0;
}

static pid_t wait_by_id(struct task *task, struct child_query *query, struct child_report *report)
{
	const int events = WEXITED | WSTOPPED | WCONTINUED;

	if ((query->options & ~(events | WNOHANG | WNOWAIT | WAIT_WHICH_CHILDREN)) ||
	    !(query->options & events))
		return -EINVAL;
	if (query->kind > P_PIDFD || (query->kind != P_ALL && query->id < 0) ||
	    (query->kind == P_PID && !query->id))
		return -EINVAL;
	if (query->kind == P_PIDFD)
		return wait_for_pidfd(task, query, report);
	if (query->kind == P_PGID && !query->id)
		query->id = task->process->group->id;
	return task_wait_for_child(task, query, report);
}

static long sys_waitid(struct task *task, idtype_t kind, pid_t id, guest_addr to, int options,
		       guest_addr usage)
{
	struct child_query query = { kind, id, options, usage != 0 };
	struct child_report report;
	siginfo_t info = { 0 };
	pid_t pid = wait_by_id(task, &query, &report);

	if (pid > 0) {
		info.si_signo = SIGCHLD;
		info.si_pid = pid;
		info.si_uid = report.uid;
		signal_describe_status(&info, report.status);
		if (report.trapped)
			info.si_code = CLD_TRAPPED;
		if (put_usage(task, usage, &report))
			return -EFAULT;
	}
	if (to && copy_to_guest(task, to, &info, offsetof(siginfo_t, si_status) + sizeof(int)))
		return -EFAULT;
	return min(pid, 0);
}
SYSCALL(waitid, INT, INT, PTR, HEX, PTR);

static long sys_getpid(struct task *task)
{
	return task->process->pid;
}
SYSCALL(getpid);

static long sys_gettid(struct task *task)
{
	return task->tid;
}
SYSCALL(gettid);

static long sys_getppid(struct task *task)
{
	return task_parent_pid(task);
}
SYSCALL(getppid);

static long sys_getpgid(struct task *task, pid_t pid)
{
	struct task *target = task_find_or_self(task, pid);

	return target ? target->process->group->id : -ESRCH;
}
SYSCALL(getpgid, INT);

static long sys_getpgrp(struct task *task)
{
	return sys_getpgid(task, 0);
}
SYSCALL(getpgrp);

static long sys_setpgid(struct task *task, pid_t pid, pid_t group)
{
	return process_set_group(task, pid, group);
}
SYSCALL(setpgid, INT, INT);

static long sys_getsid(struct task *task, pid_t pid)
{
	struct task *target = task_find_or_self(task, pid);

	return target ? process_session(target->process)->id : -ESRCH;
}
SYSCALL(getsid, INT);

static long sys_setsid(struct task *task)
{
	return process_start_session(task->process) ?: task->process->pid;
}
SYSCALL(setsid);
