/* Making, ending and waiting for processes and threads. */
#include <fcntl.h>
#include <linux/sched.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>

#include "harness.h"

static _Noreturn void sleep_for_ever(void)
{
	for (;;)
		pause();
}

static void *thread_sleeps(void *unused)
{
	sleep_for_ever();
}

static pthread_t start_thread(void *(*run)(void *), void *argument)
{
	pthread_t thread;

	CHECK_EQ(pthread_create(&thread, NULL, run, argument), 0);
	return thread;
}

static void await_signal(int signo)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, signo);
	CHECK_EQ(sigwaitinfo(&set, NULL), signo);
}

static void block_signal(int signo)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, signo);
	OK(sigprocmask(SIG_BLOCK, &set, NULL));
}

TEST(fork_copies_memory_and_names_the_parent)
{
	static volatile int value = 1;
	pid_t parent = getpid();

	CHECK_EQ(reap(SPAWN(CHECK_EQ(getppid(), parent); _exit(0x100 | ++value))), 2);
	CHECK_EQ(value, 1);
	CHECK_ERRNO(wait(NULL), ECHILD);
}

static int set_flag(void *flag)
{
	usleep(1000);
	*(volatile int *)flag = 1;
	return 0;
}

TEST(vfork_parent_waits_and_shares_memory)
{
	static char stack[1 << 16];
	int flag = 0;
	pid_t child =
		OK(clone(set_flag, stack + sizeof(stack), CLONE_VM | CLONE_VFORK | SIGCHLD, &flag));

	CHECK_EQ(flag, 1);
	CHECK_EQ(reap(child), 0);
}

TEST(clone_refuses_contradictory_flags)
{
	CHECK_ERRNO(syscall(SYS_clone, CLONE_THREAD | CLONE_VM, 0, 0, 0, 0), EINVAL);
	CHECK_ERRNO(syscall(SYS_clone, CLONE_SIGHAND, 0, 0, 0, 0), EINVAL);
	CHECK_ERRNO(syscall(SYS_clone, CLONE_NEWNS | CLONE_FS, 0, 0, 0, 0), EINVAL);
	CHECK_ERRNO(syscall(SYS_clone, CLONE_NEWNET | SIGCHLD, 0, 0, 0, 0), EPERM);
	CHECK_ERRNO(syscall(SYS_clone3, &(struct clone_args){ .stack_size = 1 },
			    sizeof(struct clone_args)),
		    EINVAL);
}

TEST(child_without_sigchld_needs_wclone)
{
	pid_t child = OK(syscall(SYS_clone, 0, 0, 0, 0, 0));

	if (!child)
		_exit(0);
	CHECK_ERRNO(waitpid(child, NULL, 0), ECHILD);
	CHECK_EQ(waitpid(child, NULL, __WCLONE), child);
}

TEST(clone_parent_makes_a_sibling)
{
	pid_t parent = getpid();

	CHECK_EQ(reap(SPAWN(if (!OK(syscall(SYS_clone, CLONE_PARENT | SIGCHLD, 0, 0, 0, 0)))
				    CHECK_EQ(getppid(), parent))),
		 0);
	OK(wait(NULL));
}

TEST(shared_descriptors_part_at_unshare)
{
	int first = OK(dup(0)), second = OK(dup(0));
	pid_t child = OK(syscall(SYS_clone, CLONE_FILES | SIGCHLD, 0, 0, 0, 0));

	if (!child) {
		close(first);
		OK(unshare(CLONE_FILES));
		_exit(close(second));
	}
	CHECK_EQ(reap(child), 0);
	CHECK_ERRNO(close(first), EBADF);
	OK(close(second));
}

TEST(wnowait_leaves_the_zombie)
{
	pid_t child = SPAWN(_exit(7));
	siginfo_t info;

	OK(waitid(P_PID, child, &info, WEXITED | WNOWAIT));
	CHECK_EQ(info.si_code, CLD_EXITED);
	CHECK_EQ(info.si_status, 7);
	CHECK_ERRNO(waitid(P_PID, child, &info, WSTOPPED | WNOHANG), ECHILD);
	OK(kill(child, 0));
	CHECK_EQ(reap(child), 7);
	CHECK_ERRNO(kill(child, 0), ESRCH);
}

