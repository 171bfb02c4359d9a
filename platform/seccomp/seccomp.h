/* What the seccomp platform's files share, with one another and with the notify platform. */
#pragma once

#include "jail/seccomp_abi.h"
#include "platform/channel.h"
#include "platform/thread.h"

/* Receives the notifications of one fresh stub, its threads and its forks. */
struct listener {
	struct ref ref;
	int fd;
	bool has_receiver, wakes_here;
	struct list followers; /* threads whose servers wait for the receiver to do their work */
};

struct seccomp_space {
	struct listener *listener;
	guest_addr first_channel, next_channel;
	struct list spare_channels;
	bool has_forked; /* a hostile stub may have left its channels mapped in the copy */
};

/* A host call that the sentry has ordered, and will let through. */
struct grant {
	struct host_call call;
	struct host_fd *file; /* kept open until the call is provably over */
};

/* On the notify platform, a guest's syscall whose notification is still to be answered. */
struct guest_call {
	bool held;
	uint64_t id;
	struct seccomp_data data;
	struct user_regs_struct *regs; /* the server's, of which it has filled in a part */
};

/* A child makes up to three calls before its first order. */
#define GRANTS_MAX (STUB_STEPS_MAX + 3)

/* The sentry's own record of a late write, since the channel's may be overwritten. */
struct late_write {
	guest_addr address;
	uint32_t offset, length, step;
};

#define NO_SEAT (-1)

/* The core on which a running guest is counted. */
struct seat {
	int cpu;
	int64_t queued; /* cycles of late, behind another guest there */
};

/* How a guest and its server take turns. See handoff.c. */
enum handoff_mode {
	HANDOFF_ASLEEP,
	HANDOFF_TOGETHER,
	HANDOFF_APART
};

struct handoff {
	enum handoff_mode mode;
	bool idle, had_grants;
	bool waits_briefly;		/* its last wait in the sentry was short */
	unsigned streak, streak_needed; /* of calls in quick succession */
	int64_t credit;			/* the cycles that being apart has saved of late */
	struct seat seat;
	bool pulls_guest; /* the server has gone to a better core */
	uint64_t resumed_at, idle_since;
};

struct seccomp_thread {
	struct platform_thread base;
	struct channel_page channel;
	bool channel_reusable; /* it is mapped in the space, and no fork inherits it */
	bool has_run;
	bool resuming;			    /* from the order to resume until the next event */
	bool interrupted;		    /* since that order */
	struct user_regs_struct shown_regs; /* as they stand in the channel */
	struct handoff handoff;
	unsigned forecast_kinds, forecast_length; /* of what the stub has been offered */

	/* The order being put together. */
	unsigned step_count, late_write_count, input_count;
	size_t data_used;
	struct late_write late_writes[STUB_STEPS_MAX];
	struct stub_input inputs[STUB_INPUTS_MAX];

	/* The calls expected of the stub, in order. The first `required` cannot be left out. */
	struct grant grants[GRANTS_MAX];
	unsigned grant_count, granted, required;
	bool fence_expected, at_fence;
	bool all_granted; /* the last order's calls were all made, by the host's word */
	uint64_t fence_id;
	struct list follower_link;
	struct seccomp_thread *unborn; /* the child of a clone under way */
	struct guest_call call;
};

static inline struct seccomp_thread *to_seccomp(struct platform_thread *thread)
{
	return container_of(thread, struct seccomp_thread, base);
}

static inline struct seccomp_space *space_of(struct seccomp_thread *thread)
{
	return thread->base.space->private;
}

/* seccomp.c */

void seccomp_show_registers(struct seccomp_thread *thread, const struct user_regs_struct *regs);
/* Reads what the stub has posted. Kills it if that is no event. */
void seccomp_take_event(struct seccomp_thread *thread, struct user_regs_struct *regs,
			struct platform_event *event);

static inline int64_t cycles_since(uint64_t stamp)
{
	return __builtin_ia32_rdtsc() - stamp;
}

/* birth.c */

struct platform_thread *seccomp_create(void);
struct platform_thread *seccomp_clone(struct platform_thread *base, bool share_space);
void seccomp_release_thread(struct platform_thread *base, bool last);

/* grant.c */

