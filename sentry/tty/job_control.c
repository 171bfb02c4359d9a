/* Which session a terminal controls, and which of its process groups is in the foreground. */
#include "base/alloc.h"
#include "sentry/signal/signal.h"
#include "sentry/tty/terminal.h"

/* A hang-up goes to the session's leader at once, and to its foreground group when that exits. */
struct owed_hang_up {
	struct list link;
	const struct process *leader;
	struct process_group *group;
};

static DEFINE_LIST(owed_hang_ups);

static void set_foreground(struct tty *tty, struct process_group *group)
{
	struct process_group *old = tty->foreground;

	tty->foreground = group ? process_group_get(group) : NULL;
	process_group_put(old);
}

pid_t tty_foreground_group(const struct tty *tty)
{
	return tty->foreground ? tty->foreground->id : 0;
}

void job_control_signal(struct tty *tty, int signal)
{
	if (tty->foreground)
		signal_send_group(tty->foreground->id, signal);
}

/* Gives the reference to the group that is owed a hang-up, or NULL. */
static struct process_group *take_owed_hang_up(const struct process *leader)
{
	list_for_each(struct owed_hang_up, owed, &owed_hang_ups, link) {
		if (owed->leader != leader)
			continue;

		struct process_group *group = owed->group;

		list_remove(&owed->link);
		free(owed);
		return group;
	}
	return NULL;
}

void tty_attach(struct tty *tty, struct process *leader)
{
	process_group_put(take_owed_hang_up(leader));
	tty->session = session_get(process_session(leader));
	tty->session->tty = tty_get(tty);
	/* Of the session's processes, only the leader and its future children get the terminal. */
	for_each_process(process)
		if (process_session(process) == tty->session)
			process->detached_tty = true;
	leader->detached_tty = false;
	set_foreground(tty, leader->group);
}

/* Drops the session's reference to the terminal. */
static void detach(struct tty *tty)
{
	set_foreground(tty, NULL);
	tty->session->tty = NULL;
	session_put(take(tty->session));
	tty_put(tty);
}

static bool may_take_terminal(const struct process *process)
{
	return process_leads_session(process) && !process_session(process)->tty;
}

void job_control_offer(struct task *task, struct tty *tty)
{
	if (!tty->session && may_take_terminal(task->process))
		tty_attach(tty, task->process);
}

void job_control_hang_up(struct tty *tty)
{
	if (!tty->session)
		return;

	/* It is alive, or the terminal would have no session. */
	struct process *leader = process_find(tty->session->id);
	struct owed_hang_up *owed = new_object(struct owed_hang_up);

	if (owed) {
		owed->leader = leader;
		owed->group = process_group_get(tty->foreground);
		list_append(&owed_hang_ups, &owed->link);
	} else {
		/* Better early than never. */
		job_control_signal(tty, SIGHUP);
		job_control_signal(tty, SIGCONT);
	}
	detach(tty);
	signal_send_kernel(leader, SIGHUP);
	signal_send_kernel(leader, SIGCONT);
}

void tty_leader_exited(struct process *leader)
{
	struct tty *tty = process_session(leader)->tty;
	struct process_group *owed = take_owed_hang_up(leader);

	if (tty) {
		job_control_signal(tty, SIGHUP);
		detach(tty);
	}
	if (owed) {
		signal_send_group(owed->id, SIGHUP);
		signal_send_group(owed->id, SIGCONT);
		process_group_put(owed);
	}
}

int job_control_check(struct task *task, struct tty *tty, int signal)
{
	const struct process_group *group = task->process->group;

	if (process_tty(task->process) != tty || group == tty->foreground)
		return 0;
	if (signal_blocked_or_ignored(task, signal))
		return signal == SIGTTIN ? -EIO : 0;
	/* Nobody would be left to continue it. */
	if (process_group_orphaned(group))
		return -EIO;
	signal_send_group(group->id, signal);
	/* Another thread may have been chosen for the signal, and this one must restart too. */
	task->signals.attention = true;
	return -ERESTARTSYS;
}

static int take_terminal(struct task *task, struct tty *tty, const struct file *file, bool steal)
{
	struct process *process = task->process;
	bool privileged = task_capable(task, CAP_SYS_ADMIN);

	if (process_leads_session(process) && tty->session == process_session(process))
		return 0;
	if (!may_take_terminal(process) || (!file->readable && !privileged))
		return -EPERM;
	if (tty->session && !(steal && privileged))
		return -EPERM;
	if (tty->session)
		detach(tty);
	tty_attach(tty, process);
	return 0;
}

static int give_up_terminal(struct process *process, struct tty *tty)
{
	if (process_tty(process) != tty)
		return -ENOTTY;
	process->detached_tty = true;
	if (process_leads_session(process)) {
		job_control_signal(tty, SIGHUP);
		job_control_signal(tty, SIGCONT);
		detach(tty);
	}
	return 0;
}

static int choose_foreground(struct task *task, struct tty *tty, guest_addr from)
{
	int error = job_control_check(task, tty, SIGTTOU);
	pid_t id;

	if (error)
		return error == -EIO ? -ENOTTY : error;
	if (get_guest(task, &id, from))
		return -EFAULT;
	if (id < 0)
		return -EINVAL;
	if (process_tty(task->process) != tty)
		return -ENOTTY;

	struct process_group *group = process_group_find(id);
	const struct process *process = process_find(id);

	/* Linux also accepts a process that is yet to make its group. */
	if (!group && process)
		group = process->group;
	if (!group)
		return -ESRCH;
	if (group->session != tty->session)
		return -EPERM;
	set_foreground(tty, group);
	return 0;
}

long job_control_ioctl(struct task *task, struct tty *tty, struct file *file, unsigned request,
		       guest_addr argument)
{
	pid_t foreground = tty_foreground_group(tty);
	bool is_master = !tty_of_file(file);
	bool may_ask = is_master || process_tty(task->process) == tty;

	switch (request) {
	case TIOCSCTTY:
		return take_terminal(task, tty, file, argument == 1);
	case TIOCNOTTY:
		return is_master ? -ENOTTY : give_up_terminal(task->process, tty);
	case TIOCGPGRP:
		return may_ask ? put_guest(task, argument, &foreground) : -ENOTTY;
	case TIOCSPGRP:
		return choose_foreground(task, tty, argument);
	case TIOCGSID:
		return may_ask && tty->session ? put_guest(task, argument, &tty->session->id)
					       : -ENOTTY;
	default:
		return -ENOTTY;
	}
}