TEST(wait_selects_by_process_group)
{
	pid_t sleeper = SPAWN(sleep_for_ever()), quitter = SPAWN();

	OK(setpgid(sleeper, 0));
	CHECK_EQ(waitpid(-sleeper, NULL, WNOHANG), 0);
	CHECK_EQ(waitpid(0, NULL, 0), quitter);
	OK(kill(-sleeper, SIGKILL));
	CHECK_EQ(waitpid(-sleeper, NULL, 0), sleeper);
}

TEST(ignoring_sigchld_leaves_no_zombie)
{
	signal(SIGCHLD, SIG_IGN);
	SPAWN();
	CHECK_ERRNO(wait(NULL), ECHILD);
}

TEST(exit_group_ends_every_thread)
{
	CHECK_EQ(reap(SPAWN(start_thread(thread_sleeps, NULL); _exit(9))), 9);
}

static void *outlive_leader(void *leader)
{
	CHECK_EQ(pthread_join((pthread_t)leader, NULL), 0);
	_exit(5);
}

TEST(process_outlives_its_leader)
{
	CHECK_EQ(reap(SPAWN(start_thread(outlive_leader, (void *)pthread_self());
			    syscall(SYS_exit, 1))),
		 5);
}

TEST(orphan_goes_to_the_subreaper_with_its_death_signal)
{
	pid_t reaper = getpid();
	int ready[2], status;

	OK(prctl(PR_SET_CHILD_SUBREAPER, 1));
	OK(pipe(ready));
	block_signal(SIGUSR1);

	pid_t middle = OK(fork());

	if (!middle) {
		SPAWN(OK(prctl(PR_SET_PDEATHSIG, SIGUSR1)); OK(write(ready[1], "", 1));
		      await_signal(SIGUSR1); _exit(getppid() == reaper ? 3 : 4));
		_exit(read(ready[0], &status, 1));
	}
	CHECK_EQ(reap(middle), 1);
	OK(wait(&status));
	CHECK_EQ(WEXITSTATUS(status), 3);
}

TEST(parent_death_signal_needs_the_right_to_kill)
{
	int ready[2], status;

	OK(prctl(PR_SET_CHILD_SUBREAPER, 1));
	OK(pipe(ready));

	pid_t reaper = getpid(), middle = OK(fork());

	if (!middle) {
		SPAWN({
			OK(prctl(PR_SET_PDEATHSIG, SIGKILL));
			OK(write(ready[1], "", 1));
			while (getppid() != reaper)
				usleep(1000);
			usleep(10000);
		});
		OK(read(ready[0], &status, 1));
		_exit(setuid(65534));
	}
	CHECK_EQ(reap(middle), 0);
	OK(wait(&status));
	CHECK_EQ(status, 0);
}

TEST(stopped_group_is_hung_up_when_orphaned)
{
	int status;

	OK(prctl(PR_SET_CHILD_SUBREAPER, 1));

	pid_t shell = OK(fork());

	if (!shell) {
		OK(setsid());
		OK(waitpid(SPAWN(OK(setpgid(0, 0)); raise(SIGSTOP)), NULL, WUNTRACED));
		_exit(0);
	}
	CHECK_EQ(reap(shell), 0);
	OK(wait(&status));
	CHECK_EQ(WTERMSIG(status), SIGHUP);
}

static void check_new_session(void)
{
	pid_t old_group = getpgrp();

	CHECK_EQ(setsid(), getpid());
	CHECK_EQ(getsid(0), getpid());
	CHECK_ERRNO(setsid(), EPERM);
	CHECK_ERRNO(setpgid(0, old_group), EPERM);
	CHECK_ERRNO(setpgid(getppid(), 0), ESRCH);
}

TEST(groups_stay_within_their_session)
{
	CHECK_EQ(reap(SPAWN(check_new_session())), 0);
	CHECK_EQ(reap(SPAWN(OK(setpgid(0, 0)); CHECK_ERRNO(setsid(), EPERM))), 0);
}

