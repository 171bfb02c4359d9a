/* Actions, masks, queues and the frame that a handler runs on. */
#include <elf.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <xmmintrin.h>

#include "tests/guest/signals.h"

#define SS_AUTODISARM (1U << 31)
#define STACK_SIZE (1 << 16)

TEST(handler_sees_sender_and_runs_with_its_signal_blocked)
{
	catch_signal(SIGUSR1, 0);
	OK(kill(getpid(), SIGUSR1));
	CHECK_EQ(caught.count, 1);
	CHECK_EQ(caught.info.si_code, SI_USER);
	CHECK_EQ(caught.info.si_pid, getpid());
	CHECK(sigismember(&caught.mask, SIGUSR1));
	CHECK(!is_blocked(SIGUSR1));
}

TEST(reset_and_nodefer_flags_apply)
{
	struct sigaction after;

	catch_signal(SIGUSR1, SA_RESETHAND | SA_NODEFER);
	raise(SIGUSR1);
	CHECK_EQ(caught.info.si_code, SI_TKILL);
	CHECK(!sigismember(&caught.mask, SIGUSR1));
	OK(sigaction(SIGUSR1, NULL, &after));
	CHECK(after.sa_handler == SIG_DFL);
}

TEST(kill_and_stop_cannot_be_caught_or_blocked)
{
	CHECK_ERRNO(sigaction(SIGKILL, &(struct sigaction){ .sa_handler = SIG_IGN }, NULL), EINVAL);
	block_signal(SIGSTOP);
	CHECK(!is_blocked(SIGSTOP));
	CHECK_ERRNO(kill(getpid(), 65), EINVAL);
	CHECK_ERRNO(syscall(SYS_rt_sigprocmask, SIG_BLOCK, NULL, NULL, 4), EINVAL);
}

TEST(standard_signals_merge_and_realtime_ones_queue_in_order)
{
	block_signal(SIGUSR1);
	block_signal(SIGRTMIN);
	for (int i = 0; i < 3; i++) {
		OK(sigqueue(getpid(), SIGUSR1, (union sigval){ i }));
		OK(sigqueue(getpid(), SIGRTMIN, (union sigval){ i }));
	}
	CHECK_EQ(await_signal(SIGUSR1).si_int, 0);
	CHECK(!is_pending(SIGUSR1));
	for (int i = 0; i < 3; i++)
		CHECK_EQ(await_signal(SIGRTMIN).si_int, i);
	CHECK_ERRNO(sigtimedwait(only(SIGRTMIN), NULL, &(struct timespec){ 0 }), EAGAIN);
}

TEST(full_signal_queue_refuses_sigqueue_but_not_kill)
{
	block_signal(SIGRTMIN);
	OK(setrlimit(RLIMIT_SIGPENDING, &(struct rlimit){ 0, 0 }));
	CHECK_ERRNO(sigqueue(getpid(), SIGRTMIN, (union sigval){ 0 }), EAGAIN);
	OK(kill(getpid(), SIGRTMIN));
	CHECK_EQ(await_signal(SIGRTMIN).si_pid, 0);
}

TEST(ignoring_a_signal_discards_it_while_blocked)
{
	block_signal(SIGUSR1);
	raise(SIGUSR1);
	CHECK(is_pending(SIGUSR1));
	signal(SIGUSR1, SIG_IGN);
	CHECK(!is_pending(SIGUSR1));
}

TEST(kernel_codes_cannot_be_forged_for_another_process)
{
	pid_t child = SPAWN(pause());
	siginfo_t info = { .si_code = SI_USER };

	CHECK_ERRNO(syscall(SYS_rt_sigqueueinfo, child, SIGUSR1, &info), EPERM);
	info.si_code = SI_QUEUE;
	OK(syscall(SYS_rt_tgsigqueueinfo, child, child, SIGUSR1, &info));
	CHECK_EQ(reap(child), -SIGUSR1);
}

TEST(another_user_may_send_only_sigcont_within_the_session)
{
	pid_t parent = getpid();

	CHECK_EQ(reap(SPAWN(OK(setuid(1234)); CHECK_ERRNO(kill(parent, 0), EPERM);
			    OK(kill(parent, SIGCONT)))),
		 0);
}

static void interrupt_soon(int flags)
{
	struct timeval soon = { 0, 5000 };

	catch_signal(SIGALRM, flags);
	OK(setitimer(ITIMER_REAL, &(struct itimerval){ soon, soon }, NULL));
}

TEST(read_restarts_only_under_sa_restart)
{
	int data[2];
	char byte;

	OK(pipe(data));
	interrupt_soon(0);
	CHECK_ERRNO(read(data[0], &byte, 1), EINTR);
	interrupt_soon(SA_RESTART);
	SPAWN(usleep(50000); OK(write(data[1], "x", 1)));
	CHECK_EQ(read(data[0], &byte, 1), 1);
	CHECK_ERRNO(poll(NULL, 0, -1), EINTR);
}

