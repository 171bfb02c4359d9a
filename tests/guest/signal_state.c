/* A signal meets the mask and action of that moment, however often they have changed. */
#include <sched.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/mman.h>

#include "tests/guest/signals.h"

enum {
	ROUNDS = 100
};

static void change_often(void)
{
	for (int i = 0; i < ROUNDS; i++) {
		struct sigaction action = { .sa_handler = i % 2 ? SIG_DFL : SIG_IGN,
					    .sa_flags = SA_RESTART | 0x400 /* unknown */ };
		struct sigaction found;

		sigfillset(&action.sa_mask);
		OK(sigaction(SIGUSR2, &action, NULL));
		OK(sigaction(SIGUSR2, NULL, &found));
		CHECK(found.sa_handler == action.sa_handler && !(found.sa_flags & 0x400));
		CHECK(sigismember(&found.sa_mask, SIGINT) && !sigismember(&found.sa_mask, SIGKILL));
		OK(sigprocmask(i % 2 ? SIG_UNBLOCK : SIG_BLOCK, only(SIGUSR2), NULL));
		block_signal(SIGKILL);
		CHECK(is_blocked(SIGUSR2) == !(i % 2) && !is_blocked(SIGKILL));
	}
}

TEST(much_changed_signal_state_still_checks_its_arguments)
{
	uint64_t set = 0;

	change_often();
	CHECK_ERRNO(sigaction(SIGSTOP, &(struct sigaction){ 0 }, NULL), EINVAL);
	CHECK_ERRNO(syscall(SYS_rt_sigaction, 65, NULL, NULL, 8), EINVAL);
	CHECK_ERRNO(syscall(SYS_rt_sigaction, SIGUSR1, 8, NULL, 8), EFAULT);
	CHECK_ERRNO(syscall(SYS_rt_sigprocmask, 3, &set, NULL, 8), EINVAL);
	CHECK_ERRNO(syscall(SYS_rt_sigprocmask, SIG_BLOCK, &set, NULL, 4), EINVAL);
	CHECK_ERRNO(syscall(SYS_rt_sigprocmask, SIG_BLOCK, only(SIGUSR1), 8, 8), EFAULT);
	CHECK(is_blocked(SIGUSR1));
}

static int ignore_and_exec(void *unused)
{
	signal(SIGUSR1, SIG_IGN);
	return execl("/bin/true", "true", NULL);
}

TEST(much_changed_signal_state_follows_a_child_that_shared_it)
{
	static _Alignas(16) char stack[1 << 16];
	struct sigaction found;

	change_often();

	pid_t child = OK(clone(ignore_and_exec, stack + sizeof(stack),
			       CLONE_VM | CLONE_SIGHAND | CLONE_VFORK | SIGCHLD, NULL));

	OK(sigaction(SIGUSR1, NULL, &found));
	CHECK(found.sa_handler == SIG_IGN);
	CHECK_EQ(reap(child), 0);
}

TEST(much_changed_signal_state_follows_delivery_and_fork)
{
	struct sigaction found;

	change_often();
	catch_signal(SIGUSR1, SA_RESETHAND);
	block_signal(SIGUSR1);
	CHECK_EQ(reap(SPAWN(CHECK(is_blocked(SIGUSR1)))), 0);
	OK(raise(SIGUSR1));
	CHECK_EQ(caught.count, 0);
	OK(sigprocmask(SIG_UNBLOCK, only(SIGUSR1), NULL));
	CHECK(caught.count == 1 && sigismember(&caught.mask, SIGUSR1) && !is_blocked(SIGUSR1));
	OK(sigaction(SIGUSR1, NULL, &found));
	CHECK(found.sa_handler == SIG_DFL);
}

/* The child makes no other syscall between its change and the signal. Returns as reap(). */
static int signal_after(void (*change)(void), void (*then)(void))
{
	atomic_int *stage =
		OK(mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
	pid_t child = SPAWN(change_often(); change(); *stage = 1; while (*stage != 2); then());

	while (*stage != 1)
		usleep(200);
	OK(kill(child, SIGUSR1));
	*stage = 2;
	return reap(child);
}

static void block(void)
{
	block_signal(SIGUSR1);
}

static void catch_blocked(void)
{
	catch_signal(SIGUSR1, 0);
	block();
}

static void ignore(void)
{
	signal(SIGUSR1, SIG_IGN);
}

static void stop_ignoring(void)
{
	ignore();
	usleep(1);
	signal(SIGUSR1, SIG_DFL);
}

static void expect_pending(void)
{
	CHECK(is_pending(SIGUSR1));
}

static void expect_none(void)
{
	signal(SIGUSR1, SIG_DFL);
	CHECK(!is_pending(SIGUSR1));
}

static void expect_on_unblocking(void)
{
	OK(sigprocmask(SIG_UNBLOCK, only(SIGUSR1), NULL));
	CHECK_EQ(caught.count, 1);
}

TEST(signal_from_another_process_meets_the_latest_change)
{
	for (int i = 0; i < 5; i++) {
		CHECK_EQ(signal_after(block, expect_pending), 0);
		CHECK_EQ(signal_after(catch_blocked, expect_on_unblocking), 0);
		CHECK_EQ(signal_after(ignore, expect_none), 0);
		CHECK_EQ(signal_after(stop_ignoring, expect_none), -SIGUSR1);
	}
}
