/* A syscall behaves the same on its first run, when it traps, and its thousandth, when it may be
 * patched. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <ucontext.h>

#include "tests/guest/harness.h"

enum {
	HOT = 1000,
	THREADS = 4
};

/* mov $SYS_getpid, %eax; syscall; ret; and padding */
static const uint8_t getpid_code[] = { 0x90, 0xb8, SYS_getpid, 0, 0, 0, 0x0f, 0x05, 0xc3 };
/* mov %rdi, %rax; syscall; ret; and padding */
static const uint8_t any_call_code[] = { 0x48, 0x89, 0xf8, 0x0f, 0x05, 0xc3, 0x66, 0x90,
					 0x0f, 0x1f, 0x84, 0,	 0,    0,    0,	   0 };

static uint8_t *make_code(const uint8_t *code, size_t size)
{
	uint8_t *page =
		OK(mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));

	memcpy(page, code, size);
	OK(mprotect(page, 4096, PROT_READ | PROT_EXEC));
	return page;
}

static long call_code(const uint8_t *code, long argument)
{
	return ((long (*)(long))code)(argument);
}

static void heat(const uint8_t *code)
{
	for (int i = 0; i < HOT; i++)
		CHECK_EQ(call_code(code, SYS_getpid), getpid());
}

TEST(hot_syscall_keeps_registers_flags_and_red_zone)
{
	for (long i = 0; i < HOT; i++) {
		register long r8 __asm__("r8") = i + 8, r10 __asm__("r10") = i + 10;
		long result, red_zone, rdx = i, vector;
		bool carry;

		__asm__ volatile(
			"lea -256(%%rsp), %%rsp; mov %%rdx, -8(%%rsp); movq %%rdx, %%xmm5; stc; std\n"
			"nop; mov %[number], %%eax; syscall\n"
			"cld; mov -8(%%rsp), %%rbx; lea 256(%%rsp), %%rsp; movq %%xmm5, %%rsi"
			: "=a"(result), "=b"(red_zone), "+d"(rdx), "=S"(vector), "+r"(r8),
			  "+r"(r10), "=@ccc"(carry)
			: [number] "i"(SYS_getpgrp)
			: "rcx", "r11", "xmm5", "memory");
		CHECK(r8 == i + 8 && r10 == i + 10 && rdx == i && red_zone == i && vector == i &&
		      carry);
		CHECK_EQ(result, getpgrp());
	}
}

TEST(jump_into_a_hot_sequence_makes_its_own_call)
{
	uint8_t *code = make_code(getpid_code, sizeof(getpid_code));
	long result = SYS_getppid;

	heat(code);
	__asm__ volatile("lea -128(%%rsp), %%rsp; call *%1; lea 128(%%rsp), %%rsp"
			 : "+a"(result)
			 : "r"(code + 6)
			 : "rcx", "r11", "memory");
	CHECK_EQ(result, getppid());
}

TEST(hot_site_serves_any_number)
{
	uint8_t *code = make_code(any_call_code, sizeof(any_call_code));

	heat(code);
	CHECK_EQ(call_code(code, SYS_getppid), getppid());
	CHECK_EQ(call_code(code, 1000), -ENOSYS);
}

TEST(hot_code_made_writable_is_as_written)
{
	uint8_t *code = make_code(getpid_code, sizeof(getpid_code));

	heat(code);
	OK(mprotect(code, 4096, PROT_READ | PROT_WRITE));
	CHECK(!memcmp(code, getpid_code, sizeof(getpid_code)));
	code[2] = SYS_getppid;
	OK(mprotect(code, 4096, PROT_READ | PROT_EXEC));
	for (int i = 0; i < HOT; i++)
		CHECK_EQ(call_code(code, 0), getppid());
}

TEST(hot_code_runs_after_moving)
{
	uint8_t *code = make_code(any_call_code, sizeof(any_call_code));
	void *far = OK(mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0));

	heat(code);
	heat(OK(mremap(code, 4096, 4096, MREMAP_MAYMOVE | MREMAP_FIXED, far)));
}

TEST(hot_shared_code_is_not_changed)
{
	int fd = OK(memfd_create("code", 0));

	OK(write(fd, getpid_code, sizeof(getpid_code)));

	uint8_t *code = OK(mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_SHARED, fd, 0));

	heat(code);
	CHECK(!memcmp(code, getpid_code, sizeof(getpid_code)));
}

TEST(hot_identity_calls_follow_fork_and_setuid)
{
	pid_t parent = getpid();

	for (int i = 0; i < HOT; i++)
		CHECK(getpid() == parent && getppid() != parent && getuid() == 0);
	CHECK_EQ(reap(SPAWN(CHECK(getpid() != parent); CHECK_EQ(getppid(), parent); OK(setuid(7));
			    CHECK_EQ(getuid(), 7))),
		 0);
}

static void *heat_many(void *pages)
{
	for (uint8_t **code = pages; *code; code++)
		for (int i = 0; i < 50; i++)
			CHECK_EQ(call_code(*code, SYS_getpid), getpid());
	return NULL;
}

TEST(threads_run_through_a_site_as_it_gets_hot)
{
	uint8_t *pages[33] = { 0 };
	pthread_t threads[THREADS];

	for (int i = 0; i < 32; i++)
		pages[i] = i % 2 ? make_code(getpid_code, sizeof(getpid_code))
				 : make_code(any_call_code, sizeof(any_call_code));
	for (int i = 0; i < THREADS; i++)
		CHECK_EQ(pthread_create(&threads[i], NULL, heat_many, pages), 0);
	for (int i = 0; i < THREADS; i++)
		CHECK_EQ(pthread_join(threads[i], NULL), 0);
}

static volatile int ticks;

static void count_tick(int signo)
{
	ticks++;
}

TEST(signals_landing_around_hot_calls_change_no_result)
{
	struct itimerval often = { { 0, 200 }, { 0, 200 } };
	int fd = create_file("file", "abcdefgh");
	pid_t self = getpid();

	signal(SIGALRM, count_tick);
	OK(setitimer(ITIMER_REAL, &often, NULL));
	for (unsigned i = 0; ticks < 300; i++) {
		char byte = 0;

		CHECK_EQ(getpid(), self);
		CHECK_EQ(pread(fd, &byte, 1, i % 8), 1);
		CHECK_EQ(byte, 'a' + i % 8);
	}
}

TEST(guest_may_use_gs_beside_hot_calls)
{
	enum {
		ARCH_SET_GS = 0x1001
	};
	static long marker = 0x5a5a;
	uint8_t *code = make_code(getpid_code, sizeof(getpid_code));
	long found;

	heat(code);
	OK(syscall(SYS_arch_prctl, ARCH_SET_GS, &marker));
	heat(code);
	__asm__ volatile("mov %%gs:0, %0" : "=r"(found));
	CHECK_EQ(found, marker);
}
