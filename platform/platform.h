/*
 * A platform runs guest code and stops it at every syscall. Nothing above this interface knows
 * which one is in use.
 *
 * A space is a guest address space; a thread is a host process that runs guest code in one. Each
 * thread has a server: the sentry thread that runs it. Only the server may call the functions
 * marked "Server", and whatever they learn from the stub is a claim that can harm only that space.
 */
#pragma once

#include <signal.h>
#include <sys/resource.h>
#include <sys/types.h>
#include <sys/user.h>

#include "base/host_fd.h"
#include "base/lock.h"
#include "platform/shortcuts.h"

/* An address in a guest. Never cast one to a pointer. */
typedef uint64_t guest_addr;

struct platform_space;
struct platform_thread;

/* Set-up */

enum platform_kind {
	PLATFORM_DEFAULT, /* seccomp, or ptrace with a warning if the host cannot run it */
	PLATFORM_SECCOMP,
	PLATFORM_PTRACE,
	PLATFORM_NOTIFY,
};

struct platform_options {
	enum platform_kind kind;
	bool no_patch;
	unsigned cpu_budget; /* whole cores that the cgroup's quota allows; 0 for no limit */
	int tripwire_file;   /* see platform/name_table.h; 0 for none. It is only borrowed */
	/* Runs on the poller when the host, such as its OOM killer, has ended a thread. */
	void (*thread_died)(void *owner);
};

struct platform_info {
	enum platform_kind kind;
	bool patching;
	/* Takes a syscall with its return address in rcx, if gs is unused. */
	guest_addr patched_entry;
	guest_addr guest_start, guest_end; /* what a guest may map */
	guest_addr vdso, vdso_end;	   /* above guest_end, in every space; 0 if there is none */
	size_t fpu_size;		   /* of the standard-format XSAVE area */
	uint64_t fpu_features;
	char failure[160]; /* why platform_init() failed, and the way out */
};
extern struct platform_info platform_info;

#define PLATFORM_FPU_MAX 4096

/* Call on the only thread, after poller_init() and before the jail closes. Returns 0 or -1. */
int platform_init(const struct platform_options *options);

/* Threads. A new one is stopped, and its server is the first sentry thread to use it. */

/* May block. Makes a thread in a new, empty space, or gives an error pointer. */
struct platform_thread *platform_thread_create(void *owner);
/* May block. Call it once that thread's program is loaded: it readies the next. */
void platform_prepare_spare(void);

/*
 * Server. May block. Makes a thread with the parent's vector registers, in the parent's space or in
 * a copy of it. No other change to the space may be under way. Returns an error pointer on failure.
 */
struct platform_thread *platform_thread_clone(struct platform_thread *parent, bool share_space,
					      void *owner);

/*
 * Server, or the creator of a thread that never ran. A space ends with its last thread. With
 * `usage`, may block until the host has freed the thread; without, returns at once.
 */
void platform_thread_destroy(struct platform_thread *thread, struct rusage *usage);

/* As that, without the wait. `ended` runs on the poller when the host has freed it, or at once. */
void platform_thread_abandon(struct platform_thread *thread,
			     void (*ended)(void *argument, const struct rusage *usage),
			     void *argument);

/* Valid while any of its threads is. */
struct platform_space *platform_thread_space(struct platform_thread *thread);
/* In the sentry's pid namespace. */
pid_t platform_thread_host_pid(struct platform_thread *thread);

/* Sets what the host's ps shows for the space, from arguments that each end with a NUL. */
void platform_set_title(struct platform_thread *thread, const char *arguments, size_t size);

enum platform_cpu_clock {
	PLATFORM_CPU_TOTAL, /* precise */
	PLATFORM_CPU_USER,  /* counted in ticks */
};

/* Time spent in the stub. What its server spends for it is on the server's own clock. */
nanoseconds platform_thread_cpu_time(struct platform_thread *thread, enum platform_cpu_clock clock);

/* Running */

enum platform_event_kind {
	PLATFORM_SYSCALL,	  /* rip is past the instruction; orig_rax has the number */
	PLATFORM_FOREIGN_SYSCALL, /* by a 32-bit entry, whose numbers differ */
	PLATFORM_FAULT,
	PLATFORM_INTERRUPTED,
	PLATFORM_DIED, /* or halted: the thread will never run again */
};

struct platform_event {
	enum platform_event_kind kind;
	unsigned traps; /* how often of late this syscall came the slow way, which a patch avoids */
	bool had_forecast;
	struct forecast_use forecast_use; /* no more than it offered */
	struct {
		int signo, code; /* SIGSEGV, SIGBUS, SIGFPE, SIGILL or SIGTRAP, and its si_code */
		guest_addr address;
		uint64_t trap_number, error_code;
	} fault;
};

/*
 * Server. May block. Runs the guest from `regs` until its next event, and updates them. Outside a
 * syscall orig_rax is -1. The trap flag single-steps.
 *
 * A syscall may update only its number, its arguments and rip. platform_settle() brings the rest,
 * so `regs` has to stay where it is; until then, change none but rax and orig_rax.
 */
void platform_run(struct platform_thread *thread, struct user_regs_struct *regs,
		  struct platform_event *event);

