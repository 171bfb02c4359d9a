/* Signals, as the rest of the sentry sees them. Nothing here blocks unless it says so. */
#pragma once

#include "sentry/signal/state.h"
#include "sentry/task/task.h"

/* True if an interruptible wait must end. */
static inline bool signal_pending(const struct task *task)
{
	return task->signals.attention;
}

static inline bool signal_fatal_pending(const struct task *task)
{
	return task->signals.queue.pending & SIGNAL_BIT(SIGKILL);
}

static inline bool signal_is_valid(long signo)
{
	return signo >= 1 && signo <= SIGNAL_MAX;
}

/* Sending. None of these checks permission; a target that has exited is left alone. */

/* The details of a signal that `sender` raises with this si_code. */
siginfo_t signal_info_from(const struct task *sender, int signo, int code);

/* Return 0, or -EAGAIN if a real-time signal finds the queue full. */
int signal_send_task(struct task *target, const siginfo_t *info);
int signal_send_process(struct process *target, const siginfo_t *info);
/* To the process of `thread`, which takes the signal itself if it can. */
int signal_send_process_of(struct task *thread, const siginfo_t *info);

/* For a signal that a task's own call raises, such as SIGPIPE or SIGXFSZ. */
void signal_send_self(struct task *task, int signo);
/* From the kernel (SI_KERNEL): a terminal's signals, SIGHUP to an orphaned group, and so on. */
void signal_send_kernel(struct process *target, int signo);
void signal_send_group(pid_t group, int signo);
/* From outside the sandbox: SIGKILL and SIGSTOP reach even pid 1. */
void signal_send_external(struct process *target, int signo);

/*
 * A fork blocks before its child can be seen, so a signal for a whole group would miss the child.
 * Whoever sends to many calls the first for each; the second sends what a child has missed.
 */
void signal_note_broadcast(struct process *target, int signo);
void signal_repeat_broadcasts(const struct task *parent, struct process *child);

/* For a fault of the task's own. If the signal is blocked or ignored, it kills. */
void signal_force(struct task *task, const siginfo_t *info);

/* Makes this one thread exit, for exit_group() and execve(). The process's status is untouched. */
void signal_kill_task(struct task *target);

/* Gives 0 or -EPERM, by the rules of kill(). `signo` may be 0. */
int signal_check_permission(const struct task *sender, const struct task *target, int signo);
/*
 * What kill() and its kin do, for pidfd_send_signal(): checks the number (which may be 0) and the
 * permission, then sends to `target` alone or to its process.
 */
int signal_send_checked(struct task *sender, struct task *target, bool whole_process,
			const siginfo_t *info);
/* Reads the details that a guest gives for `signo`. Returns 0, -EFAULT or -E2BIG. */
int signal_info_import(struct task *task, siginfo_t *info, int signo, guest_addr from);

/* Masks */

/* For terminals, which raise SIGTTIN and SIGTTOU only if neither holds. */
bool signal_blocked_or_ignored(const struct task *task, int signo);
void signal_set_blocked(struct task *task, signal_set blocked);

/*
 * For ppoll() and its kin: blocks the guest's set at `mask` (nothing happens if that is 0) until
 * signal_return_mask(). Returns 0, -EINVAL or -EFAULT.
 */
int signal_borrow_mask(struct task *task, guest_addr mask, size_t size);
/* If the call was `interrupted`, the borrowed mask stays until its signal is delivered. */
void signal_return_mask(struct task *task, bool interrupted);

/* For /proc. */
void signal_get_dispositions(const struct process *process, signal_set *ignored,
			     signal_set *caught);
size_t signal_queued_count(void);

/* The run loop. Each is called by the task's own server. */

/* May block. Runs handlers, stops or exits, and turns a restart code into a restart or EINTR. */
void signal_deliver(struct task *task);
void signal_fault(struct task *task, const struct platform_event *event);
/* The task's stub is gone or halted. Returns with the task exiting. */
void signal_task_died(struct task *task);

/* The life of tasks and processes */

/*
 * `parent` is NULL for a process that the sandbox's owner starts. Of `clone_flags`, CLONE_SIGHAND
 * and CLONE_CLEAR_SIGHAND matter. Returns 0 or -ENOMEM.
 */
int signal_process_init(struct process *process, const struct process *parent,
			uint64_t clone_flags);
/* As the process is freed. Harmless on zeroed state, or after a failed signal_process_init(). */
void signal_process_release(struct process *process);

/*
 * Call once task->process is set, with no blocking between this and adding the task to it: a new
 * thread joins a stop that is under way. `parent` may be NULL.
 */
void signal_task_init(struct task *task, const struct task *parent, uint64_t clone_flags);
/* Call with task->exiting set, while it is still one of its process's threads. */
void signal_task_exit(struct task *task);

/* Past the point of no return: resets handlers and the alternate stack. Returns 0 or -ENOMEM. */
int signal_exec(struct task *task);

/* Parents */

/*
 * Sends `exit_signal` (which may be 0) to the parent of a process that has ended with this wait
 * status. Returns true if the parent has asked not to be left zombies.
 */
bool signal_notify_exit(struct process *child, int exit_signal, int wait_status);

/*
 * For wait(): gives the status of a stop (with WSTOPPED in `options`) or a continue (WCONTINUED)
 * that has not been reported, or else 0. Without WNOWAIT it will not be given again.
 */
int signal_take_job_status(struct process *child, int options);

/* Fills si_code and si_status from a wait status. */
void signal_describe_status(siginfo_t *info, int wait_status);
