/* Sending signals. */
#include "sentry/signal/info.h"
#include "syscalls/table.h"

static int kill_process(struct task *task, pid_t pid, const siginfo_t *info)
{
	struct task *target = task_find(pid);

	return target ? signal_send_checked(task, target, true, info) : -ESRCH;
}

static int kill_one_of_many(struct task *task, struct process *target, const siginfo_t *info)
{
	int error = signal_send_checked(task, target->leader, true, info);

	if (!error)
		signal_note_broadcast(target, info->si_signo);
	return error;
}

/* Succeeds if any member could be signalled. */
static int kill_group(struct task *task, struct process_group *group, const siginfo_t *info)
{
	int result = -ESRCH;

	if (!group)
		return result;
	for_each_member(member, group) {
		int error = kill_one_of_many(task, member, info);

		if (result)
			result = error;
	}
	return result;
}

/* Linux does not count a lack of permission as a failure here. */
static int kill_everyone(struct task *task, const siginfo_t *info)
{
	bool found = false;
	int result = 0;

	for_each_process(process) {
		if (process->pid == INIT_PID || process == task->process)
			continue;

		int error = kill_one_of_many(task, process, info);

		found = true;
		if (error != -EPERM)
			result = error;
	}
	return found ? result : -ESRCH;
}

static long sys_kill(struct task *task, pid_t pid, int signo)
{
	siginfo_t info = signal_info_from(task, signo, SI_USER);

	if (pid > 0)
		return kill_process(task, pid, &info);
	if (pid == -1)
		return kill_everyone(task, &info);
	return kill_group(task, pid ? process_group_find(-pid) : task->process->group, &info);
}
SYSCALL(kill, INT, SIGNAL);

/* A `pid` of 0 matches any process. */
static int kill_thread(struct task *task, pid_t pid, pid_t tid, const siginfo_t *info)
{
	struct task *target = task_find(tid);

	if (!target || (pid && target->process->pid != pid))
		return -ESRCH;
	return signal_send_checked(task, target, false, info);
}

static long sys_tkill(struct task *task, pid_t tid, int signo)
{
	siginfo_t info = signal_info_from(task, signo, SI_TKILL);

	return tid <= 0 ? -EINVAL : kill_thread(task, 0, tid, &info);
}
SYSCALL(tkill, INT, SIGNAL);

static long sys_tgkill(struct task *task, pid_t pid, pid_t tid, int signo)
{
	siginfo_t info = signal_info_from(task, signo, SI_TKILL);

	return pid <= 0 || tid <= 0 ? -EINVAL : kill_thread(task, pid, tid, &info);
}
SYSCALL(tgkill, INT, INT, SIGNAL);

static long sys_rt_sigqueueinfo(struct task *task, pid_t pid, int signo, guest_addr details)
{
	siginfo_t info;
	int error = signal_info_import(task, &info, signo, details);

	if (error)
		return error;
	if (signal_info_is_privileged(&info) && pid != task->tid)
		return -EPERM;
	return kill_process(task, pid, &info);
}
SYSCALL(rt_sigqueueinfo, INT, SIGNAL, PTR);

static long sys_rt_tgsigqueueinfo(struct task *task, pid_t pid, pid_t tid, int signo,
				  guest_addr details)
{
	siginfo_t info;
	int error = signal_info_import(task, &info, signo, details);

	if (error)
		return error;
	if (pid <= 0 || tid <= 0)
		return -EINVAL;
	if (signal_info_is_privileged(&info) && tid != task->tid)
		return -EPERM;
	return kill_thread(task, pid, tid, &info);
}
SYSCALL(rt_tgsigqueueinfo, INT, INT, SIGNAL, PTR);
