/* Filters that a guest puts on itself. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "tests/guest/signals.h"

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define RETURN(verdict) BPF_STMT(BPF_RET | BPF_K, verdict)
#define INSTALL(flags, ...)                                   \
	install(flags, (struct sock_filter[]){ __VA_ARGS__ }, \
		sizeof((struct sock_filter[]){ __VA_ARGS__ }) / sizeof(struct sock_filter))

static long install(unsigned flags, struct sock_filter *program, size_t length)
{
	OK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags,
		       &(struct sock_fprog){ length, program });
}

/* getppid is among the calls that a stub may answer by itself. */
static void judge_getppid(unsigned flags, unsigned verdict)
{
	CHECK_EQ(INSTALL(flags, LOAD(nr), BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_getppid, 0, 1),
			 RETURN(verdict), RETURN(SECCOMP_RET_ALLOW)),
		 0);
}

TEST(seccomp_needs_no_new_privileges_and_a_sound_program)
{
	struct sock_filter allow = RETURN(SECCOMP_RET_ALLOW);

	CHECK_ERRNO(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 1, &allow }),
		    EACCES);
	CHECK_ERRNO(INSTALL(0, LOAD(nr)), EINVAL);
	CHECK_ERRNO(INSTALL(0, BPF_STMT(BPF_LD | BPF_ABS, 64), allow), EINVAL);
	CHECK_ERRNO(INSTALL(0, BPF_STMT(BPF_JMP | BPF_JA, 1), allow), EINVAL);
	CHECK_ERRNO(INSTALL(0, BPF_STMT(BPF_LD | BPF_MEM, 0), allow), EINVAL);
	CHECK_ERRNO(INSTALL(0, BPF_STMT(BPF_ALU | BPF_DIV, 0), allow), EINVAL);
	CHECK_ERRNO(INSTALL(0, BPF_STMT(BPF_ALU | BPF_MOD, 3), allow), EINVAL);
}

TEST(seccomp_applies_to_a_hot_call_and_to_children)
{
	for (int i = 0; i < 1000; i++)
		OK(syscall(SYS_getppid));
	judge_getppid(0, SECCOMP_RET_ERRNO | EXDEV);
	judge_getppid(0, SECCOMP_RET_LOG);
	CHECK_ERRNO(syscall(SYS_getppid), EXDEV);
	CHECK_EQ(reap(SPAWN(CHECK_ERRNO(syscall(SYS_getppid), EXDEV))), 0);
	CHECK_EQ(prctl(PR_GET_SECCOMP), SECCOMP_MODE_FILTER);
}

TEST(seccomp_looks_at_the_arguments_of_every_call)
{
	OK(INSTALL(0, LOAD(args[0]), BPF_STMT(BPF_ALU | BPF_XOR, 0x55), BPF_STMT(BPF_ST, 3),
		   BPF_STMT(BPF_LDX | BPF_MEM, 3), BPF_STMT(BPF_LD | BPF_IMM, 0x7654 ^ 0x55),
		   BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_X, 0, 0, 1), RETURN(SECCOMP_RET_ERRNO | EXDEV),
		   RETURN(SECCOMP_RET_ALLOW)));
	CHECK_ERRNO(close(-1), EBADF);
	CHECK_ERRNO(close(0x7654), EXDEV);
}

static void answer_call(int signo, siginfo_t *info, void *context)
{
	CHECK_EQ(info->si_syscall, SYS_getppid);
	((ucontext_t *)context)->uc_mcontext.gregs[REG_RAX] = info->si_errno;
}

TEST(seccomp_trap_lets_a_handler_answer)
{
	handle_signal(SIGSYS, answer_call, 0);
	judge_getppid(0, SECCOMP_RET_TRAP | 777);
	CHECK_EQ(syscall(SYS_getppid), 777);
}

static void *call_getppid(void *gate)
{
	if (gate)
		pthread_barrier_wait(gate);
	return (void *)syscall(SYS_getppid);
}

TEST(seccomp_kills_a_thread_or_the_process)
{
	pthread_t thread;

	catch_signal(SIGSYS, 0);
	judge_getppid(0, SECCOMP_RET_KILL_THREAD);
	CHECK_EQ(reap(SPAWN(call_getppid(NULL))), -SIGSYS);
	CHECK_EQ(pthread_create(&thread, NULL, call_getppid, NULL), 0);
	CHECK_EQ(pthread_join(thread, NULL), 0);
	judge_getppid(0, SECCOMP_RET_KILL_PROCESS);
	CHECK_EQ(reap(SPAWN(pthread_create(&thread, NULL, call_getppid, NULL); pause())), -SIGSYS);
}

TEST(seccomp_can_filter_all_threads_at_once)
{
	pthread_barrier_t gate;
	pthread_t thread;
	void *result;

	pthread_barrier_init(&gate, NULL, 2);
	CHECK_EQ(pthread_create(&thread, NULL, call_getppid, &gate), 0);
	judge_getppid(SECCOMP_FILTER_FLAG_TSYNC, SECCOMP_RET_ERRNO | EXDEV);
	pthread_barrier_wait(&gate);
	CHECK_EQ(pthread_join(thread, &result), 0);
	CHECK_EQ(result, -1);
}

TEST(seccomp_strict_mode_allows_four_calls)
{
	if (prctl(PR_GET_SECCOMP))
		test_skip("the container already has a filter");
	CHECK_EQ(reap(SPAWN(OK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT)); syscall(SYS_exit, 3))),
		 3);
	CHECK_EQ(reap(SPAWN(OK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT)); getppid())), -SIGKILL);
}

TEST(seccomp_trace_needs_a_tracer)
{
	unsigned long message;
	int status;

	judge_getppid(0, SECCOMP_RET_TRACE | 5);
	CHECK_ERRNO(syscall(SYS_getppid), ENOSYS);

	pid_t child = SPAWN(OK(ptrace(PTRACE_TRACEME)); raise(SIGSTOP); OK(syscall(SYS_getppid)));

	OK(waitpid(child, &status, 0));
	OK(ptrace(PTRACE_SETOPTIONS, child, 0, PTRACE_O_TRACESECCOMP));
	OK(ptrace(PTRACE_CONT, child, 0, 0));
	OK(waitpid(child, &status, 0));
	CHECK_EQ(status >> 16, PTRACE_EVENT_SECCOMP);
	OK(ptrace(PTRACE_GETEVENTMSG, child, 0, &message));
	CHECK_EQ(message, 5);
	OK(ptrace(PTRACE_CONT, child, 0, 0));
	CHECK_EQ(reap(child), 0);
}
