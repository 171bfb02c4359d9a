/* A task is one guest thread; a process is the group of them that shares a pid. */
#pragma once

#include <sched.h>

#include "base/lock.h"
#include "platform/platform.h"
#include "sentry/fs/forecast.h"
#include "sentry/fs/poll/epoll_shortcut.h"
#include "sentry/ipc/futex.h"
#include "sentry/signal/state.h"
#include "sentry/task/cred.h"
#include "sentry/task/session.h"
#include "sentry/task/usage.h"
#include "sentry/task/wait.h"
#include "sentry/time/state.h"

#define TASK_NAME_SIZE 16
#define INIT_PID 1

/* Values of mm->dumpable. */
enum {
	DUMPABLE_NO,
	DUMPABLE_YES
};

struct process {
	struct ref ref;
	pid_t pid;
	pid_t origin;	     /* the process started from outside that it descends from, or is */
	struct list link;    /* on all_processes until it is reaped */
	struct task *leader; /* stays, exited or not, until the process is reaped; then NULL */
	struct list threads; /* those that have not finished exiting */
	unsigned thread_count;

	struct process *parent;	    /* NULL for a process that was started from outside */
	struct task *parent_thread; /* the live thread of `parent` that counts as its maker */
	struct list children, sibling;
	struct process_group *group; /* NULL once it is reaped */
	struct list group_link;
	bool detached_tty; /* it has no controlling terminal, whatever its session has */

	bool exiting;	 /* every thread has been told to end, and exit_status is settled */
	bool zombie;	 /* every thread has ended */
	int exit_status; /* as wait() reports it */
	int exit_signal;
	struct task *exec_task; /* in execve(), and ending the other threads */

	struct waitq child_changed; /* where its threads wait() */
	struct waitq thread_exited; /* woken for each thread, and when the process is reaped */
	void (*on_exit)(void *argument, int status);
	void *on_exit_argument;

	struct process_signals signals;
	struct process_timers timers;
	struct rlimit rlimits[RLIM_NLIMITS];
	struct usage exited_usage, children_usage;
	unsigned reports_due; /* from the host, to be added to those two */
	uint64_t exec_count;
	uint64_t parent_exec_count; /* as it was when this process was made */
	bool subreaper, huge_pages_disabled;
	int oom_score_adjustment, oom_score_floor;
	unsigned coredump_filter, membarrier_registrations;
};

/* How to carry on a call that returned -ERESTART_RESTARTBLOCK. */
struct restart_block {
	long (*resume)(struct task *task);
	nanoseconds deadline;
	uint64_t arguments[4];
};

/* Kept and reported as Linux does; the host's scheduler does not hear of them. */
struct scheduling {
	int policy, priority, nice, io_priority;
	bool reset_on_fork;
	uint64_t timer_slack, default_timer_slack;
	cpu_set_t cpus;
};

struct task {
	struct ref ref;
	pid_t tid;
	struct process *process; /* counted; stays until the task is freed */
	struct list link;	 /* on process->threads */
	char name[TASK_NAME_SIZE];

	/* What it runs with. Each is dropped, and set to NULL, as the task exits. */
	struct platform_thread *thread;
	struct worker *worker;
	struct mm *mm;
	struct fd_table *files;
	struct fs_context *fs;
	struct task_ipc *ipc; /* NULL until it is needed */

	struct cred *cred; /* replaced, never changed; stays until the task is freed */
	bool no_new_privileges;
	bool was_undumpable; /* guards its descriptors while execve() has it between two programs */
	bool over_process_limit; /* since it changed user; the next execve() may fail for it */

	struct user_regs_struct regs;
	struct restart_block restart;
	bool exiting;	 /* it returns to the run loop, and not to the guest */
	bool exited;	 /* task_finish() is done with it */
	int exit_status; /* as wait() reports it */

	struct sleeper sleeper;
	bool asleep;
	uint64_t sleeps;
	uint64_t crossings; /* into and out of guest code: odd while it may be running there */
	uint64_t caught_up; /* its progress when it last asked for the host's changes to files */