/* Makes a platform_run() under way return soon, if the stub is honest. */
void platform_interrupt(struct platform_thread *thread);

/*
 * Server. sleeper_sleep(), telling the platform that the thread needs no core. It may return with
 * no cause. Accepts NULL.
 */
bool platform_sleep(struct platform_thread *thread, struct sleeper *sleeper, nanoseconds deadline);

/* Stops the thread for good without its help. Its memory stays until it is destroyed. */
void platform_halt(struct platform_thread *thread);

/* Server. May block. `state` has platform_info.fpu_size bytes. Return 0 or -errno. */
int platform_get_fpu(struct platform_thread *thread, void *state);
/* NULL means the initial state. Gives -EINVAL for a state that the processor would refuse. */
int platform_set_fpu(struct platform_thread *thread, const void *state);

/* Lets the stub answer these families of calls (SHORTCUT_*). A new thread has none. */
void platform_set_shortcuts(struct platform_thread *thread, unsigned shortcuts,
			    const struct platform_identity *identity);

/*
 * Server. Lets the stub answer from `forecast` during the next platform_run(), which must follow
 * with no block in between. A platform may ignore it.
 */
void platform_forecast(struct platform_thread *thread, const struct forecast *forecast,
		       const void *content);

/* It is in the channel, so trust none of it. NULL on a platform whose stubs answer nothing. */
struct epoll_backlog *platform_epoll_backlog(struct platform_thread *thread);

/* Server. Lets the stub change this state. `actions` is NULL if it has them. False if it cannot. */
bool platform_open_signals(struct platform_thread *thread, signal_set blocked,
			   const struct signal_action *actions);
/* From any thread, after that. Returns how many changes the stub made; it can make no more. */
size_t platform_close_signals(struct platform_thread *thread,
			      struct signal_change changes[SIGNAL_BACKLOG_CHANGES]);

/* Mappings. The caller picks every address, and makes one change to a space at a time. */

enum platform_change_kind {
	PLATFORM_MAP, /* replaces what is there */
	PLATFORM_UNMAP,
	PLATFORM_PROTECT,
	PLATFORM_REMAP, /* resizes in place if new_start is start, else moves and replaces */
	PLATFORM_ADVISE,
	PLATFORM_SYNC,
};

struct platform_change {
	enum platform_change_kind kind;
	guest_addr start;
	size_t length;
	int prot; /* PROT_READ, PROT_WRITE, PROT_EXEC */
	/*
	 * MAP: MAP_SHARED or MAP_PRIVATE, with MAP_NORESERVE, MAP_POPULATE, MAP_STACK.
	 * REMAP: MREMAP_DONTUNMAP. ADVISE: an advice that jail/stub_rules.c lists. SYNC: MS_SYNC.
	 */
	int flags;
	struct host_fd *file; /* NULL for anonymous memory */
	uint64_t offset;
	guest_addr new_start;
	size_t new_length;
	/*
	 * The caller knows no reason for the host to refuse. The platform may then report success
	 * at once and make the change on the way back to the guest, which saves a round trip; if
	 * the host refuses after all, the thread dies as if it had run out of memory. Until
	 * then a copy finds the old mapping, so do not set this if one follows in the same syscall.
	 */
	bool certain;
};

/*
 * Server. May block. Makes the changes in order, stopping at the first failure. Returns 0 or its
 * -errno; `done`, if given, counts those made.
 */
int platform_change_mappings(struct platform_thread *thread, const struct platform_change *changes,
			     size_t count, size_t *done);

/* Memory. Copies obey the pages' protection, and return the bytes moved before any fault. */

/* From any thread, straight to and from the guest's memory. */
size_t platform_space_read(struct platform_space *space, void *to, guest_addr from, size_t size);
size_t platform_space_write(struct platform_space *space, guest_addr to, const void *from,
			    size_t size);

/* Server. May be served from a copy that the stub made as it entered the syscall. */
size_t platform_read(struct platform_thread *thread, void *to, guest_addr from, size_t size);
/* Server. Reads up to and including a NUL, or `size` bytes. */
size_t platform_read_string(struct platform_thread *thread, char *to, guest_addr from, size_t size);
/* Server. Other threads see the bytes at once. */
size_t platform_write(struct platform_thread *thread, guest_addr to, const void *from, size_t size);
/*
 * Server. May leave the copy to the stub, on its way back to the guest. No fault can be reported
 * from there, so the caller has checked that the range is mapped writable.
 */
size_t platform_write_later(struct platform_thread *thread, guest_addr to, const void *from,
			    size_t size);

/*
 * Server. May block, and so makes every earlier change and write visible to other threads. Needed
 * before another task looks at this one's memory in mid-syscall, as a tracer does, and before any
 * use of registers that a syscall does not take.
 */
void platform_settle(struct platform_thread *thread);

/*
 * Server. May block. Stores `desired` if the word holds `*expected`, atomically, and leaves in
 * `*expected` what it held. Returns 0 or -EFAULT. Not atomic once the thread is halted.
 */
int platform_compare_exchange(struct platform_thread *thread, guest_addr word, uint32_t *expected,
			      uint32_t desired);
