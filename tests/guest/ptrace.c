/* What strace and gdb ask of ptrace. */
#include <elf.h>
#include <fcntl.h>
#include <pthread.h>
#include <stddef.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "tests/guest/signals.h"

#define SYSCALL_STOP (SIGTRAP | 0x80)
#define EVENT(name) (SIGTRAP | PTRACE_EVENT_##name << 8)
#define BREAKPOINT 0xcc

/* Gives a traced child, stopped just before the statements. */
#define SPAWN_TRACED(options, ...)                                                               \
	({                                                                                       \
		pid_t traced_ =                                                                  \
			SPAWN(OK(ptrace(PTRACE_TRACEME)); kill(getpid(), SIGSTOP); __VA_ARGS__); \
		CHECK_EQ(next_stop(traced_), SIGSTOP);                                           \
		OK(ptrace(PTRACE_SETOPTIONS, traced_, 0, options));                              \
		traced_;                                                                         \
	})

static int next_stop(pid_t tid)
{
	int status;

	CHECK_EQ(waitpid(tid, &status, __WALL), tid);
	CHECK(WIFSTOPPED(status));
	return status >> 8;
}

static int run_to_stop(pid_t tid, int request)
{
	OK(ptrace(request, tid, 0, 0));
	return next_stop(tid);
}

static int run_to_end(pid_t tid)
{
	OK(ptrace(PTRACE_CONT, tid, 0, 0));
	return reap(tid);
}

static struct user_regs_struct registers(pid_t tid)
{
	struct user_regs_struct regs;

	OK(ptrace(PTRACE_GETREGS, tid, 0, &regs));
	return regs;
}

static long event_message(pid_t tid)
{
	long message;

	OK(ptrace(PTRACE_GETEVENTMSG, tid, 0, &message));
	return message;
}

TEST(ptrace_refuses_strangers_and_running_tracees)
{
	pid_t child = SPAWN(pause());

	CHECK_ERRNO(ptrace(PTRACE_ATTACH, getpid(), 0, 0), EPERM);
	CHECK_ERRNO(ptrace(PTRACE_CONT, child, 0, 0), ESRCH);
	CHECK_EQ(reap(SPAWN(OK(setuid(1234));
			    CHECK_ERRNO(ptrace(PTRACE_SEIZE, child, 0, 0), EPERM))),
		 0);
	OK(ptrace(PTRACE_SEIZE, child, 0, 0));
	CHECK_ERRNO(ptrace(PTRACE_ATTACH, child, 0, 0), EPERM);
	CHECK_ERRNO(ptrace(PTRACE_CONT, child, 0, 0), ESRCH);
}

TEST(tracer_can_suppress_or_replace_a_signal)
{
	pid_t child = SPAWN_TRACED(0, raise(SIGUSR1); raise(SIGUSR1));
	siginfo_t info;

	CHECK_EQ(run_to_stop(child, PTRACE_CONT), SIGUSR1);
	OK(ptrace(PTRACE_GETSIGINFO, child, 0, &info));
	CHECK_EQ(info.si_code, SI_TKILL);
	OK(ptrace(PTRACE_CONT, child, 0, 0));
	OK(waitid(P_PID, child, &info, WEXITED));
	CHECK_EQ(info.si_code, CLD_TRAPPED);
	OK(ptrace(PTRACE_CONT, child, 0, SIGTERM));
	CHECK_EQ(reap(child), -SIGTERM);
}

TEST(tracer_sees_and_rewrites_syscalls)
{
	pid_t child = SPAWN_TRACED(PTRACE_O_TRACESYSGOOD, CHECK_EQ(syscall(SYS_close, 99), 123));
	struct __ptrace_syscall_info info;

	CHECK_EQ(run_to_stop(child, PTRACE_SYSCALL), SYSCALL_STOP);
	CHECK_EQ(ptrace(PTRACE_GET_SYSCALL_INFO, child, sizeof(info), &info), 80);
	CHECK_EQ(info.entry.nr, SYS_close);
	CHECK_EQ(info.entry.args[0], 99);
	CHECK_EQ(registers(child).rax, -ENOSYS);
	OK(ptrace(PTRACE_POKEUSER, child, offsetof(struct user, regs.orig_rax), SYS_getpid));
	CHECK_EQ(run_to_stop(child, PTRACE_SYSCALL), SYSCALL_STOP);
	OK(ptrace(PTRACE_GET_SYSCALL_INFO, child, sizeof(info), &info));
	CHECK_EQ(info.op, PTRACE_SYSCALL_INFO_EXIT);
	CHECK_EQ(info.exit.rval, child);
	OK(ptrace(PTRACE_POKEUSER, child, offsetof(struct user, regs.rax), 123));
	CHECK_EQ(run_to_end(child), 0);
}

