/*
 * The tracee's side of ptrace. A stop is a killable sleep on the task's own server, with its
 * registers in task->regs for the tracer to read and change. What lies in the stub (vector
 * registers, and memory that needs its protection lifted) is out of the tracer's reach, so the
 * tracer leaves an errand and the sleeping server wakes to run it.
 */
#include "sentry/trace/tracee.h"

#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "sentry/mm/patch.h"
#include "sentry/signal/job.h"
#include "sentry/signal/mask.h"
#include "sentry/task/life.h"
#include "sentry/trace/intercept.h"

/* What PTRACE_GETEVENTMSG gives at a syscall stop. */
enum {
	MESSAGE_SYSCALL_ENTRY = PTRACE_SYSCALL_INFO_ENTRY,
	MESSAGE_SYSCALL_EXIT = PTRACE_SYSCALL_INFO_EXIT,
};

static DEFINE_LIST(all_tracees);

void tracee_put(struct tracee *tracee)
{
	if (ref_put(&tracee->ref))
		free(tracee);
}

struct task *ptrace_tracer(const struct task *task)
{
	return task->tracee ? task->tracee->tracer : NULL;
}

int tracee_attach(struct task *task, struct task *tracer, bool seized, unsigned options)
{
	struct tracee *tracee = new_object(struct tracee);

	if (!tracee)
		return -ENOMEM;
	ref_init(&tracee->ref);
	list_append(&all_tracees, &tracee->link);
	waitq_init(&tracee->errand_done);
	tracee->task = task;
	tracee->tracer = tracer;
	tracee->seized = seized;
	tracee->options = options;
	task->tracee = tracee;
	syscall_intercept_review(task);
	return 0;
}

void tracee_request_trap(struct tracee *tracee)
{
	tracee->task->signals.must_trap = true;
	signal_alert(tracee->task);
}

void tracee_set_stepping(struct tracee *tracee, bool stepping)
{
	struct user_regs_struct *regs = &tracee->task->regs;

	if (tracee->owns_trap_flag)
		regs->eflags &= ~TRAP_FLAG;
	tracee->stepping = stepping;
	tracee->owns_trap_flag = stepping && !(regs->eflags & TRAP_FLAG);
	if (stepping)
		regs->eflags |= TRAP_FLAG;
}

void tracee_resume(struct tracee *tracee, int signo)
{
	tracee->code = signo;
	tracee->stopped = false;
	task_wake(tracee->task);
}

void ptrace_forget(struct task *task)
{
	scoped_tracee struct tracee *tracee = take(task->tracee);

	if (!tracee)
		return;
	list_remove(&tracee->link);
	tracee_set_stepping(tracee, false);
	tracee_resume(tracee, tracee->code);
	task->signals.must_trap = false;
	syscall_intercept_review(task);
	job_rejoin_stop(task);
}

static struct task *first_tracee_of(const struct task *tracer)
{
	list_for_each(struct tracee, tracee, &all_tracees, link)
		if (tracee->tracer == tracer)
			return tracee->task;
	return NULL;
}

void ptrace_release_tracees(struct task *tracer)
{
	/* Letting one go can free others, so each search starts afresh. */
	for (struct task *task; (task = first_tracee_of(tracer));) {
		if (task->tracee->options & PTRACE_O_EXITKILL)
			signal_send_kernel(task->process, SIGKILL);
		task_release_from_tracer(task);
	}
}

struct task *ptrace_next_tracee(const struct process *tracer, const struct task *previous)
{
	struct tracee *tracee = previous ? list_next(&all_tracees, previous->tracee, link)
					 : list_first(&all_tracees, struct tracee, link);

	while (tracee && tracee->tracer->process != tracer)
		tracee = list_next(&all_tracees, tracee, link);
	return tracee ? tracee->task : NULL;
}

static bool traces_other_thread(const struct process *process)
{
	list_for_each(struct tracee, tracee, &all_tracees, link)
		if (tracee->task->process == process && tracee->task != process->leader)
			return true;
	return false;
}

bool ptrace_holds(const struct process *process)
{
	return process->leader->tracee || traces_other_thread(process);
}

bool ptrace_exit_is_due(const struct task *task)
{
	const struct process *process = task->process;

	if (!task->tracee || !task->exited)
		return false;
	return task != process->leader || (process->zombie && !traces_other_thread(process));
}

