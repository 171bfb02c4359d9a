#include "platform/thread.h"

#include <sched.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/alloc.h"

/* Makes a server's blocking host call fail with EINTR. */
#define UNBLOCK_SIGNAL SIGURG

/* The host's encoding of another process's CPU clocks. */
#define PROCESS_CLOCK(pid, kind) ((clockid_t)(~(uint32_t)(pid) << 3 | (kind)))
enum {
	HOST_CLOCK_USER = 1,
	HOST_CLOCK_TOTAL = 2
};

static struct hash_table threads_by_pid;
static pid_t sentry_pid, sentry_group;
static __thread pid_t own_tid;

static void on_unblock_signal(int signo)
{
}

int threads_init(void)
{
	sentry_pid = getpid();
	sentry_group = getpgrp();
	/* An inherited SIG_IGN would have the host reap stubs, and reuse their pids, unasked. */
	signal(SIGCHLD, SIG_DFL);
	return host_result(sigaction(UNBLOCK_SIGNAL,
				     &(struct sigaction){ .sa_handler = on_unblock_signal }, NULL));
}

uint64_t stub_clone_flags(bool share_space)
{
	return CLONE_PARENT | CLONE_FILES | (share_space ? CLONE_VM : 0);
}

int stub_parent_death_signal(void)
{
	return sentry_pid == 1 ? 0 : SIGKILL;
}

void thread_wait_begin(struct platform_thread *thread)
{
	if (unlikely(!own_tid))
		own_tid = gettid();
	thread->blocked_server = own_tid;
	kernel_unlock();
}

void thread_wait_end(struct platform_thread *thread)
{
	kernel_lock();
	thread->blocked_server = 0;
}

/* The signal may land just before the server blocks, so it is repeated until the wait is over. */
static void unblock_server(struct timer *timer)
{
	struct platform_thread *thread = container_of(timer, struct platform_thread, unblock_again);

	sleeper_wake(&thread->sleeper);
	if (!thread->blocked_server)
		return;
	tgkill(sentry_pid, thread->blocked_server, UNBLOCK_SIGNAL);
	timer_start(timer, deadline_after(2 * NS_PER_MS));
}

static void halt(struct platform_thread *thread, int signo)
{
	if (signo && thread->pid && !thread->dead)
		kill(thread->pid, signo);
	thread->halted = true;
	unblock_server(&thread->unblock_again);
}

void platform_halt(struct platform_thread *thread)
{
	/* A stub can block every other signal. */
	if (!thread->halted)
		halt(thread, thread->running ? SIGSTOP : 0);
}

void thread_kill(struct platform_thread *thread)
{
	halt(thread, SIGKILL);
}

/* The C library's waitid() has no place for the usage. */
static long host_wait(idtype_t type, pid_t id, siginfo_t *info, int options, struct rusage *usage)
{
	return syscall(SYS_waitid, type, id, info, WEXITED | options, usage);
}

static bool is_exit(const siginfo_t *info)
{
	return info->si_pid && info->si_code != CLD_TRAPPED;
}

void thread_check_alive(struct platform_thread *thread)
{
	siginfo_t info = { 0 };

	if (thread->dead || !thread->pid)
		return;
	if (host_wait(P_PID, thread->pid, &info, WNOHANG | WNOWAIT, NULL) || !is_exit(&info))
		return;
	thread->dead = true;
	halt(thread, 0);
}

void thread_kill_and_wait(struct platform_thread *thread)
{
	siginfo_t info;

	thread_kill(thread);
	while (thread->pid && !thread->dead) {
		unlocked_host_call(host_wait(P_PID, thread->pid, &info, WNOWAIT, NULL));
		thread->dead = is_exit(&info);
	}
}

void thread_sweep_children(struct platform_thread *thread)
{
	siginfo_t info;
	long result;

	/* With the stub out of its own group for a moment, whatever is left in it is a stray. */
	setpgid(thread->pid, sentry_group);
	kill(-thread->pid, SIGKILL);
	do
		result = unlocked_host_call(host_wait(P_PGID, thread->pid, &info, 0, NULL));
	while (result == 0 || result == -EINTR);
	setpgid(thread->pid, thread->pid);
}