struct listener *listener_create(int fd);
/* Chooses whether an answer pulls the stub to the core that gives it. */
void listener_wake_here(struct listener *listener, bool here);
/* Says yes unless another guest is running, which would be pulled to the same core. */
void listener_wake_here_if_alone(struct listener *listener);
void listener_put(struct listener *listener);
void grant_add(struct seccomp_thread *thread, struct host_call call, struct host_fd *file);
/*
 * May block. Answers notifications until the expected calls and fence have come, or a call of the
 * guest's, or a halt.
 */
void grants_serve(struct seccomp_thread *thread);
/* May block. Answers a notification that is waiting with nobody to receive it, if there is one. */
void grants_serve_straggler(struct seccomp_thread *thread);
/* The calls are over. */
void grants_clear(struct seccomp_thread *thread);
/* Needs no lock. Lets a stub go on from its fence. */
void fence_release(struct listener *listener, uint64_t id);
/* Needs no lock. Gives a guest's call its result. The host does not make the call. */
void call_return(struct listener *listener, uint64_t id, long result);
/* Makes `pid` the parent's unborn child, if that is what the host says it is. */
bool adopt_child(struct seccomp_thread *parent, pid_t pid);

/* order.c */

/* The caller has made sure of room. */
void order_add(struct seccomp_thread *thread, struct stub_step step);
void order_add_call(struct seccomp_thread *thread, struct host_call call, struct host_fd *file);
/* May block to send what is there already. Returns an offset in the data, or -errno. */
long order_make_room(struct seccomp_thread *thread, unsigned steps, size_t data);
/*
 * May block. Has the steps taken, and gives the last one's result, or -ESRCH if the thread halts.
 * `done`, if given, counts those that succeeded.
 */
long order_carry_out(struct seccomp_thread *thread, unsigned *done);
/* May block. Has the steps taken and the guest run. False if the thread halts before an event. */
bool order_resume(struct seccomp_thread *thread);
/* May block. The same for an order with no host calls, until a fence or a call of the guest's. */
void order_resume_until_notified(struct seccomp_thread *thread);

/* copy.c */

/* Takes note of what the stub copied for a syscall. */
void inputs_accept(struct seccomp_thread *thread);
size_t seccomp_read_ahead(struct platform_thread *base, void *to, guest_addr from, size_t size);
bool seccomp_write_later(struct platform_thread *base, guest_addr to, const void *from,
			 size_t size);
void seccomp_before_copy(struct platform_thread *base, guest_addr start, size_t size, bool write);

/* shortcuts.c */

void seccomp_set_shortcuts(struct platform_thread *base, unsigned shortcuts,
			   const struct platform_identity *identity);
struct epoll_backlog *seccomp_epoll_backlog(struct platform_thread *base);
void seccomp_open_signals(struct platform_thread *base, signal_set blocked,
			  const struct signal_action *actions);
size_t seccomp_close_signals(struct platform_thread *base, struct signal_change *changes);
void seccomp_forecast(struct platform_thread *base, const struct forecast *forecast,
		      const void *content);
/* Ends the forecast, and says what the stub claims to have taken of it. */
struct forecast_use forecast_withdraw(struct seccomp_thread *thread);

/* cores.c */

/* Returns how many the sandbox may use. */
unsigned cores_init(void);
/* May block. These keep the calling server on one core, and off it. */
void core_pin(int cpu);
void core_leave(int cpu);
void core_unpin(void);
void seat_take(struct seat *seat, int cpu);
/* After a turn that took `wait` cycles to come. True if it has changed to a core with no guest. */
bool seat_improve(struct seat *seat, int64_t wait);

/* handoff.c */

void handoff_init(void);
void handoff_start(struct seccomp_thread *thread);
void handoff_set_idle(struct platform_thread *base, bool idle);
/* Adds to the order what brings the stub to the server's core. */
void handoff_pull_guest(struct seccomp_thread *thread);
/* An order is about to be sent. */
void handoff_prepare(struct seccomp_thread *thread);
/* Needs no lock. Waits for an event, as channel_await() does, spinning first if that pays. */
int handoff_await(struct seccomp_thread *thread, nanoseconds deadline);
/* May block. After an event from the guest, chooses where the server waits for the next. */
void handoff_review(struct seccomp_thread *thread);
/* Needs no lock. Spins until a notification is waiting, if that pays. */
void handoff_await_listener(struct seccomp_thread *thread, int fd);
