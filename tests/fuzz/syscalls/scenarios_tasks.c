/* Programs to start from: tasks, their memory and signals, and what they share. */
#include <elf.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/msg.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "tests/fuzz/syscalls/script.h"

#define THREAD (CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM)
#define WRITABLE (PROT_READ | PROT_WRITE)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)
#define INSTRUCTION(code, constant) PAIR(code, constant)
#define WORD BUFFER(3)

static void handle(int signo, unsigned flags)
{
	CALL(rt_sigaction, signo, WORDS(HANDLER, SA_RESTORER | flags, HANDLER, 0), OUT, 8);
}

static void start_thread(void)
{
	CALL(clone, THREAD | CLONE_CHILD_CLEARTID, STACK(0), 0, BUFFER(6), 0);
}

SCENARIO(mappings)
{
	CALL(mmap, 0, 65536, WRITABLE, ANONYMOUS, -1, 0);
	CALL(mprotect, MAPPING(0, 2), 8192, PROT_READ);
	CALL(munmap, MAPPING(0, 6), 4096);
	CALL(madvise, MAPPING(0, 8), 8192, MADV_DONTFORK);
	CALL(madvise, MAPPING(0, 0), 4096, MADV_WIPEONFORK);
	CALL(mlock, MAPPING(0, 1), 8192);
	CALL(mremap, MAPPING(0, 4), 8192, 32768, MREMAP_MAYMOVE, 0);
	CALL(mincore, MAPPING(0, 0), 8192, OUT);
	CALL(mmap, MAPPING(0, 1), 8192, WRITABLE, MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
	CALL(mremap, MAPPING(0, 0), 4096, 4096, MREMAP_MAYMOVE | MREMAP_FIXED, MAPPING(2, 12));
	CALL(msync, MAPPING(0, 0), 4096, MS_SYNC);
	CALL(mseal, MAPPING(1, 1), 4096, 0);
	CALL(fork, 0);
	CALL(process_vm_readv, 2, WORDS(OUT, 100), 1, WORDS(MAPPING(0, 0), 100), 1, 0);
}

SCENARIO(growth)
{
	CALL(brk, 0);
	CALL(brk, MAPPING(0, 5));
	CALL(brk, MAPPING(1, 2));
	CALL(mlockall, MCL_CURRENT | MCL_FUTURE);
	CALL(mmap, 0x20000000, 4096, WRITABLE, ANONYMOUS | MAP_GROWSDOWN, -1, 0);
	ACT(FAULT, 0, SEGV_MAPERR, 0x1ffff000, 14);
	CALL(mprotect, MAPPING(0, 0), 4096, PROT_READ | PROT_GROWSDOWN);
	CALL(munlockall, 0);
}

static void patch(struct value code, size_t site)
{
	CALL(mmap, 0x20000000, 4096, WRITABLE, ANONYMOUS | MAP_FIXED, -1, 0);
	ACT(STORE, 0x20000040, code, code.number);
	CALL(mprotect, MAPPING(0, 0), 4096, PROT_READ | PROT_EXEC);
	ACT(JUMP, 0x20000040 + site);
	CALL(getpid, 0);
	CALL(fork, 0);
	CALL(mprotect, MAPPING(0, 0), 4096, WRITABLE);
}

SCENARIO(patch_before)
{
	patch(BYTES("\xb8\x27\0\0\0\x0f\x05\xc3"), 5);
}

SCENARIO(patch_after)
{
	patch(BYTES("\x31\xc0\x0f\x05\x48\x3d\0\xf0\xff\xff\xc3\x0f\x1f\x44\0\0\x0f\x1f\x84\0\0\0\0\0"),
	      2);
}

SCENARIO(signals)
{
	handle(SIGUSR1, SA_SIGINFO | SA_ONSTACK | SA_RESTART);
	CALL(sigaltstack, WORDS(ARENA + 8 * PAGE_SIZE, 0, 16384), OUT);
	CALL(tgkill, 1, 1, SIGUSR1);
	ACT(STORE, STACK(20), WORDS(0), 8);
	CALL(rt_sigreturn, 0);
	CALL(rt_sigprocmask, SIG_BLOCK, WORDS(PAIR(0x7000, 0xff)), OUT, 8);
	ACT(REPEAT, 2);
	CALL(rt_sigqueueinfo, 1, 35, INTS(35, 0, SI_QUEUE));
	CALL(rt_sigtimedwait, WORDS(-1), OUT, SOON, 8);
	CALL(signalfd4, -1, WORDS(-1), 8, 0);
	CALL(read, FD(0), OUT, 256);
	CALL(rt_sigsuspend, WORDS(0), 8);
}

SCENARIO(core_dump)
{
	CALL(prlimit64, 0, RLIMIT_CORE, WORDS(200000, 200000), OUT);
	CALL(fork, 0);
	ACT(TURN, 2);
	start_thread();
	ACT(FAULT, 0, SEGV_ACCERR, 0, 14);
	CALL(waitid, P_ALL, 0, OUT, WEXITED, BUFFER(1));
}

SCENARIO(timers)
{
	handle(SIGALRM, 0);
	CALL(timer_create, CLOCK_MONOTONIC, INTS(0, 0, SIGALRM, SIGEV_THREAD_ID, 1), OUT);
	CALL(timer_settime, 0, 0, WORDS(0, 1000000, 0, 1000000), OUT);
	CALL(nanosleep, WORDS(1, 0), OUT);
	CALL(timer_getoverrun, 0);
	CALL(timer_create, CLOCK_PROCESS_CPUTIME_ID, 0, OUT);
	CALL(timer_settime, 1, TIMER_ABSTIME, WORDS(0, 0, 0, 9000000), 0);
	CALL(setitimer, ITIMER_PROF, WORDS(0, 100, 0, 100), OUT);
	CALL(setrlimit, RLIMIT_CPU, WORDS(1, 2));
	CALL(alarm, 1);
	ACT(WAIT, 1500);
	CALL(timer_delete, 0);
	CALL(clock_nanosleep, CLOCK_PROCESS_CPUTIME_ID, 0, SOON, OUT);
}

SCENARIO(family)
{
	CALL(clone3, WORDS(CLONE_PIDFD, OUT, 0, 0, SIGCHLD), 64);
	ACT(TURN, 2);
	CALL(prctl, PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0);
	CALL(setsid, 0);
	start_thread();
	CALL(vfork, 0);
	ACT(TURN, 4);
	CALL(prctl, PR_SET_PDEATHSIG, SIGHUP, 0, 0, 0);
	CALL(execve, "/bin/script", WORDS("a", "b"), WORDS("a"));
	ACT(TURN, 3);
	CALL(execve, "/bin/program", 0, 0);
	ACT(TURN, 1);
	CALL(pidfd_getfd, FD(0), 0, 0);
	CALL(pidfd_send_signal, FD(0), SIGSTOP, 0, 0);
	CALL(wait4, -1, OUT, WUNTRACED, BUFFER(1));
	CALL(kill, 2, SIGKILL);
	CALL(waitid, P_PIDFD, FD(0), OUT, WEXITED, 0);
}

SCENARIO(identity)
{
	CALL(setgroups, 3, INTS(3, 1, 2));
	CALL(capset, INTS(0x20080522, 0), INTS(0xffff, 0xffff, 0xff));
	CALL(prctl, PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, 1, 0, 0);
	CALL(fork, 0);
	CALL(setregid, 1, 2);
	CALL(setuid, 1);
	CALL(kill, -1, SIGTERM);
	CALL(sched_setattr, 0, INTS(56, SCHED_BATCH), 0);
	CALL(sched_setaffinity, 0, 8, WORDS(-1));
	CALL(setpriority, PRIO_PGRP, 0, 5);
	CALL(open, "/bin/setuid", O_PATH, 0);
	CALL(execveat, FD(0), "", WORDS("a"), 0, AT_EMPTY_PATH);
}

SCENARIO(futexes)
{
	start_thread();
	start_thread();
	CALL(futex, WORD, FUTEX_WAIT, 0, 0, 0, 0);
	CALL(futex_waitv, WORDS(0, WORD, 2, 0, BUFFER(4), 2), 2, 0, 0, 0);
	CALL(futex, WORD, FUTEX_CMP_REQUEUE, 0, 1, BUFFER(4), 0);
	CALL(futex, BUFFER(4), FUTEX_WAKE_OP, 1, 1, WORD, FUTEX_OP(FUTEX_OP_ADD, 1, 0, 0));
}

SCENARIO(priority_inheritance)
{
	start_thread();
	start_thread();
	CALL(futex, BUFFER(4), FUTEX_WAIT_REQUEUE_PI, 0, 0, WORD, 0);
	CALL(futex, WORD, FUTEX_LOCK_PI, 0, 0, 0, 0);
	ACT(TURN, 3);
	CALL(futex, WORD, FUTEX_LOCK_PI, 0, 0, 0, 0);
	CALL(futex, BUFFER(4), FUTEX_CMP_REQUEUE_PI, 1, 1, WORD, 0);
	CALL(futex, WORD, FUTEX_UNLOCK_PI, 0, 0, 0, 0);
	ACT(TURN, 3);
	CALL(set_robust_list, WORDS(WORD, 0, WORD), 24);
	CALL(exit, 0);
}

SCENARIO(tracing)
{
	CALL(fork, 0);
	CALL(ptrace, PTRACE_SEIZE, 2, 0, 0x7f);
	CALL(ptrace, PTRACE_INTERRUPT, 2, 0, 0);
	CALL(wait4, -1, OUT, __WALL, 0);
	CALL(ptrace, PTRACE_GETREGS, 2, 0, OUT);
	CALL(ptrace, PTRACE_SETREGS, 2, 0, OUT);
	CALL(ptrace, PTRACE_GETREGSET, 2, NT_X86_XSTATE, WORDS(OUT, 4096));
	CALL(ptrace, PTRACE_POKETEXT, 2, 0x400000, 1);
	CALL(ptrace, PTRACE_POKEUSER, 2, 80, 1);
	CALL(ptrace, PTRACE_SYSCALL, 2, 0, 0);
	ACT(TURN, 2);
	CALL(fork, 0);
	CALL(ptrace, PTRACE_GET_SYSCALL_INFO, 2, 100, OUT);
	CALL(ptrace, PTRACE_CONT, 2, 0, 0);
	ACT(TURN, 2);
	CALL(ptrace, PTRACE_GETEVENTMSG, 2, 0, OUT);
	CALL(ptrace, PTRACE_DETACH, 2, 0, SIGSTOP);
}

SCENARIO(traced_exec)
{
	CALL(fork, 0);
	ACT(TURN, 2);
	CALL(ptrace, PTRACE_TRACEME, 0, 0, 0);
	start_thread();
	CALL(execve, "/bin/program", 0, 0);
	CALL(wait4, -1, OUT, 0, 0);
	CALL(ptrace, PTRACE_GETSIGINFO, 2, 0, OUT);
	CALL(ptrace, PTRACE_PEEKSIGINFO, 2, INTS(0, 0, 0, 2), OUT);
	CALL(ptrace, PTRACE_SINGLESTEP, 2, 0, SIGUSR1);
	CALL(wait4, -1, OUT, 0, 0);
}

SCENARIO(filters)
{
	handle(SIGSYS, SA_SIGINFO);
	start_thread();
	CALL(seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC,
	     WORDS(7, WORDS(INSTRUCTION(BPF_LD | BPF_W | BPF_ABS, 0), INSTRUCTION(BPF_ST, 1),
			    INSTRUCTION(BPF_LDX | BPF_MEM, 1),
			    INSTRUCTION(BPF_ALU | BPF_AND | BPF_X, 0),
			    INSTRUCTION(BPF_JMP | BPF_JEQ | 1 << 24, SYS_getppid),
			    INSTRUCTION(BPF_RET, SECCOMP_RET_TRAP),
			    INSTRUCTION(BPF_RET, SECCOMP_RET_ALLOW))));
	CALL(getppid, 0);
	CALL(fork, 0);
}

SCENARIO(semaphores)
{
	CALL(semget, 1, 3, IPC_CREAT | 0600);
	CALL(semctl, ID(0), 0, SETALL, SHORTS(1, 0, 2));
	CALL(semop, ID(0), SHORTS(0, -1, SEM_UNDO), 1);
	CALL(fork, 0);
	CALL(semtimedop, ID(0), SHORTS(1, -1, SEM_UNDO, 2, 0, 0), 2, WORDS(1, 0));
	CALL(semctl, ID(0), 1, GETNCNT, 0);
	CALL(semop, ID(0), SHORTS(1, 1, 0, 2, -2, SEM_UNDO), 2);
	CALL(semctl, ID(0), 0, IPC_STAT, OUT);
	CALL(semctl, ID(0), 0, IPC_RMID, 0);
}

SCENARIO(messages)
{
	CALL(msgget, 1, IPC_CREAT | 0600);
	CALL(fork, 0);
	CALL(msgrcv, ID(0), OUT, 100, -2, MSG_NOERROR);
	ACT(REPEAT, 3);
	CALL(msgsnd, ID(0), WORDS(1), 8000, 0);
	CALL(msgctl, ID(0), IPC_STAT, OUT);
	CALL(msgctl, ID(0), IPC_SET, OUT);
}

SCENARIO(shared_memory)
{
	CALL(shmget, 1, 10000, IPC_CREAT | 0600);
	CALL(shmat, ID(0), 0, 0);
	CALL(fork, 0);
	CALL(futex, MAPPING(0, 0), FUTEX_WAIT, 0, SOON, 0, 0);
	CALL(munmap, MAPPING(0, 1), 4096);
	CALL(shmctl, ID(0), IPC_STAT, OUT);
	CALL(shmctl, ID(0), IPC_RMID, 0);
	CALL(shmdt, MAPPING(0, 0));
}

SCENARIO(message_queues)
{
	CALL(mq_open, "a", O_RDWR | O_CREAT, 0600, WORDS(0, 2, 100));
	CALL(mq_notify, FD(0), INTS(0, 0, SIGURG, SIGEV_SIGNAL));
	CALL(fork, 0);
	ACT(REPEAT, 2);
	CALL(mq_timedsend, FD(0), "text", 4, 1, 0);
	CALL(mq_timedreceive, FD(0), OUT, 100, BUFFER(1), 0);
	CALL(mq_getsetattr, FD(0), WORDS(O_NONBLOCK), OUT);
	CALL(read, FD(0), OUT, 100);
	CALL(mq_unlink, "a");
}