TEST(pidfd_signals_polls_and_waits)
{
	pid_t child = SPAWN(sleep_for_ever());
	int fd = OK(syscall(SYS_pidfd_open, child, O_NONBLOCK));
	struct pollfd watch = { fd, POLLIN };
	siginfo_t info;

	CHECK_EQ(poll(&watch, 1, 0), 0);
	CHECK_ERRNO(waitid(P_PIDFD, fd, &info, WEXITED), EAGAIN);
	OK(close(OK(syscall(SYS_pidfd_getfd, fd, 0, 0))));
	OK(syscall(SYS_pidfd_send_signal, fd, SIGTERM, NULL, 0));
	CHECK_EQ(poll(&watch, 1, -1), 1);
	OK(waitid(P_PIDFD, fd, &info, WEXITED));
	CHECK_EQ(info.si_status, SIGTERM);
	CHECK_ERRNO(syscall(SYS_pidfd_send_signal, fd, 0, NULL, 0), ESRCH);
}

TEST(pidfd_remembers_the_exit_status)
{
	struct {
		uint64_t mask, cgroup;
		int tid, pid, parent, ids[8], status;
	} info = { 0 };
	const unsigned get_info = _IOWR(0xff, 11, info), exit_wanted = 8;
	pid_t child = SPAWN(_exit(3));
	int fd = OK(syscall(SYS_pidfd_open, child, 0));

	if (ioctl(fd, get_info, &info))
		test_skip("PIDFD_GET_INFO needs Linux 6.13");
	CHECK_EQ(info.parent, getpid());
	CHECK_EQ(reap(child), 3);
	info.mask = exit_wanted;
	if (ioctl(fd, get_info, &info))
		test_skip("PIDFD_INFO_EXIT needs Linux 6.15");
	CHECK_EQ(WEXITSTATUS(info.status), 3);
}

TEST(clone3_gives_a_pidfd)
{
	int fd = -1;
	struct clone_args args = { CLONE_PIDFD, (unsigned long)&fd, .exit_signal = SIGCHLD };
	siginfo_t info;

	if (!OK(syscall(SYS_clone3, &args, sizeof(args))))
		_exit(6);
	CHECK_EQ(fcntl(fd, F_GETFD), FD_CLOEXEC);
	OK(waitid(P_PIDFD, fd, &info, WEXITED));
	CHECK_EQ(info.si_status, 6);
}

static void use_time_and_memory(size_t size)
{
	memset(OK(mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)), 1,
	       size);
	while (clock() < CLOCKS_PER_SEC / 50)
		continue;
}

TEST(usage_of_children_reaches_the_parent)
{
	const long size = 16 << 20;
	struct rusage usage;

	CHECK_EQ(reap(SPAWN(reap(SPAWN(use_time_and_memory(size))))), 0);
	OK(getrusage(RUSAGE_CHILDREN, &usage));
	CHECK(usage.ru_maxrss >= size / 2048);
	CHECK(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec >= 15000);
	use_time_and_memory(size);
	OK(getrusage(RUSAGE_SELF, &usage));
	CHECK(usage.ru_maxrss >= size / 2048);
	CHECK(usage.ru_minflt > 0);
}

TEST(process_limit_counts_by_user)
{
	OK(setuid(47100 + getpid() % 1000));
	OK(setrlimit(RLIMIT_NPROC, &(struct rlimit){ 2, 2 }));

	pid_t child = SPAWN();

	CHECK_ERRNO(fork(), EAGAIN);
	CHECK_EQ(reap(child), 0);
	CHECK_EQ(reap(SPAWN()), 0);
}

static void touch_pages(size_t count)
{
	char *memory = OK(mmap(NULL, count * 4096, PROT_READ | PROT_WRITE,
			       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));

	madvise(memory, count * 4096, MADV_NOHUGEPAGE);
	for (size_t i = 0; i < count; i++)
		memory[i * 4096] = 1;
}

TEST(faults_of_a_child_and_a_grandchild_are_counted_once_reaped)
{
	const long pages = 2000;
	struct rusage usage;

	CHECK_EQ(reap(SPAWN(touch_pages(pages))), 0);
	OK(getrusage(RUSAGE_CHILDREN, &usage));
	CHECK(usage.ru_minflt >= pages && usage.ru_minflt < 2 * pages);

	OK(wait4(SPAWN(reap(SPAWN(touch_pages(pages)))), NULL, 0, &usage));
	CHECK(usage.ru_minflt >= pages && usage.ru_minflt < 2 * pages);
	OK(getrusage(RUSAGE_CHILDREN, &usage));
	CHECK(usage.ru_minflt >= 2 * pages && usage.ru_maxrss >= pages * 4);
}