static void stop_watching(struct platform_thread *thread)
{
	if (thread->exit_watch.fd < 0)
		return;
	poller_remove(&thread->exit_watch);
	close(take_fd(&thread->exit_watch.fd));
}

static void reap(struct platform_thread *thread, struct rusage *usage)
{
	struct platform_space *space = thread->space;
	struct rusage own_usage = { 0 };
	siginfo_t info;

	if (thread->ended)
		usage = &own_usage;
	stop_watching(thread);
	if (thread->pid) {
		host_wait(P_PID, thread->pid, &info, 0, usage);
		hash_remove(&threads_by_pid, &thread->pid_link);
	}
	if (thread->ended)
		thread->ended(thread->ended_argument, usage);
	timer_stop(&thread->unblock_again);
	list_remove(&thread->space_link);

	bool last = --space->thread_count == 0;

	platform_ops->release(thread, last);
	if (last)
		free(space);
}

static void on_host_exit(struct poll_watch *watch, unsigned events)
{
	struct platform_thread *thread = container_of(watch, struct platform_thread, exit_watch);

	thread_check_alive(thread);
	if (!thread->dead)
		return;
	stop_watching(thread);
	if (thread->abandoned)
		reap(thread, NULL);
	else if (thread->owner)
		platform_options.thread_died(thread->owner);
}

void platform_thread_destroy(struct platform_thread *thread, struct rusage *usage)
{
	thread->owner = NULL;
	if (platform_ops->set_idle)
		platform_ops->set_idle(thread, true);
	if (!usage && !thread->dead && thread->exit_watch.fd >= 0) {
		thread->abandoned = true;
		thread_kill(thread);
		return;
	}
	stop_watching(thread);
	thread_kill_and_wait(thread);
	reap(thread, usage);
}

void platform_thread_abandon(struct platform_thread *thread,
			     void (*ended)(void *argument, const struct rusage *usage),
			     void *argument)
{
	thread->ended = ended;
	thread->ended_argument = argument;
	platform_thread_destroy(thread, NULL);
}

int thread_init(struct platform_thread *thread, struct platform_space *space)
{
	if (!space) {
		space = new_object(struct platform_space);
		if (!space)
			return -ENOMEM;
		list_init(&space->threads);
	}
	*thread = (struct platform_thread){
		.space = space,
		.exit_watch = { .fd = -1, .ready = on_host_exit },
		.unblock_again.expired = unblock_server,
	};
	list_append(&space->threads, &thread->space_link);
	space->thread_count++;
	return 0;
}

int thread_adopt(struct platform_thread *thread, pid_t pid)
{
	thread->pid = pid;
	hash_insert(&threads_by_pid, &thread->pid_link, hash_number(pid));
	setpgid(pid, pid);
	thread->exit_watch.fd = syscall(SYS_pidfd_open, pid, 0);
	if (thread->exit_watch.fd >= 0 && poller_add(&thread->exit_watch, EPOLLIN) == 0)
		return 0;
	stop_watching(thread);
	thread_kill(thread);
	return -EAGAIN;
}

struct platform_thread *thread_or_error(struct platform_thread *thread, int error)
{
	if (!error)
		return thread;
	platform_thread_destroy(thread, NULL);
	return err_ptr(error == -ENOMEM ? error : -EAGAIN);
}

struct platform_thread *thread_find(pid_t pid)
{
	hash_for_each_match(struct platform_thread, thread, &threads_by_pid, pid_link,
			    hash_number(pid))
		if (thread->pid == pid)
			return thread;
	return NULL;
}

struct platform_space *platform_thread_space(struct platform_thread *thread)
{
	return thread->space;
}

pid_t platform_thread_host_pid(struct platform_thread *thread)
{
	return thread->pid;
}

nanoseconds platform_thread_cpu_time(struct platform_thread *thread, enum platform_cpu_clock clock)
{
	return clock_read(PROCESS_CLOCK(
		thread->pid, clock == PLATFORM_CPU_USER ? HOST_CLOCK_USER : HOST_CLOCK_TOTAL));
}
