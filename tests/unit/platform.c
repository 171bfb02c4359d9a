/* Each platform, driven directly, with the real stub under its real filters. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "platform/names.h"
#include "platform/template.h"
#include "syscalls/numbers.h"

#define CODE 0x400000UL
#define DATA 0x500000UL
#define VSYSCALL_TIME 0xffffffffff600400UL
#define X32_BIT 0x40000000

enum {
	SYS_URETPROBE = 335,
	SYS_UPROBE = 336,
	XMM0_OFFSET = 160
};

struct guest {
	struct platform_thread *thread;
	struct user_regs_struct regs;
	struct platform_event event;
};

static void map(struct platform_thread *thread, guest_addr start, int prot)
{
	struct platform_change change = { PLATFORM_MAP, start, PAGE_SIZE, prot, MAP_PRIVATE };

	assert_int_equal(platform_change_mappings(thread, &change, 1, NULL), 0);
}

/* `code` holds no zero byte. A return from the stack goes to a breakpoint. */
static struct guest start_guest(const char *code)
{
	struct guest guest = { platform_thread_create(NULL), { .rip = CODE, .rsp = DATA + 2048 } };
	guest_addr breakpoint = CODE + strlen(code);

	assert_false(is_err(guest.thread));
	map(guest.thread, CODE, PROT_READ | PROT_WRITE | PROT_EXEC);
	map(guest.thread, DATA, PROT_READ | PROT_WRITE);
	assert_int_equal(platform_write(guest.thread, CODE, code, strlen(code)), strlen(code));
	assert_int_equal(platform_write(guest.thread, breakpoint, "\xcc", 1), 1);
	assert_int_equal(platform_write(guest.thread, guest.regs.rsp, &breakpoint, 8), 8);
	return guest;
}

static enum platform_event_kind run(struct guest *guest)
{
	do
		platform_run(guest->thread, &guest->regs, &guest->event);
	while (guest->event.kind == PLATFORM_INTERRUPTED);
	return guest->event.kind;
}

static void end(struct guest *guest)
{
	struct rusage usage;

	platform_thread_destroy(guest->thread, &usage);
}

static void syscall_stops_and_takes_its_result(void **state)
{
	struct guest guest = start_guest("\x0f\x05\x48\x89\xc3"); /* syscall; mov %rax, %rbx */

	guest.regs.rax = SYS_getpid;
	guest.regs.r15 = 15;
	assert_int_equal(run(&guest), PLATFORM_SYSCALL);
	assert_int_equal(guest.regs.orig_rax, SYS_getpid);
	assert_int_equal(guest.regs.rip, CODE + 2);
	guest.regs.rax = 42;
	assert_int_equal(run(&guest), PLATFORM_FAULT);
	assert_int_equal(guest.event.fault.signo, SIGTRAP);
	assert_int_equal(guest.regs.rbx, 42);
	assert_int_equal(guest.regs.r15, 15);
	end(&guest);
}

/* On the notify platform the call comes without them, and its stub has to be recalled. */
static void settling_gives_every_register(void **state)
{
	/* inc %r15; syscall; mov %rax, %rbx */
	struct guest guest = start_guest("\x49\xff\xc7\x0f\x05\x48\x89\xc3");
	uint64_t notified = counters.notified_calls;

	guest.regs.rax = SYS_getppid;
	guest.regs.r9 = 9;
	assert_int_equal(run(&guest), PLATFORM_SYSCALL);
	assert_int_equal(counters.notified_calls - notified, platform_info.kind == PLATFORM_NOTIFY);
	assert_int_equal(guest.regs.r9, 9);
	guest.regs.rax = 42;
	platform_settle(guest.thread);
	assert_int_equal(guest.regs.orig_rax, SYS_getppid);
	assert_int_equal(guest.regs.rip, CODE + 5);
	assert_int_equal(guest.regs.r15, 1);
	assert_int_equal(guest.regs.rbx, 0);
	guest.regs.r15 = 15;
	assert_int_equal(run(&guest), PLATFORM_FAULT);
	assert_int_equal(guest.regs.rbx, 42);
	assert_int_equal(guest.regs.r15, 15);
	end(&guest);
}