TEST(borrowed_masks_last_until_the_handler_has_run)
{
	struct epoll_event event;
	sigset_t none;

	sigemptyset(&none);
	catch_signal(SIGUSR1, 0);
	block_signal(SIGUSR1);
	raise(SIGUSR1);
	CHECK_ERRNO(sigsuspend(&none), EINTR);
	raise(SIGUSR1);
	CHECK_ERRNO(ppoll(NULL, 0, NULL, &none), EINTR);
	raise(SIGUSR1);
	CHECK_ERRNO(epoll_pwait(OK(epoll_create1(0)), &event, 1, -1, &none), EINTR);
	CHECK_EQ(caught.count, 3);
	CHECK(is_blocked(SIGUSR1));
}

static void *take_usr1(void *argument)
{
	pthread_sigmask(SIG_UNBLOCK, only(SIGUSR1), NULL);
	while (!caught.count)
		;
	CHECK_EQ(caught.tid, gettid());
	return NULL;
}

TEST(process_signal_interrupts_the_computing_thread_that_accepts_it)
{
	pthread_t thread;

	catch_signal(SIGUSR1, 0);
	block_signal(SIGUSR1);
	CHECK_EQ(pthread_create(&thread, NULL, take_usr1, NULL), 0);
	usleep(10000);
	OK(kill(getpid(), SIGUSR1));
	CHECK_EQ(pthread_join(thread, NULL), 0);
}

static void skip_ud2(int signo, siginfo_t *info, void *argument)
{
	ucontext_t *context = argument;

	CHECK_EQ(info->si_addr, context->uc_mcontext.gregs[REG_RIP]);
	CHECK_EQ(_mm_getcsr() & _MM_ROUND_MASK, _MM_ROUND_NEAREST);
	CHECK_EQ(context->uc_mcontext.fpregs->_xmm[7].element[0], 11);
	context->uc_mcontext.fpregs->_xmm[7].element[0] = 22;
	context->uc_mcontext.gregs[REG_RBX] += 1;
	context->uc_mcontext.gregs[REG_RIP] += 2;
}

TEST(handler_starts_clean_and_can_edit_saved_registers)
{
	long general = 5, vector = 11;

	handle_signal(SIGILL, skip_ud2, 0);
	_MM_SET_ROUNDING_MODE(_MM_ROUND_UP);
	asm volatile("movq %1, %%xmm7; ud2; movq %%xmm7, %1" : "+b"(general), "+r"(vector)::"xmm7");
	CHECK_EQ(general, 6);
	CHECK_EQ(vector, 22);
	CHECK_EQ(_MM_GET_ROUNDING_MODE(), _MM_ROUND_UP);
}

static void wipe_wide_registers(int signo, siginfo_t *info, void *context)
{
	asm volatile("vzeroall");
	caught.count++;
}

TEST(wide_registers_survive_asynchronous_handlers)
{
	const long before[4] = { 1, 2, 3, 4 };
	long after[4];

	if (!__builtin_cpu_supports("avx"))
		test_skip("the processor has no AVX");
	interrupt_soon(0);
	handle_signal(SIGALRM, wipe_wide_registers, 0);
	caught.count = 0;
	asm volatile("vmovdqu %1, %%ymm9; 1: cmpl $3, %2; jl 1b; vmovdqu %%ymm9, %0"
		     : "=m"(after)
		     : "m"(before), "m"(caught.count)
		     : "xmm9", "cc");
	CHECK(!memcmp(before, after, sizeof(after)));
}

static void unprotect(int signo, siginfo_t *info, void *argument)
{
	const greg_t *registers = ((ucontext_t *)argument)->uc_mcontext.gregs;

	CHECK_EQ(info->si_code, SEGV_ACCERR);
	CHECK_EQ(registers[REG_CR2], info->si_addr);
	CHECK_EQ(registers[REG_TRAPNO], 14);
	CHECK(registers[REG_ERR] & 2); /* a write */
	OK(mprotect(info->si_addr, 1, PROT_READ | PROT_WRITE));
}

TEST(faulting_write_is_described_and_retried)
{
	volatile char *page = OK(mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));

	handle_signal(SIGSEGV, unprotect, 0);
	*page = 7;
	CHECK_EQ(*page, 7);
}

TEST(blocked_fault_kills)
{
	CHECK_EQ(reap(SPAWN(catch_signal(SIGILL, 0); block_signal(SIGILL); __builtin_trap())),
		 -SIGILL);
}

static int abort_with_core_limit(rlim_t limit)
{
	int status;

	OK(waitpid(SPAWN(OK(setrlimit(RLIMIT_CORE, &(struct rlimit){ limit, limit })); abort()),
		   &status, 0));
	return status;
}

