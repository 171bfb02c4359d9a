/*
 * A sentry that let every notification through would gain nothing on the notify platform.
 *
 * These tests cover every possible call. They run the compiled filters on a call whose bits are
 * unknown, and each time that a branch depends on one, they go on with it both clear and set.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <linux/audit.h>
#include <linux/futex.h>
#include <sys/syscall.h>

#include "jail/jail.h"
#include "platform/filter.h"
#include "platform/template.h"

#define WORD_OF(field) (offsetof(struct seccomp_data, field) / sizeof(uint32_t))

struct word {
	uint32_t known, value; /* an unknown bit's value is 0 */
};

/* All the calls that agree with the known bits. */
struct calls {
	struct word words[sizeof(struct seccomp_data) / sizeof(uint32_t)];
};

static struct sock_filter notify_bounds[BPF_MAXINSNS], seccomp_bounds[BPF_MAXINSNS];

/* The first bit that a claim has asked about and not been told. Its verdict is then void. */
static struct {
	size_t word;
	uint32_t bit;
} doubt;

/* Compares bits of the word at `index`, as a BPF jump does. */
static bool compare(size_t index, struct word word, unsigned operation, uint32_t constant)
{
	uint32_t lowest = word.value, highest = word.value | ~word.known;
	bool always, never;

	if (operation == BPF_JEQ) {
		never = (word.value ^ constant) & word.known;
		always = !never && lowest == highest;
	} else {
		assert_true(operation == BPF_JGE || operation == BPF_JGT);
		always = lowest >= (uint64_t)constant + (operation == BPF_JGT);
		never = highest < (uint64_t)constant + (operation == BPF_JGT);
	}
	if (!always && !never && !doubt.bit) {
		doubt.word = index;
		doubt.bit = 1U << (31 - __builtin_clz(~word.known));
	}
	return always;
}

static struct word masked(struct word word, uint32_t mask)
{
	return (struct word){ word.known | ~mask, word.value & mask };
}

static bool word_is(const struct calls *calls, size_t index, uint32_t mask, uint32_t value)
{
	return compare(index, masked(calls->words[index], mask), BPF_JEQ, value);
}

static uint32_t verdict_of(const struct sock_filter *next, const struct calls *calls)
{
	struct word loaded = { 0 };

	for (size_t index = 0; next->code != (BPF_RET | BPF_K); next++) {
		if (next->code == (BPF_LD | BPF_W | BPF_ABS)) {
			index = next->k / sizeof(uint32_t);
			loaded = calls->words[index];
		} else if (next->code == (BPF_ALU | BPF_AND | BPF_K)) {
			loaded = masked(loaded, next->k);
		} else if (next->code == (BPF_JMP | BPF_JA)) {
			next += next->k;
		} else {
			assert_int_equal(next->code, BPF_JMP | BPF_OP(next->code) | BPF_K);
			next += compare(index, loaded, BPF_OP(next->code), next->k) ? next->jt
										    : next->jf;
		}
	}
	return next->k;
}

/* Gives the number of a call for which the claim is false, or -1. */
/* NOLINTNEXTLINE(misc-no-recursion): each level fixes one of a call's 512 bits. */
static long refute_among(bool (*claim)(const struct calls *), struct calls calls)
{
	doubt.bit = 0;

	bool holds = claim(&calls);
	struct word *word = &calls.words[doubt.word];
	uint32_t bit = doubt.bit;

	if (!bit)
		return holds ? -1L : calls.words[WORD_OF(nr)].value;
	word->known |= bit;

	long number = refute_among(claim, calls);

	word->value |= bit;
	return number >= 0 ? number : refute_among(claim, calls);
}

static long refute(bool (*claim)(const struct calls *))
{
	return refute_among(claim, (struct calls){ 0 });
}

static bool is_from_stub(const struct calls *calls)
{
	return word_is(calls, WORD_OF(instruction_pointer) + 1, ~0U, stub_window >> 32) &&
	       word_is(calls, WORD_OF(instruction_pointer), -CHANNEL_SIZE, 0);
}