/* A stub shares this process's descriptors, so the host could carry these out. */
static void guests_call_has_no_effect_on_the_host(void **state)
{
	int ends[2];

	assert_int_equal(pipe2(ends, O_NONBLOCK), 0);
	for (int settle = 0; settle < 2; settle++) {
		struct guest guest = start_guest("\x0f\x05");

		guest.regs.rax = SYS_write;
		guest.regs.rdi = ends[1];
		guest.regs.rsi = DATA;
		guest.regs.rdx = 1;
		assert_int_equal(run(&guest), PLATFORM_SYSCALL);
		if (settle)
			platform_settle(guest.thread);
		assert_int_equal(run(&guest), PLATFORM_FAULT);
		assert_int_equal(host_result(read(ends[0], &(char){ 0 }, 1)), -EAGAIN);
		end(&guest);
	}
	close(ends[0]);
	close(ends[1]);
}

static void other_entries_trap_too(void **state)
{
	struct guest guest = start_guest("\x0f\x05\xcd\x80"); /* syscall; int $0x80 */

	guest.regs.rax = X32_BIT | SYS_getpid;
	assert_int_equal(run(&guest), PLATFORM_SYSCALL);
	assert_int_equal(guest.regs.orig_rax, X32_BIT | SYS_getpid);
	/* A host without 32-bit support or a vsyscall page faults instead. */
	assert_in_set(run(&guest), ((uintmax_t[]){ PLATFORM_FOREIGN_SYSCALL, PLATFORM_FAULT }), 2);
	guest.regs.rip = VSYSCALL_TIME;
	if (run(&guest) == PLATFORM_SYSCALL)
		assert_int_equal(guest.regs.orig_rax, SYS_time);
	else
		assert_int_equal(guest.event.fault.signo, SIGSEGV);
	end(&guest);
}

static void fork_copies_memory_and_vector_registers(void **state)
{
	struct guest parent =
		start_guest("\x66\x48\x0f\x6e\xc7\x0f\x05"); /* movq %rdi, %xmm0; syscall */
	uint8_t fpu[PLATFORM_FPU_MAX];
	uint32_t word = 0;

	parent.regs.rdi = 0x1234;
	assert_int_equal(run(&parent), PLATFORM_SYSCALL);
	platform_write_later(parent.thread, DATA, "old", 4);

	struct guest child = { platform_thread_clone(parent.thread, false, NULL), parent.regs };
	struct guest sibling = { platform_thread_clone(parent.thread, true, NULL), parent.regs };

	assert_false(is_err(child.thread) || is_err(sibling.thread));
	platform_write(parent.thread, DATA, "new", 4);
	assert_int_equal(platform_compare_exchange(child.thread, DATA, &word, 0), 0);
	assert_string_equal((char *)&word, "old");
	assert_int_equal(platform_compare_exchange(sibling.thread, DATA, &word, 0), 0);
	assert_string_equal((char *)&word, "new");
	assert_int_equal(platform_compare_exchange(child.thread, DATA + PAGE_SIZE, &word, 0),
			 -EFAULT);
	assert_int_equal(platform_get_fpu(child.thread, fpu), 0);
	assert_memory_equal(fpu + XMM0_OFFSET, &parent.regs.rdi, 8);
	assert_int_equal(run(&child), PLATFORM_FAULT);
	end(&sibling);
	end(&child);
	end(&parent);
}

static struct platform_thread *victim;

static void interrupt_victim(struct timer *timer)
{
	platform_interrupt(victim);
	timer_start(timer, deadline_after(NS_PER_MS));
}

static void halt_victim(struct timer *timer)
{
	platform_halt(victim);
}

static void busy_guest_is_interrupted_and_halted(void **state)
{
	struct guest guest = start_guest("\xeb\xfe"); /* jmp . */
	struct timer timer = { .expired = interrupt_victim };

	victim = guest.thread;
	timer_start(&timer, deadline_after(NS_PER_MS));
	for (int i = 0; i < 20; i++) {
		platform_run(guest.thread, &guest.regs, &guest.event);
		assert_int_equal(guest.event.kind, PLATFORM_INTERRUPTED);
		assert_int_equal(guest.regs.rip, CODE);
	}
	timer.expired = halt_victim;
	assert_int_equal(run(&guest), PLATFORM_DIED);
	end(&guest);
}