/* Takes a syscall number. Its first instructions are 2, 2 and 1 bytes long. */
long stepped_call(long number);
asm(".text\nstepped_call: mov %edi, %eax; syscall; nop; ret");

TEST(breakpoint_hits_and_steps_cross_a_syscall)
{
	pid_t child = SPAWN_TRACED(0, CHECK_EQ(stepped_call(SYS_getpid), getpid()));
	long original = ptrace(PTRACE_PEEKTEXT, child, stepped_call, 0);
	char path[32];

	OK(ptrace(PTRACE_POKETEXT, child, stepped_call, (original & ~0xffL) | BREAKPOINT));
	CHECK_EQ(run_to_stop(child, PTRACE_CONT), SIGTRAP);

	struct user_regs_struct regs = registers(child);

	CHECK_EQ(--regs.rip, stepped_call);
	OK(ptrace(PTRACE_SETREGS, child, 0, &regs));
	snprintf(path, sizeof(path), "/proc/%d/mem", child);
	CHECK_EQ(pwrite(OK(open(path, O_RDWR)), &original, 1, regs.rip), 1);
	for (const char *offset = "\2\4\5"; *offset; offset++) {
		CHECK_EQ(run_to_stop(child, PTRACE_SINGLESTEP), SIGTRAP);
		CHECK_EQ(registers(child).rip, regs.rip + *offset);
		CHECK_EQ(registers(child).eflags & 0x100, 0);
	}
	CHECK_ERRNO(ptrace(PTRACE_PEEKDATA, child, 0, 0), EIO);
	CHECK_EQ(run_to_end(child), 0);
}

static void trap_with_vector(void)
{
	long value = 11;

	asm volatile("movq %0, %%xmm7; int3; movq %%xmm7, %0" : "+r"(value)::"xmm7");
	CHECK_EQ(value, 22);
}

TEST(tracer_reads_and_writes_vector_registers)
{
	static union {
		struct user_fpregs_struct legacy;
		char bytes[1 << 14];
	} state;
	struct iovec whole = { &state, sizeof(state) };
	pid_t child = SPAWN_TRACED(0, trap_with_vector());

	CHECK_EQ(run_to_stop(child, PTRACE_CONT), SIGTRAP);
	OK(ptrace(PTRACE_GETREGSET, child, NT_X86_XSTATE, &whole));
	CHECK(whole.iov_len > sizeof(state.legacy));
	CHECK_EQ(state.legacy.xmm_space[4 * 7], 11);
	state.legacy.xmm_space[4 * 7] = 22;
	OK(ptrace(PTRACE_SETFPREGS, child, 0, &state));
	CHECK_EQ(run_to_end(child), 0);
}

TEST(tracer_follows_fork_exec_and_exit)
{
	pid_t child = SPAWN_TRACED(PTRACE_O_TRACEFORK | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT,
				   block_signal(SIGCHLD);
				   CHECK_EQ(reap(SPAWN(execlp("false", "false", NULL))), 1));

	CHECK_EQ(run_to_stop(child, PTRACE_CONT), EVENT(FORK));

	pid_t grandchild = event_message(child);

	OK(ptrace(PTRACE_DETACH, child, 0, 0));
	CHECK_EQ(next_stop(grandchild), SIGSTOP);
	CHECK_EQ(run_to_stop(grandchild, PTRACE_CONT), EVENT(EXEC));
	CHECK_EQ(run_to_stop(grandchild, PTRACE_CONT), EVENT(EXIT));
	CHECK_EQ(event_message(grandchild), W_EXITCODE(1, 0));
	CHECK_EQ(run_to_end(grandchild), 1);
	CHECK_EQ(reap(child), 0);
}

static void *exit_process(void *argument)
{
	_exit(4);
}

TEST(traced_leader_is_reported_after_its_threads)
{
	pthread_t thread;
	pid_t child = SPAWN_TRACED(
		PTRACE_O_TRACECLONE, pthread_create(&thread, NULL, exit_process, NULL); pause());

	CHECK_EQ(run_to_stop(child, PTRACE_CONT), EVENT(CLONE));

	pid_t tid = event_message(child);

	CHECK_EQ(next_stop(tid), SIGSTOP);
	OK(ptrace(PTRACE_CONT, tid, 0, 0));
	CHECK_EQ(waitpid(-1, NULL, __WALL), tid);
	CHECK_EQ(reap(child), 4);
}

