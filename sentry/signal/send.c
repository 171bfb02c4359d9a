/*
 * Sending a signal has three steps. Some take effect at once, whatever the target does with them
 * later: SIGCONT continues and a stop signal cancels a pending SIGCONT. Then the signal is queued,
 * unless it would be ignored. Last, one thread that can take it is alerted; if it can only kill,
 * the whole process is ended here, so that no thread runs on.
 */
#include "sentry/signal/action.h"
#include "sentry/signal/job.h"
#include "sentry/signal/mask.h"
#include "sentry/signal/queue.h"
#include "sentry/signal/shortcut.h"
#include "sentry/signal/signalfd.h"

struct destination {
	struct task *task; /* for a process, the thread to try first */
	bool whole_process;
	bool from_outside;
};

static struct signal_queue *queue_of(const struct destination *to)
{
	return to->whole_process ? &to->task->process->signals.queue : &to->task->signals.queue;
}

static bool is_ignored(const struct destination *to, int signo)
{
	const struct task *task = to->task;
	const struct process *process = task->process;

	/* The action may change before the signal is unblocked. */
	if ((task->signals.blocked | task->signals.blocked_before_wait) & SIGNAL_BIT(signo))
		return false;
	if (task->tracee && signo != SIGKILL)
		return false;
	if (signal_is_immune(process) &&
	    signal_action_of(process, signo)->handler == HANDLER_DEFAULT)
		return !to->from_outside || !(SIGNALS_UNBLOCKABLE & SIGNAL_BIT(signo));
	return signal_action_ignores(process, signo);
}

/* True if the signal should go on to be queued. */
static bool prepare(const struct destination *to, int signo)
{
	struct process *process = to->task->process;

	if (process->exiting || process->zombie || (!to->whole_process && to->task->exiting))
		return false;
	signal_catch_up(to->task);
	if (SIGNALS_THAT_STOP & SIGNAL_BIT(signo)) {
		signal_discard_everywhere(process, SIGNAL_BIT(SIGCONT));
	} else if (signo == SIGCONT) {
		signal_discard_everywhere(process, SIGNALS_THAT_STOP);
		job_continue(process);
	}
	return !is_ignored(to, signo);
}

static bool can_take(const struct task *task, int signo)
{
	if (task->exiting || (task->signals.blocked & SIGNAL_BIT(signo)))
		return false;
	return signo == SIGKILL || !(task->signals.stopped || task->signals.trapped);
}

static struct task *choose_thread(const struct destination *to, int signo)
{
	struct task *busy = NULL;

	if (!to->whole_process)
		return can_take(to->task, signo) ? to->task : NULL;
	if (can_take(to->task, signo) && !signal_pending(to->task))
		return to->task;
	for_each_thread(thread, to->task->process) {
		if (!can_take(thread, signo))
			continue;
		if (!signal_pending(thread))
			return thread;
		busy = busy ?: thread;
	}
	return busy;
}

static bool kills_at_once(const struct task *task, int signo)
{
	signal_set deferred = SIGNALS_THAT_STOP | SIGNALS_THAT_DO_NOTHING | SIGNALS_THAT_DUMP |
			      task->signals.blocked_before_wait;

	if (signo == SIGKILL)
		return true;
	return signal_action_of(task->process, signo)->handler == HANDLER_DEFAULT &&
	       !(deferred & SIGNAL_BIT(signo)) && !task->tracee && !signal_is_immune(task->process);
}

static void announce(const struct destination *to, int signo)
{
	struct task *taker = choose_thread(to, signo);

	signal_files_notify(signo);
	if (!taker)
		return;
	if (kills_at_once(taker, signo))
		process_kill(taker->process, signo);
	signal_alert(taker);
}

static bool merges_with_pending(const struct signal_queue *queue, int signo)
{
	return signo < SIGNAL_FIRST_REALTIME && (queue->pending & SIGNAL_BIT(signo));
}

static int send_to(const struct destination *to, const siginfo_t *info)
{
	if (!to->task || !prepare(to, info->si_signo) ||
	    merges_with_pending(queue_of(to), info->si_signo))
		return 0;

	int error = signal_queue_add(queue_of(to), to->task->process, info);

	if (!error)
		announce(to, info->si_signo);
	return error;
}

struct signal_queue *signal_send_entry(struct process *process, struct task *thread,
				       struct queued_signal *entry)
{
	struct destination to = { thread ?: process->leader, .whole_process = !thread };
	int signo = entry->info.si_signo;