static void halted_thread_refuses_changes(void **state)
{
	struct guest guest = start_guest("\xeb\xfe"); /* jmp . */
	struct timer timer = { .expired = interrupt_victim };
	struct platform_change changes[STUB_STEPS_MAX];

	for (size_t i = 0; i < ARRAY_SIZE(changes); i++)
		changes[i] = (struct platform_change){ PLATFORM_UNMAP, 1UL << 40, PAGE_SIZE,
						       .certain = true };
	victim = guest.thread;
	timer_start(&timer, deadline_after(NS_PER_MS));
	platform_run(guest.thread, &guest.regs, &guest.event);

	/* These are left for the way back, so their grants outlast the run. */
	assert_int_equal(platform_change_mappings(guest.thread, changes, 8, NULL), 0);
	timer.expired = halt_victim;
	assert_int_equal(run(&guest), PLATFORM_DIED);
	assert_true(platform_change_mappings(guest.thread, changes, ARRAY_SIZE(changes), NULL) < 0);
	end(&guest);
}

static void interrupt_victim_often(struct timer *timer)
{
	platform_interrupt(victim);
	timer_start(timer, deadline_after(50 * NS_PER_US));
}

static void interruptions_neither_lose_nor_repeat_a_call(void **state)
{
	/* 1: inc %rdi; mov %ebx, %eax; syscall; add %rax, %rsi; jmp 1b */
	struct guest guest = start_guest("\x48\xff\xc7\x89\xd8\x0f\x05\x48\x01\xc6\xeb\xf4");
	struct timer timer = { .expired = interrupt_victim_often };
	uint64_t calls = 0;
	bool in_step = true;

	victim = guest.thread;
	guest.regs.rbx = SYS_lseek;
	timer_start(&timer, deadline_after(0));
	while (in_step && calls < 5000) {
		in_step = run(&guest) == PLATFORM_SYSCALL && guest.regs.rsi == 3 * calls++ &&
			  guest.regs.rdi == calls;
		guest.regs.rax = 3;
	}
	timer_stop(&timer);
	assert_true(in_step);
	end(&guest);
}

static void stub_is_out_of_the_guests_reach(void **state)
{
	struct guest guest = start_guest("");
	struct platform_change unmap = { PLATFORM_UNMAP, stub_window, PAGE_SIZE };
	char byte;

	assert_int_equal(platform_read(guest.thread, &byte, stub_window, 1), 0);
	assert_int_equal(platform_write(guest.thread, stub_window + CHANNEL_SIZE, "", 1), 0);
	assert_int_equal(platform_change_mappings(guest.thread, &unmap, 1, NULL), -ENOMEM);
	end(&guest);
}

static void table_of_names_can_only_be_read(void **state)
{
	const guest_addr ends[] = { stub_window - NAME_AREA_SIZE, stub_window - PAGE_SIZE };

	for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
		/* mov (%rdi), %al; mov %al, (%rdi) */
		struct guest guest = start_guest("\x8a\x07\x88\x07");
		struct platform_change protect = { PLATFORM_PROTECT, ends[i], PAGE_SIZE,
						   PROT_WRITE };

		assert_int_equal(platform_change_mappings(guest.thread, &protect, 1, NULL),
				 -ENOMEM);
		assert_int_equal(platform_write(guest.thread, ends[i], "", 1), 0);
		guest.regs.rdi = ends[i];
		assert_int_equal(run(&guest), PLATFORM_FAULT);
		assert_int_equal(guest.event.fault.signo, SIGSEGV);
		assert_int_equal(guest.regs.rip, platform_names_exist() ? CODE + 2 : CODE);
		end(&guest);
	}
}

/* A stub that has exited by itself has made a host call. */
static void assert_killed_by_sentry(struct guest *guest)
{
	siginfo_t info;

	assert_int_equal(unlocked_host_call(TEMP_FAILURE_RETRY(
				 waitid(P_PID, guest->thread->pid, &info, WEXITED | WNOWAIT))),
			 0);
	assert_int_equal(info.si_code, CLD_KILLED);
	assert_int_equal(info.si_status, SIGKILL);
}

/* Gives true if the host carried the call out. */
static bool jump_to_stub_syscall(struct host_call call)
{
	struct guest guest = start_guest("");
	const uint64_t *a = call.arguments;

	guest.regs = (struct user_regs_struct){
		.rip = stub_address(inject_call),
		.rsp = guest.regs.rsp,
		.rax = call.number,
		.rdi = a[0],
		.rsi = a[1],
		.rdx = a[2],
		.r10 = a[3],
		.r8 = a[4],
		.r9 = a[5],
	};
	if (run(&guest) == PLATFORM_SYSCALL)
		assert_int_equal(guest.regs.orig_rax, call.number);
	else if (guest.event.kind == PLATFORM_DIED)
		assert_killed_by_sentry(&guest);
	end(&guest);
	return guest.event.kind != PLATFORM_SYSCALL && guest.event.kind != PLATFORM_DIED;
}