int ptrace_exit_status(const struct task *task)
{
	return task->process->exiting ? task->process->exit_status : task->exit_status;
}

int ptrace_take_stop(struct task *task, bool keep)
{
	struct tracee *tracee = task->tracee;
	int code = tracee->code;

	if (!tracee->stopped || tracee->listening || !code || signal_fatal_pending(task))
		return 0;
	if (!keep)
		tracee->code = 0;
	return W_STOPCODE(code);
}

long tracee_run_errand(struct task *tracer, struct tracee *tracee,
		       long (*run)(struct task *task, struct errand *errand))
{
	if (!tracee->stopped)
		return -ESRCH;
	tracee->errand.run = run;
	tracee->errand.result = -ESRCH;
	task_wake(tracee->task);
	while (tracee->errand.run)
		if (waitq_wait_killable(tracer, &tracee->errand_done))
			return -ESRCH;
	return tracee->errand.result;
}

static void finish_errand(struct tracee *tracee)
{
	tracee->errand.run = NULL;
	waitq_wake(&tracee->errand_done);
}

static void serve_tracer(struct task *task, struct tracee *tracee)
{
	const struct task_signals *signals = &task->signals;

	while (tracee->stopped && !signal_fatal_pending(task)) {
		if (tracee->errand.run) {
			tracee->errand.result = tracee->errand.run(task, &tracee->errand);
			finish_errand(tracee);
		} else if (tracee->listening && (signals->must_trap || signals->must_stop)) {
			break;
		} else {
			task_sleep_killable(task, NO_DEADLINE);
		}
	}
	finish_errand(tracee);
}

/*
 * `code` is what the wait status shows above its low byte. The tracer may change `info`, which may
 * be NULL. Gives the signal that the tracer passed on.
 */
static int stop(struct task *task, int code, siginfo_t *info, uint64_t message)
{
	if (task->mm && !signal_fatal_pending(task)) {
		/* The tracer must find the program's own code, and the last call's results. */
		patch_disable(task);
		platform_settle(task->thread);
	}
	if (!task->tracee || !task->mm || signal_fatal_pending(task))
		return code;

	scoped_tracee struct tracee *tracee = tracee_get(task->tracee);
	bool is_job_stop = !info || code >> 8 == PTRACE_EVENT_STOP;

	tracee->code = code;
	tracee->message = message;
	tracee->has_info = info;
	if (info)
		tracee->info = *info;
	tracee->stopped = task->signals.trapped = true;
	task->signals.must_trap = false;
	job_notify_tracer(task, tracee->tracer, is_job_stop ? CLD_STOPPED : CLD_TRAPPED,
			  code & 0x7f);
	task_wake(tracee->tracer);
	serve_tracer(task, tracee);
	tracee->stopped = tracee->listening = task->signals.trapped = false;
	signal_review(task);
	/* Only delivery gives back the mask of an interrupted call. */
	task->signals.attention |= task->signals.mask_borrowed;
	if (info)
		*info = tracee->info;
	return tracee->code;
}

/* A stop that no real signal caused. */
static int stop_synthetic(struct task *task, int code, uint64_t message)
{
	siginfo_t info = signal_info_from(task, code & 0x7f, code);

	info.si_pid = task->tid;
	return stop(task, code, &info, message);
}

static bool wants_event(const struct task *task, int event)
{
	return task->tracee && event && (task->tracee->options & BIT(event));
}

bool ptrace_report_event(struct task *task, int event, uint64_t message)
{
	if (!wants_event(task, event))
		return false;
	stop_synthetic(task, SIGTRAP | event << 8, message);
	return true;
}

void ptrace_report_exec(struct task *task, pid_t old_tid)
{
	if (!task->tracee)
		return;
	task->regs.orig_rax = SYS_execve;
	task->tracee->owns_trap_flag = false;
	if (!ptrace_report_event(task, PTRACE_EVENT_EXEC, old_tid) && !task->tracee->seized)
		signal_send_self(task, SIGTRAP);
}