static bool is_guest_call_that_does_not_trap(const struct calls *calls)
{
	return !is_from_stub(calls) && verdict_of(notify_bounds, calls) != SECCOMP_RET_TRAP;
}

/* `numbers` ends with a negative one. */
static bool is_among(const struct calls *calls, const int *numbers)
{
	while (*numbers >= 0 && !word_is(calls, WORD_OF(nr), ~0U, *numbers))
		numbers++;
	return *numbers >= 0 && word_is(calls, WORD_OF(arch), ~0U, AUDIT_ARCH_X86_64);
}

#define IS_AMONG(calls, ...) is_among(calls, (const int[]){ __VA_ARGS__, -1 })

static bool traps_or_notifies(const struct calls *calls)
{
	return !is_guest_call_that_does_not_trap(calls) ||
	       verdict_of(notify_bounds, calls) == SECCOMP_RET_USER_NOTIF;
}

static void no_guest_call_is_allowed_outright(void **state)
{
	assert_int_equal(refute(traps_or_notifies), -1);
}

static bool traps_or_is_allowed_to_sentry(const struct calls *calls)
{
	return !is_guest_call_that_does_not_trap(calls) ||
	       verdict_of(jail_sentry_seccomp_filter.filter, calls) == SECCOMP_RET_ALLOW;
}

static bool gives_sentry_nothing(const struct calls *calls)
{
	return traps_or_is_allowed_to_sentry(calls) ||
	       IS_AMONG(calls, SYS_getpid, SYS_getppid, SYS_getuid, SYS_geteuid, SYS_getgid,
			SYS_getegid);
}

static void notified_calls_are_the_sentrys_own_or_report_ids(void **state)
{
	assert_int_equal(refute(gives_sentry_nothing), -1);
	/* The check itself can find a call that the sentry lacks. */
	assert_int_not_equal(refute(traps_or_is_allowed_to_sentry), -1);
}

static bool leaves_stub_as_it_is(const struct calls *calls)
{
	if (!is_guest_call_that_does_not_trap(calls))
		return true;
	if (IS_AMONG(calls, SYS_futex))
		return word_is(calls, WORD_OF(args[1]), FUTEX_PRIVATE_FLAG, FUTEX_PRIVATE_FLAG);
	return !IS_AMONG(calls, SYS_mmap, SYS_mprotect, SYS_munmap, SYS_mremap, SYS_brk,
			 SYS_madvise, SYS_clone, SYS_rseq, SYS_rt_sigprocmask, SYS_rt_sigreturn,
			 SYS_exit, SYS_exit_group, SYS_setpgid);
}

static void calls_that_mean_more_in_a_stub_trap(void **state)
{
	assert_int_equal(refute(leaves_stub_as_it_is), -1);
}

static bool is_bounded_as_on_seccomp(const struct calls *calls)
{
	return !is_from_stub(calls) ||
	       verdict_of(notify_bounds, calls) == verdict_of(seccomp_bounds, calls);
}

static void stubs_own_calls_keep_their_bounds(void **state)
{
	assert_int_equal(refute(is_bounded_as_on_seccomp), -1);
}

static bool traps_on_seccomp(const struct calls *calls)
{
	return is_from_stub(calls) || verdict_of(seccomp_bounds, calls) == SECCOMP_RET_TRAP;
}

static void no_guest_call_notifies_on_the_seccomp_platform(void **state)
{
	assert_int_equal(refute(traps_on_seccomp), -1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_guest_call_is_allowed_outright),
		cmocka_unit_test(notified_calls_are_the_sentrys_own_or_report_ids),
		cmocka_unit_test(calls_that_mean_more_in_a_stub_trap),
		cmocka_unit_test(stubs_own_calls_keep_their_bounds),
		cmocka_unit_test(no_guest_call_notifies_on_the_seccomp_platform),
	};

	stub_window = 0x7f12 * STUB_WINDOW_SIZE;
	platform_info.kind = PLATFORM_NOTIFY;
	filter_write_bounds(notify_bounds);
	platform_info.kind = PLATFORM_SECCOMP;
	filter_write_bounds(seccomp_bounds);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
