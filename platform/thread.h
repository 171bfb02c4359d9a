/* What the platforms share: a stub's life as a host process. */
#pragma once

#include "base/counters.h"
#include "base/hash.h"
#include "base/list.h"
#include "base/lock.h"
#include "base/poller.h"
#include "platform/platform.h"

struct platform_space {
	struct list threads; /* abandoned ones too, until the host has ended them */
	unsigned thread_count;
	void *private;
};

struct platform_thread {
	struct platform_space *space;
	struct list space_link;
	void *owner;
	bool abandoned; /* killed, and left for the poller to reap */
	void (*ended)(void *argument, const struct rusage *usage);
	void *ended_argument;

	pid_t pid; /* 0 until known; not reaped, and so not reused, until the thread is freed */
	struct hash_link pid_link;
	struct poll_watch exit_watch;
	bool halted;  /* nobody may wait for it any more */
	bool dead;    /* implies halted */
	bool running; /* guest code */

	/* How to end the server's wait. */
	pid_t blocked_server;
	struct sleeper sleeper;
	struct timer unblock_again;
};

/* The optional operations default to direct copies, or to nothing. */
struct platform_ops {
	struct platform_thread *(*create)(void);
	struct platform_thread *(*clone)(struct platform_thread *parent, bool share_space);
	/* The host process is gone. Frees the thread; `last` says that its space goes too. */
	void (*release)(struct platform_thread *thread, bool last);
	void (*run)(struct platform_thread *thread, struct user_regs_struct *regs,
		    struct platform_event *event);
	void (*interrupt)(struct platform_thread *thread);
	int (*get_fpu)(struct platform_thread *thread, void *state);
	int (*set_fpu)(struct platform_thread *thread, const void *state);
	int (*change_mappings)(struct platform_thread *thread,
			       const struct platform_change *changes, size_t count, size_t *done);
	/* Gives the word's old value or -errno. */
	long (*compare_exchange)(struct platform_thread *thread, guest_addr word, uint32_t expected,
				 uint32_t desired);

	/* Optional. */
	void (*init)(void);
	size_t (*read_ahead)(struct platform_thread *thread, void *to, guest_addr from,
			     size_t size);
	bool (*write_later)(struct platform_thread *thread, guest_addr to, const void *from,
			    size_t size);
	/* Comes before each direct copy, so that it does not overtake a late one. */
	void (*before_copy)(struct platform_thread *thread, guest_addr start, size_t size,
			    bool write);
	void (*settle)(struct platform_thread *thread);
	void (*set_shortcuts)(struct platform_thread *thread, unsigned shortcuts,
			      const struct platform_identity *identity);
	void (*forecast)(struct platform_thread *thread, const struct forecast *forecast,
			 const void *content);
	struct epoll_backlog *(*epoll_backlog)(struct platform_thread *thread);
	void (*open_signals)(struct platform_thread *thread, signal_set blocked,
			     const struct signal_action *actions);
	size_t (*close_signals)(struct platform_thread *thread, struct signal_change *changes);
	void (*set_idle)(struct platform_thread *thread, bool idle);
	/* In place of a plain sleep. */
	bool (*sleep)(struct platform_thread *thread, struct sleeper *sleeper,
		      nanoseconds deadline);
};

extern const struct platform_ops *platform_ops;
extern const struct platform_ops seccomp_ops, notify_ops, ptrace_ops;
extern struct platform_options platform_options;

/* NULL if the host can run the seccomp and notify platforms, else what it lacks. */
const char *seccomp_unavailable(void);

int threads_init(void);

/* Joins `space`, or a new one if that is NULL. Returns 0 or -ENOMEM. */
int thread_init(struct platform_thread *thread, struct platform_space *space);
/* Takes charge of the host process, which comes to lead its own group. Kills it on failure. */
int thread_adopt(struct platform_thread *thread, pid_t pid);
/* Ends the making of a thread: on an error, destroys it and gives fork's errno as a pointer. */
struct platform_thread *thread_or_error(struct platform_thread *thread, int error);
struct platform_thread *thread_find(pid_t pid);
/* Gives up on a stub that has broken the protocol or cannot go on. */
void thread_kill(struct platform_thread *thread);
/* May block. Kills it and waits until it is gone. */
void thread_kill_and_wait(struct platform_thread *thread);
/* Notices a death that the poller has not reported yet. */
void thread_check_alive(struct platform_thread *thread);
/* May block. Kills and reaps any child that the stub made and nobody adopted. */
void thread_sweep_children(struct platform_thread *thread);

/* Drop and retake the kernel lock around host calls that fail with EINTR if the thread halts. */
void thread_wait_begin(struct platform_thread *thread);
void thread_wait_end(struct platform_thread *thread);

/* A host syscall for a stub to make. */
struct host_call {
	uint32_t number;
	uint64_t arguments[6];
};

struct host_call host_call_for(const struct platform_change *change);
/* Every stub is the sentry's child and shares its descriptors. */
uint64_t stub_clone_flags(bool share_space);
/* The signal that stubs ask for when the sentry dies, or 0 if its pid namespace ends them. */
int stub_parent_death_signal(void);