static void no_syscall_number_gets_past_the_stub(void **state)
{
	for (uint32_t number = 0; number < SYSCALL_NUMBER_LIMIT; number++) {
		bool listed = number == SYS_sched_yield || number == SYS_rt_sigreturn ||
			      number == SYS_URETPROBE || number == SYS_UPROBE;

		if (jump_to_stub_syscall((struct host_call){ number }) && !listed)
			fail_msg("syscall %u reached the host", number);
	}
}

/* Each of these is within the stub's bounds, so only the lack of a grant stops it. */
static void calls_that_could_be_granted_are_not(void **state)
{
	const struct host_call calls[] = {
		{ SYS_mmap, { DATA, PAGE_SIZE, PROT_READ, MAP_SHARED | MAP_FIXED, channel_file } },
		{ SYS_mprotect, { stub_window, PAGE_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC } },
		{ SYS_mremap, { stub_window + CHANNEL_SIZE, CHANNEL_SIZE, 2 * CHANNEL_SIZE } },
		{ SYS_madvise, { stub_window + CHANNEL_SIZE, CHANNEL_SIZE, MADV_DOFORK } },
		{ SYS_munmap, { DATA, PAGE_SIZE } },
		{ SYS_clone, { stub_clone_flags(false) } },
		{ SYS_clone, { stub_clone_flags(true) } },
		{ SYS_prctl, { PR_SET_PDEATHSIG, SIGKILL } },
		{ SYS_futex, { DATA, FUTEX_WAKE, 1 } },
		{ SYS_futex, { stub_window, FUTEX_WAKE, 1 } },
		{ SYS_futex, { stub_window - NAME_AREA_SIZE, FUTEX_WAKE, 1 } },
		{ SYS_futex, { stub_window + CHANNEL_SIZE, FUTEX_REQUEUE, 1, 1, DATA } },
		{ STUB_FENCE_CALL },
	};

	for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
		if (jump_to_stub_syscall(calls[i]))
			fail_msg("call %zu reached the host", i);
	/* The check itself can see a call that gets through. */
	assert_int_equal(jump_to_stub_syscall((struct host_call){
				 SYS_futex, { stub_window + CHANNEL_SIZE, FUTEX_WAKE, 1 } }),
			 platform_info.kind != PLATFORM_PTRACE);
}

static void *poll_forever(void *unused)
{
	kernel_lock();
	poller_run();
}

static int run_group(const char *name, enum platform_kind kind)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(syscall_stops_and_takes_its_result),
		cmocka_unit_test(settling_gives_every_register),
		cmocka_unit_test(guests_call_has_no_effect_on_the_host),
		cmocka_unit_test(other_entries_trap_too),
		cmocka_unit_test(fork_copies_memory_and_vector_registers),
		cmocka_unit_test(busy_guest_is_interrupted_and_halted),
		cmocka_unit_test(halted_thread_refuses_changes),
		cmocka_unit_test(interruptions_neither_lose_nor_repeat_a_call),
		cmocka_unit_test(stub_is_out_of_the_guests_reach),
		cmocka_unit_test(table_of_names_can_only_be_read),
		cmocka_unit_test(no_syscall_number_gets_past_the_stub),
		cmocka_unit_test(calls_that_could_be_granted_are_not),
	};
	struct platform_options options = { kind, .tripwire_file = memfd_create("tripwire", 0) };
	pthread_t poller;

	kernel_lock();
	if (ftruncate(options.tripwire_file, PAGE_SIZE) || poller_init() ||
	    platform_init(&options) || pthread_create(&poller, NULL, poll_forever, NULL))
		return 1;
	return cmocka_run_group_tests_name(name, tests, NULL, NULL);
}

/* A process can set up only one platform. */
static bool passes_on(const char *name, enum platform_kind kind)
{
	pid_t child = fork();
	int status = 1;

	if (child == 0) {
		status = run_group(name, kind);
		fflush(NULL);
		_exit(status);
	}
	waitpid(child, &status, 0);
	return status == 0;
}

int main(void)
{
	bool passed = passes_on("seccomp", PLATFORM_SECCOMP);

	passed &= passes_on("notify", PLATFORM_NOTIFY);
	return !(passes_on("ptrace", PLATFORM_PTRACE) && passed);
}
