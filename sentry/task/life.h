/*
 * The steps of a task's life that clone, exec, exit and wait share.
 *
 * A task is created with a number but stays invisible, so that it can be filled in across points
 * that block. Publishing makes it part of the system. Finishing leaves an exited task, and
 * releasing takes it away: at once for a thread, and when the process is reaped for a leader.
 */
#pragma once

#include "sentry/task/task.h"

/* However high the pids limit: each task costs the host two threads. */
#define TASKS_MAX 32768

/* Counts against the limits from now. Takes a reference to `cred`. Or an error pointer. */
struct task *task_create(struct cred *cred);
/* Gives a new task a process to lead, which is in no group yet. Returns 0 or -ENOMEM. */
int process_create(struct task *leader);
/* Takes a reference, which task_release() drops. `parent` is the thread whose child it becomes. */
void task_publish(struct task *task, struct task *parent);
/* For a task that has exited, or was never published. The creator's reference stays. */
void task_release(struct task *task);

/* True if `user` has more tasks than `limit`. */
bool tasks_exceed_limit(uid_t user, rlim_t limit);

/* Server. May block. Gives up the address space and the stub, for exit or exec. */
void task_leave_memory(struct task *task);

/* Server. May block. Executes the program that process_launch() chose, or exits. */
void task_run_launch(struct task *task);

/* Ends the tracing of a task. If it has exited, that lets it go, or lets its parent see it. */
void task_release_from_tracer(struct task *task);

/* The last thread has gone: the process becomes a zombie, and its relatives hear of it. */
void process_end(struct process *process, struct task *last);
/* Finds other parents for the children that an exited thread made. */
void task_hand_on_children(struct task *task);