static void stop_at_syscall(struct task *task, uint64_t message)
{
	bool marked = task->tracee->options & PTRACE_O_TRACESYSGOOD;
	int signo = stop_synthetic(task, SIGTRAP | (marked ? SYSCALL_STOP_BIT : 0), message);

	if (signal_is_valid(signo))
		signal_send_task(task, &(siginfo_t){ .si_signo = signo, .si_code = SI_KERNEL });
}

bool ptrace_syscall_enter(struct task *task)
{
	bool skip = task->tracee->skip_syscalls;

	if (skip || task->tracee->stop_at_syscalls)
		stop_at_syscall(task, MESSAGE_SYSCALL_ENTRY);
	return !skip && !signal_fatal_pending(task) && (int)task->regs.orig_rax != -1;
}

void ptrace_syscall_exit(struct task *task)
{
	siginfo_t step = { .si_signo = SIGTRAP, .si_code = TRAP_BRKPT };

	/* The processor does not trap after a syscall instruction. */
	if (task->tracee->stepping && !task->tracee->skip_syscalls) {
		step.si_addr = (void *)task->regs.rip;
		signal_force(task, &step);
	} else if (task->tracee->stop_at_syscalls) {
		stop_at_syscall(task, MESSAGE_SYSCALL_EXIT);
	}
}

bool ptrace_report_signal(struct task *task, siginfo_t *info)
{
	if (!task->tracee)
		return true;

	siginfo_t substitute = signal_info_from(task->tracee->tracer, 0, SI_USER);
	int signo = stop(task, info->si_signo, info, 0);

	if (!signo || signal_fatal_pending(task))
		return false;
	if (signo != info->si_signo) {
		*info = substitute;
		info->si_signo = signo;
	}
	if (!(task->signals.blocked & SIGNAL_BIT(signo)))
		return true;
	signal_send_task(task, info);
	return false;
}

/* The stop that it was for has been ended by SIGCONT. */
static void cancel_trap(struct task *task)
{
	task->signals.must_trap = false;
	task_wake(task->tracee->tracer);
}

void ptrace_report_trap(struct task *task)
{
	int signo = task->process->signals.stop_signal;

	if (task->tracee->seized)
		stop_synthetic(task, (signo ?: SIGTRAP) | PTRACE_EVENT_STOP << 8, 0);
	else if (signo)
		stop(task, signo, NULL, 0);
	else
		cancel_trap(task);
}

void ptrace_before_handler(struct task *task)
{
	if (task->tracee && task->tracee->owns_trap_flag) {
		task->regs.eflags &= ~TRAP_FLAG;
		task->tracee->owns_trap_flag = false;
	}
}

void ptrace_after_handler(struct task *task)
{
	if (task->tracee && task->tracee->stepping)
		stop_synthetic(task, SIGTRAP, 0);
}

static int clone_event(uint64_t clone_flags, int exit_signal)
{
	if (clone_flags & CLONE_UNTRACED)
		return 0;
	if (clone_flags & CLONE_VFORK)
		return PTRACE_EVENT_VFORK;
	return exit_signal == SIGCHLD ? PTRACE_EVENT_FORK : PTRACE_EVENT_CLONE;
}

int ptrace_follow_clone(struct task *parent, struct task *child, uint64_t clone_flags,
			int exit_signal)
{
	const struct tracee *original = parent->tracee;
	int event = clone_event(clone_flags, exit_signal);

	if (!original)
		return 0;
	if (original->owns_trap_flag)
		child->regs.eflags &= ~TRAP_FLAG;
	if (!wants_event(parent, event) && !(clone_flags & CLONE_PTRACE))
		return 0;
	/* It may not run on unseen by a tracer that has asked for it. */
	if (tracee_attach(child, original->tracer, original->seized, original->options)) {
		process_kill_outright(child->process);
		return 0;
	}
	if (original->seized)
		child->signals.must_trap = true;
	else
		child->signals.queue.pending |= SIGNAL_BIT(SIGSTOP);
	child->signals.attention = true;
	return event;
}

void ptrace_notice_continue(struct task *task)
{
	if (task->tracee && task->tracee->seized)
		tracee_request_trap(task->tracee);
}

void ptrace_notice_exit(struct task *task)
{
	siginfo_t info;

	signal_describe_status(&info, ptrace_exit_status(task));
	job_notify_tracer(task, task->tracee->tracer, info.si_code, info.si_status);
}