	if (!to.task || !prepare(&to, signo))
		return NULL;
	/* Each POSIX timer has a place of its own in the queue. */
	if (entry->info.si_code != SI_TIMER && merges_with_pending(queue_of(&to), signo))
		return NULL;
	signal_queue_add_entry(queue_of(&to), entry);
	announce(&to, signo);
	return queue_of(&to);
}

int signal_send_task(struct task *target, const siginfo_t *info)
{
	return send_to(&(struct destination){ target }, info);
}

int signal_send_process(struct process *target, const siginfo_t *info)
{
	return signal_send_process_of(target->leader, info);
}

int signal_send_process_of(struct task *thread, const siginfo_t *info)
{
	return send_to(&(struct destination){ thread, .whole_process = true }, info);
}

void signal_send_self(struct task *task, int signo)
{
	siginfo_t info = signal_info_from(task, signo, SI_USER);

	signal_send_task(task, &info);
}

static void send_privileged(struct process *target, int signo, int code)
{
	send_to(&(struct destination){ target->leader, .whole_process = true,
				       .from_outside = true },
		&(siginfo_t){ .si_signo = signo, .si_code = code });
}

void signal_send_kernel(struct process *target, int signo)
{
	send_privileged(target, signo, SI_KERNEL);
}

void signal_send_external(struct process *target, int signo)
{
	if (signo == SIGKILL && !target->zombie)
		process_kill_outright(target);
	else if (signal_is_valid(signo))
		send_privileged(target, signo, SI_USER);
}

void signal_send_group(pid_t group_id, int signo)
{
	struct process_group *group = process_group_find(group_id);

	if (!group)
		return;
	for_each_member(member, group) {
		signal_send_kernel(member, signo);
		signal_note_broadcast(member, signo);
	}
}

void signal_note_broadcast(struct process *target, int signo)
{
	if (!signal_is_valid(signo))
		return;
	for_each_thread(thread, target) {
		if (signo == SIGCONT)
			thread->signals.broadcasts &= ~SIGNALS_THAT_STOP;
		else if (SIGNALS_THAT_STOP & SIGNAL_BIT(signo))
			thread->signals.broadcasts &= ~SIGNAL_BIT(SIGCONT);
		thread->signals.broadcasts |= SIGNAL_BIT(signo);
	}
}

/* As on Linux, the details are lost. */
void signal_repeat_broadcasts(const struct task *parent, struct process *child)
{
	for (signal_set rest = parent->signals.broadcasts; rest; rest &= rest - 1)
		send_privileged(child, __builtin_ffsl(rest), SI_USER);
}

void signal_force(struct task *task, const siginfo_t *info)
{
	struct signal_action *action = signal_action_of(task->process, info->si_signo);

	if (signal_blocked_or_ignored(task, info->si_signo)) {
		action->handler = HANDLER_DEFAULT;
		task->signals.blocked &= ~SIGNAL_BIT(info->si_signo);
	}
	/* Even pid 1 cannot go on past a fault. A tracer's breakpoints are another matter. */
	if (action->handler == HANDLER_DEFAULT && !task->tracee)
		task->process->signals.mortal = true;
	signal_send_task(task, info);
	task->signals.attention = true;
}

void signal_kill_task(struct task *target)
{
	target->signals.queue.pending |= SIGNAL_BIT(SIGKILL);
	signal_alert(target);
}

static bool ids_allow_signal(const struct cred *sender, const struct cred *target)
{
	return sender->euid == target->suid || sender->euid == target->uid ||
	       sender->uid == target->suid || sender->uid == target->uid ||
	       cred_capable(sender, CAP_KILL);
}

int signal_check_permission(const struct task *sender, const struct task *target, int signo)
{
	if (sender->process == target->process || ids_allow_signal(sender->cred, target->cred))
		return 0;
	if (signo == SIGCONT && target->process->group &&
	    process_session(sender->process) == process_session(target->process))
		return 0;
	return -EPERM;
}

int signal_send_checked(struct task *sender, struct task *target, bool whole_process,
			const siginfo_t *info)
{
	int signo = info->si_signo;

	if (signo && !signal_is_valid(signo))
		return -EINVAL;

	int error = signal_check_permission(sender, target, signo);

	if (error || !signo)
		return error;
	return send_to(&(struct destination){ target, whole_process }, info);
}