	struct task_signals signals;
	struct task_futex futex;
	struct forecast_history forecast;
	struct epoll_shortcut epoll_shortcut;
	struct tracee *tracee;
	struct guest_filter *seccomp;
	bool intercepted;	/* traced or filtered */
	unsigned shortcuts;	/* what its stub may answer */
	uint8_t needless_trips; /* see sentry/fs/answers.c */

	struct launch *launch; /* the program that a spawned task begins by executing */
	guest_addr set_child_tid;
	struct task *vfork_parent; /* asleep until this task execs or exits */
	int parent_death_signal, memory_failure_policy;
	unsigned personality;
	struct scheduling scheduling;
	struct usage usage;	/* without the CPU time of the present `thread` and server */
	nanoseconds start_time; /* on CLOCK_BOOTTIME */
};

/* Every process that has not been reaped, oldest first. The bodies must not block. */
extern struct list all_processes;
#define for_each_process(item) list_for_each(struct process, item, &all_processes, link)
#define for_each_thread(item, owner) list_for_each(struct task, item, &(owner)->threads, link)
#define for_each_child(item, owner) list_for_each(struct process, item, &(owner)->children, sibling)
#define for_each_member(item, group) \
	list_for_each(struct process, item, &(group)->members, group_link)

/* These give no reference, and NULL if there is none. Zombies are found until they are reaped. */
struct task *task_find(pid_t tid);
struct process *process_find(pid_t pid);

/* For calls in which 0 means the caller. */
static inline struct task *task_find_or_self(struct task *task, pid_t tid)
{
	return tid ? task_find(tid) : task;
}

static inline struct task *task_get(struct task *task)
{
	ref_get(&task->ref);
	return task;
}

static inline struct process *process_get(struct process *process)
{
	ref_get(&process->ref);
	return process;
}

/* These accept NULL. */
void task_put(struct task *task);
void process_put(struct process *process);

DEFINE_CLEANUP(struct task, task_put)
DEFINE_CLEANUP(struct process, process_put)
#define scoped_task scoped(task_put)
#define scoped_process scoped(process_put)

static inline pid_t process_parent_pid(const struct process *process)
{
	return process->parent ? process->parent->pid : 0;
}

static inline pid_t task_parent_pid(const struct task *task)
{
	return process_parent_pid(task->process);
}

/* The process has not been reaped. */
static inline struct session *process_session(const struct process *process)
{
	return process->group->session;
}

static inline bool process_leads_session(const struct process *process)
{
	return process_session(process)->id == process->pid;
}

/* Its controlling terminal, or NULL. */
static inline struct tty *process_tty(const struct process *process)
{
	return process->group && !process->detached_tty ? process_session(process)->tty : NULL;
}

/* The soft limit. */
static inline rlim_t task_rlimit(const struct task *task, int resource)
{
	return task->process->rlimits[resource].rlim_cur;
}

static inline bool task_capable(const struct task *task, int capability)
{
	return cred_capable(task->cred, capability);
}

/* Cuts the name to fit. */
void task_set_name(struct task *task, const char *name, size_t length);

/* Takes over the reference to `cred`, with the effects that Linux gives a change of identity. */
void task_set_cred(struct task *task, struct cred *cred);

enum inspect_ids {
	INSPECT_BY_REAL_IDS, /* ptrace(), process_vm_readv() and other syscalls */
	INSPECT_BY_FS_IDS,   /* files in /proc */
};

/* Linux's ptrace access check. */
bool task_may_inspect(const struct task *task, const struct task *target, enum inspect_ids ids);

/* A task's life. */

/* Server. The first thing that a new task does. May block. */
void task_begin(struct task *task);
/* Marks the calling task as exiting, with a status as wait() reports it. */
void task_exit(struct task *task, int status);
/* The same for its whole process, unless an earlier exit or an execve() is already ending it. */
void process_exit(struct task *task, int status);
/* From outside: sends every thread on its way, unless the process is already exiting. */
void process_kill(struct process *process, int status);
/* As SIGKILL, but it also ends threads that were already exiting and are held by their tracers. */
void process_kill_outright(struct process *process);
/* Server. The last thing that a task does. May block. */
void task_finish(struct task *task);
