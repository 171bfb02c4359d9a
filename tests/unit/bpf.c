/* The interpreter and checker of guest seccomp filters. */
#include "sentry/trace/bpf.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define PROGRAM(...) \
	(struct sock_filter[]){ __VA_ARGS__ }, ARRAY_SIZE(((struct sock_filter[]){ __VA_ARGS__ }))
#define RETURN_A BPF_STMT(BPF_RET | BPF_A, 0)

static const struct seccomp_data call = { .nr = 12, .args = { 0, 0x500000007 } };
static size_t read_end;

static uint32_t run(const struct sock_filter *program, size_t length)
{
	assert_true(bpf_is_valid(program, length));
	return bpf_run(program, &call, &read_end);
}

/* Of the call's number, 12, and `operand`, which goes by way of X. */
static uint32_t calculate(int operation, uint32_t operand)
{
	return run(PROGRAM(BPF_STMT(BPF_LDX | BPF_IMM, operand), BPF_STMT(BPF_LD | BPF_ABS, 0),
			   BPF_STMT(BPF_ALU | BPF_X | operation, 0), RETURN_A));
}

static bool jumps(int condition, uint32_t operand)
{
	return run(PROGRAM(BPF_STMT(BPF_LD | BPF_ABS, 0),
			   BPF_JUMP(BPF_JMP | condition, operand, 1, 0), BPF_STMT(BPF_RET, false),
			   BPF_STMT(BPF_RET, true)));
}

static void arithmetic_is_unsigned_and_never_traps(void **state)
{
	assert_int_equal(calculate(BPF_ADD, UINT32_MAX), 11);
	assert_int_equal(calculate(BPF_SUB, 13), UINT32_MAX);
	assert_int_equal(calculate(BPF_MUL, 3), 36);
	assert_int_equal(calculate(BPF_DIV, 5), 2);
	assert_int_equal(calculate(BPF_DIV, 0), 0);
	assert_int_equal(calculate(BPF_OR, 5), 13);
	assert_int_equal(calculate(BPF_AND, 5), 4);
	assert_int_equal(calculate(BPF_XOR, 5), 9);
	assert_int_equal(calculate(BPF_LSH, 33), 24);
	assert_int_equal(calculate(BPF_RSH, 2), 3);
}

static void comparisons_are_unsigned(void **state)
{
	assert_true(jumps(BPF_JEQ, 12) && jumps(BPF_JGE, 12) && jumps(BPF_JGT, 11));
	assert_false(jumps(BPF_JGT, 12) || jumps(BPF_JGE, UINT32_MAX));
	assert_true(jumps(BPF_JSET, 5) && !jumps(BPF_JSET, 3));
}

static void run_says_how_far_into_the_call_it_read(void **state)
{
	assert_int_equal(run(PROGRAM(BPF_STMT(BPF_LD | BPF_LEN, 0), RETURN_A)), sizeof(call));
	assert_int_equal(read_end, 0);
	assert_int_equal(run(PROGRAM(BPF_STMT(BPF_LD | BPF_ABS, 28), RETURN_A)), 5);
	assert_int_equal(read_end, 32);
}

static void word_must_be_stored_on_every_path_to_its_load(void **state)
{
	for (int skip = 0; skip <= 1; skip++)
		assert_int_equal(bpf_is_valid(PROGRAM(BPF_JUMP(BPF_JMP | BPF_JEQ, 0, skip, 0),
						      BPF_STMT(BPF_ST, 15),
						      BPF_STMT(BPF_LD | BPF_MEM, 15), RETURN_A)),
				 !skip);
}

static void nothing_may_reach_outside_the_program_or_its_data(void **state)
{
	assert_false(bpf_is_valid(PROGRAM(BPF_STMT(BPF_JMP | BPF_JA, UINT32_MAX), RETURN_A)));
	assert_false(bpf_is_valid(PROGRAM(BPF_JUMP(BPF_JMP | BPF_JEQ, 0, 0, 1), RETURN_A)));
	assert_false(bpf_is_valid(PROGRAM(BPF_STMT(BPF_ST, BPF_MEMWORDS), RETURN_A)));
	assert_false(bpf_is_valid(PROGRAM(BPF_STMT(BPF_LD | BPF_ABS, 62), RETURN_A)));
	assert_false(bpf_is_valid(PROGRAM(BPF_STMT(BPF_LD | BPF_IND, 0), RETURN_A)));
	assert_false(bpf_is_valid(PROGRAM(BPF_STMT(BPF_JMP | BPF_JA | BPF_X, 9), RETURN_A)));
	assert_false(bpf_is_valid(PROGRAM(BPF_STMT(BPF_RET | BPF_X, 0))));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(arithmetic_is_unsigned_and_never_traps),
		cmocka_unit_test(comparisons_are_unsigned),
		cmocka_unit_test(run_says_how_far_into_the_call_it_read),
		cmocka_unit_test(word_must_be_stored_on_every_path_to_its_load),
		cmocka_unit_test(nothing_may_reach_outside_the_program_or_its_data),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