TEST(seized_task_can_be_interrupted_and_listened_to)
{
	pid_t child = SPAWN(pause());

	await_sleep(child);
	OK(ptrace(PTRACE_SEIZE, child, 0, 0));
	OK(ptrace(PTRACE_INTERRUPT, child, 0, 0));
	CHECK_EQ(next_stop(child), EVENT(STOP));
	OK(kill(child, SIGSTOP));
	CHECK_EQ(run_to_stop(child, PTRACE_CONT), SIGSTOP);
	OK(ptrace(PTRACE_CONT, child, 0, SIGSTOP));
	CHECK_EQ(next_stop(child), SIGSTOP | PTRACE_EVENT_STOP << 8);
	OK(ptrace(PTRACE_LISTEN, child, 0, 0));
	OK(kill(child, SIGCONT));
	CHECK_EQ(next_stop(child), EVENT(STOP));
	CHECK_EQ(run_to_stop(child, PTRACE_CONT), SIGCONT);
	OK(ptrace(PTRACE_DETACH, child, 0, 0));
	await_sleep(child);
	OK(kill(child, SIGTERM));
	CHECK_EQ(reap(child), -SIGTERM);
}

TEST(stopped_process_stays_stopped_across_attach_and_detach)
{
	pid_t child = SPAWN(raise(SIGSTOP));

	CHECK_EQ(waitpid(child, NULL, WUNTRACED), child);
	OK(ptrace(PTRACE_ATTACH, child, 0, 0));
	CHECK_EQ(registers(child).orig_rax, SYS_tgkill);
	CHECK_EQ(next_stop(child), SIGSTOP);
	OK(ptrace(PTRACE_DETACH, child, 0, 0));
	usleep(10000);
	CHECK_EQ(waitpid(child, NULL, WNOHANG), 0);
	OK(kill(child, SIGCONT));
	CHECK_EQ(reap(child), 0);
}

TEST(exitkill_ends_the_tracee_with_its_tracer)
{
	pid_t child = SPAWN(pause());

	CHECK_EQ(reap(SPAWN(OK(ptrace(PTRACE_SEIZE, child, 0, PTRACE_O_EXITKILL)))), 0);
	CHECK_EQ(reap(child), -SIGKILL);
}

TEST(tracer_reads_and_changes_signal_state)
{
	pid_t child = SPAWN_TRACED(0, raise(SIGUSR2));
	uint64_t mask = 1 << (SIGUSR1 - 1) | 1 << (SIGKILL - 1);
	struct __ptrace_peeksiginfo_args range = { 0, PTRACE_PEEKSIGINFO_SHARED, 2 };
	siginfo_t infos[2];

	CHECK_ERRNO(ptrace(PTRACE_SETSIGMASK, child, 4, &mask), EINVAL);
	OK(ptrace(PTRACE_SETSIGMASK, child, sizeof(mask), &mask));
	OK(ptrace(PTRACE_GETSIGMASK, child, sizeof(mask), &mask));
	CHECK_EQ(mask, 1 << (SIGUSR1 - 1));
	OK(sigqueue(child, SIGUSR1, (union sigval){ 7 }));
	CHECK_EQ(ptrace(PTRACE_PEEKSIGINFO, child, &range, infos), 1);
	CHECK_EQ(infos[0].si_int, 7);
	range.off = 1;
	CHECK_EQ(ptrace(PTRACE_PEEKSIGINFO, child, &range, infos), 0);

	CHECK_EQ(run_to_stop(child, PTRACE_CONT), SIGUSR2);
	OK(ptrace(PTRACE_SETSIGINFO, child, 0, &infos[0]));
	OK(ptrace(PTRACE_GETSIGINFO, child, 0, &infos[1]));
	CHECK_EQ(infos[1].si_int, 7);
	OK(ptrace(PTRACE_KILL, child, 0, 0));
	CHECK_EQ(reap(child), -SIGKILL);
}

TEST(user_area_holds_registers_and_debug_addresses)
{
	pid_t child = SPAWN_TRACED(0);
	size_t debug = offsetof(struct user, u_debugreg);

	CHECK_EQ(ptrace(PTRACE_PEEKUSER, child, offsetof(struct user, regs.rip), 0),
		 registers(child).rip);
	CHECK_ERRNO(ptrace(PTRACE_PEEKUSER, child, 1, 0), EIO);
	CHECK_ERRNO(ptrace(PTRACE_PEEKUSER, child, 4096, 0), EIO);
	OK(ptrace(PTRACE_POKEUSER, child, debug, 0x10000));
	CHECK_EQ(ptrace(PTRACE_PEEKUSER, child, debug, 0), 0x10000);
	CHECK_ERRNO(ptrace(PTRACE_POKEUSER, child, debug, -4096L), EINVAL);
	CHECK_ERRNO(ptrace(PTRACE_POKEUSER, child, debug + 4 * sizeof(long), 0), EIO);
	CHECK_EQ(run_to_end(child), 0);
}
