/* One guest tracing another, as the rest of the sentry sees it. The host's ptrace has no part. */
#pragma once

#include <sys/ptrace.h>

#include "sentry/task/task.h"

/* May block. As the syscall. */
long ptrace_request(struct task *tracer, long request, pid_t tid, guest_addr address,
		    uint64_t data);

/* The task that traces this one, or NULL. Not a reference. */
struct task *ptrace_tracer(const struct task *task);

/*
 * May block. For /proc/PID/mem: reads or writes as a debugger does, whatever the pages' protection,
 * if `tracer` has a task stopped in that space; otherwise as the pages allow. Gives the bytes
 * moved.
 */
size_t ptrace_read_memory(struct task *tracer, struct task *target, void *to, guest_addr from,
			  size_t size);
size_t ptrace_write_memory(struct task *tracer, struct task *target, guest_addr to,
			   const void *from, size_t size);

/* Places where a task may stop for its tracer. Server. May block. Harmless if it has none. */

/* Stops if the tracer has asked for this PTRACE_EVENT_*, and says whether it did. */
bool ptrace_report_event(struct task *task, int event, uint64_t message);
/* After a successful execve(). `old_tid` is the id that the task had before. */
void ptrace_report_exec(struct task *task, pid_t old_tid);

/* False if the syscall is to be skipped. */
bool ptrace_syscall_enter(struct task *task);
void ptrace_syscall_exit(struct task *task);

/* Shows the tracer a signal, which it may change. False if the signal is not to be delivered. */
bool ptrace_report_signal(struct task *task, siginfo_t *info);
/* For `must_trap`, and in place of a job-control stop. */
void ptrace_report_trap(struct task *task);
/* Around the making of a signal frame, which must not save a tracer's trap flag. */
void ptrace_before_handler(struct task *task);
void ptrace_after_handler(struct task *task);

/* Other moments in a tracee's life. None blocks. */

/*
 * Traces a child that has not started yet, if its parent's tracer wants that. Gives the event for
 * the parent to report once the child has started, or 0.
 */
int ptrace_follow_clone(struct task *parent, struct task *child, uint64_t clone_flags,
			int exit_signal);
/* Its process has had SIGCONT. */
void ptrace_notice_continue(struct task *task);
/* It has exited, and stays until its tracer has waited for it. */
void ptrace_notice_exit(struct task *task);
/* Ends the tracing of a task, if any, without a word to its tracer. */
void ptrace_forget(struct task *task);

/* For tracers */

/* As the task exits: lets all its tracees go. */
void ptrace_release_tracees(struct task *tracer);

/* For wait(): the tracee of any thread in `tracer` that comes after `previous`, or first. */
struct task *ptrace_next_tracee(const struct process *tracer, const struct task *previous);
/* True while any of its threads is traced: its parent may not reap it until then. */
bool ptrace_holds(const struct process *process);
/* True if the task is traced and has exited, and for a leader, if no other thread is left. */
bool ptrace_exit_is_due(const struct task *task);
int ptrace_exit_status(const struct task *task);
/* The wait status of a stop that has not been reported, or 0. Unless `keep`, it now has been. */
int ptrace_take_stop(struct task *task, bool keep);
