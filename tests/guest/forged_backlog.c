/* What a guest writes in its own channel does not get a call past its seccomp filter. */
#include <cpuid.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/prctl.h>

#include "platform/stub/abi.h"
#include "tests/guest/harness.h"

static volatile struct channel *own_channel(void)
{
	struct channel *channel = NULL;
	unsigned features, unused;

	if (__get_cpuid_count(7, 0, &unused, &features, &unused, &unused) &&
	    features & bit_FSGSBASE)
		__asm__ volatile("rdgsbase %0" : "=r"(channel));
	if (!channel)
		test_skip("no stub answers calls here");
	return channel;
}

static void forbid(unsigned number)
{
	struct sock_filter program[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ, number, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	OK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	OK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
		 &(struct sock_fprog){ ARRAY_SIZE(program), program }));
}

static void forge_ignoring(int signo)
{
	for (int i = 0; i < 10; i++)
		CHECK(signal(signo, SIG_DFL) != SIG_ERR);
	forbid(SYS_rt_sigaction);
	own_channel()->signals.changes[0] = (struct signal_change){ signo, { (uint64_t)SIG_IGN } };
	own_channel()->signal_state = SIGNAL_BACKLOG_OPEN | 1;
	OK(sched_yield());
}

TEST(forged_sigaction_does_not_pass_a_filter)
{
	own_channel();
	CHECK_EQ(reap(SPAWN(forge_ignoring(SIGUSR1), kill(getpid(), SIGUSR1))), -SIGUSR1);
}

TEST(forged_epoll_ctl_does_not_pass_a_filter)
{
	volatile struct epoll_backlog *backlog = &own_channel()->epoll;
	struct epoll_event event = { EPOLLOUT };
	int epoll = OK(epoll_create1(0)), ends[2];

	OK(pipe(ends));
	OK(epoll_ctl(epoll, EPOLL_CTL_ADD, ends[1], &event));
	forbid(SYS_epoll_ctl);
	backlog->changes[0] = (struct epoll_change){ EPOLL_CTL_DEL, ends[1] };
	backlog->count = 1;
	CHECK_EQ(epoll_wait(epoll, &event, 1, 0), 1);
}