TEST(core_file_holds_the_memory_of_the_process)
{
	static long marker = 0x1122334455;
	Elf64_Ehdr header;
	Elf64_Phdr segment = { 0 };
	long dumped;

	if (strcmp(read_file("/proc/sys/kernel/core_pattern"), "core\n") != 0)
		test_skip("the host sends core dumps elsewhere");
	marker++;
	CHECK_EQ(abort_with_core_limit(0), SIGABRT);
	CHECK_EQ(abort_with_core_limit(1 << 28), SIGABRT | WCOREFLAG);

	int fd = OK(open("core", O_RDONLY));

	CHECK_EQ(read(fd, &header, sizeof(header)), sizeof(header));
	CHECK_EQ(header.e_type, ET_CORE);
	while ((size_t)&marker - segment.p_vaddr >= segment.p_memsz)
		CHECK_EQ(read(fd, &segment, sizeof(segment)), sizeof(segment));
	OK(pread(fd, &dumped, sizeof(dumped),
		 segment.p_offset + (size_t)&marker - segment.p_vaddr));
	CHECK_EQ(dumped, marker);
}

TEST(unusable_frames_raise_sigsegv)
{
	CHECK_EQ(reap(SPAWN(catch_signal(SIGILL, 0); asm volatile("xor %esp, %esp; ud2"))),
		 -SIGSEGV);
	CHECK_EQ(reap(SPAWN(asm volatile("xor %%esp, %%esp; syscall" ::"a"(SYS_rt_sigreturn)))),
		 -SIGSEGV);
}

static void spoil_mxcsr(int signo, siginfo_t *info, void *context)
{
	((ucontext_t *)context)->uc_mcontext.fpregs->mxcsr = ~0U;
}

TEST(invalid_saved_vector_state_raises_sigsegv)
{
	CHECK_EQ(reap(SPAWN(handle_signal(SIGUSR1, spoil_mxcsr, 0); raise(SIGUSR1))), -SIGSEGV);
}

static char alternate[STACK_SIZE];
static stack_t stack_in_handler;

static void note_stack(int signo, siginfo_t *info, void *context)
{
	CHECK((size_t)((char *)__builtin_frame_address(0) - alternate) < STACK_SIZE);
	OK(sigaltstack(NULL, &stack_in_handler));
	if (stack_in_handler.ss_flags == SS_ONSTACK)
		CHECK_ERRNO(sigaltstack(&(stack_t){ .ss_flags = SS_DISABLE }, NULL), EPERM);
}

TEST(alternate_stack_is_used_and_can_disarm_itself)
{
	stack_t after;

	CHECK_ERRNO(sigaltstack(&(stack_t){ alternate, 0, 100 }, NULL), ENOMEM);
	OK(sigaltstack(&(stack_t){ alternate, 0, STACK_SIZE }, NULL));
	handle_signal(SIGUSR1, note_stack, SA_ONSTACK);
	raise(SIGUSR1);
	CHECK_EQ(stack_in_handler.ss_flags, SS_ONSTACK);
	OK(sigaltstack(&(stack_t){ alternate, SS_AUTODISARM, STACK_SIZE }, NULL));
	raise(SIGUSR1);
	CHECK_EQ(stack_in_handler.ss_flags, SS_DISABLE);
	OK(sigaltstack(NULL, &after));
	CHECK_EQ((unsigned)after.ss_flags, SS_AUTODISARM);
}

HELPER(check_signals_after_exec)
{
	stack_t stack;

	OK(sigaltstack(NULL, &stack));
	CHECK_EQ(stack.ss_flags, SS_DISABLE);
	CHECK(is_blocked(SIGHUP) && is_pending(SIGHUP));
	CHECK(signal(SIGUSR1, SIG_DFL) == SIG_DFL);
	CHECK(signal(SIGUSR2, SIG_DFL) == SIG_IGN);
	return 0;
}

TEST(exec_keeps_masks_and_pending_signals_but_not_handlers)
{
	OK(sigaltstack(&(stack_t){ alternate, 0, STACK_SIZE }, NULL));
	catch_signal(SIGUSR1, 0);
	signal(SIGUSR2, SIG_IGN);
	block_signal(SIGHUP);
	raise(SIGHUP);
	OK(execl(test_program, test_program, "--helper", "check_signals_after_exec", NULL));
}

TEST(signalfd_reads_and_polls_the_callers_signals)
{
	int fd = OK(signalfd(-1, only(SIGRTMIN), SFD_NONBLOCK)), poller = OK(epoll_create1(0));
	struct epoll_event event = { EPOLLIN };
	struct signalfd_siginfo records[3];
	pid_t parent = getpid();

	block_signal(SIGRTMIN);
	OK(epoll_ctl(poller, EPOLL_CTL_ADD, fd, &event));
	CHECK_ERRNO(read(fd, records, sizeof(records)), EAGAIN);
	CHECK_ERRNO(read(fd, records, 1), EINVAL);

	pid_t child =
		SPAWN(await_sleep(parent); OK(sigqueue(parent, SIGRTMIN, (union sigval){ 9 })));

	CHECK_EQ(epoll_wait(poller, &event, 1, -1), 1);
	CHECK_EQ(reap(SPAWN(CHECK_EQ(poll(&(struct pollfd){ fd, POLLIN }, 1, 0), 0))), 0);
	CHECK_EQ(read(fd, records, sizeof(records)), sizeof(records[0]));
	CHECK_EQ(records[0].ssi_pid, child);
	CHECK_EQ(records[0].ssi_int, 9);
	CHECK_ERRNO(signalfd(poller, only(SIGRTMIN), 0), EINVAL);
}
