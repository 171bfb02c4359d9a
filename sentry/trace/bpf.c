#include "sentry/trace/bpf.h"

#include <string.h>

#define WORD_BITS 32

struct machine {
	uint32_t a, x;
	uint32_t memory[BPF_MEMWORDS];
};

static bool arithmetic_is_valid(const struct sock_filter *step)
{
	bool constant = BPF_SRC(step->code) == BPF_K;

	switch (BPF_OP(step->code)) {
	case BPF_DIV:
		return !constant || step->k;
	case BPF_LSH:
	case BPF_RSH:
		return !constant || step->k < WORD_BITS;
	case BPF_NEG:
		return constant;
	case BPF_MOD:
		return false;
	default:
		return BPF_OP(step->code) <= BPF_XOR;
	}
}

/* `following` counts the instructions after this one. */
static bool step_is_valid(const struct sock_filter *step, size_t following)
{
	switch (step->code) {
	case BPF_LD | BPF_ABS:
		return step->k < sizeof(struct seccomp_data) && step->k % sizeof(uint32_t) == 0;
	case BPF_LD | BPF_MEM:
	case BPF_LDX | BPF_MEM:
	case BPF_ST:
	case BPF_STX:
		return step->k < BPF_MEMWORDS;
	case BPF_JMP | BPF_JA:
		return step->k < following;
	case BPF_LD | BPF_IMM:
	case BPF_LDX | BPF_IMM:
	case BPF_LD | BPF_LEN:
	case BPF_LDX | BPF_LEN:
	case BPF_MISC | BPF_TAX:
	case BPF_MISC | BPF_TXA:
	case BPF_RET | BPF_K:
	case BPF_RET | BPF_A:
		return true;
	default:
		break;
	}
	if (step->code > UINT8_MAX)
		return false;
	if (BPF_CLASS(step->code) == BPF_ALU)
		return arithmetic_is_valid(step);
	return BPF_CLASS(step->code) == BPF_JMP && BPF_OP(step->code) >= BPF_JEQ &&
	       BPF_OP(step->code) <= BPF_JSET && step->jt < following && step->jf < following;
}

/* Jumps go only forwards, so one pass finds a word that some path loads before storing it. */
static bool loads_only_stored_words(const struct sock_filter *program, size_t length)
{
	uint16_t unset_by_jumps[BPF_MAXINSNS] = { 0 }, unset = UINT16_MAX;

	for (size_t i = 0; i < length; i++) {
		const struct sock_filter *step = &program[i];

		unset |= unset_by_jumps[i];
		if (step->code == BPF_ST || step->code == BPF_STX) {
			unset &= ~BIT(step->k);
		} else if (step->code == (BPF_LD | BPF_MEM) || step->code == (BPF_LDX | BPF_MEM)) {
			if (unset & BIT(step->k))
				return false;
		} else if (BPF_CLASS(step->code) == BPF_JMP) {
			bool always = BPF_OP(step->code) == BPF_JA;

			unset_by_jumps[i + 1 + (always ? step->k : step->jt)] |= unset;
			unset_by_jumps[i + 1 + (always ? step->k : step->jf)] |= unset;
			unset = 0;
		}
	}
	return true;
}

bool bpf_is_valid(const struct sock_filter *program, size_t length)
{
	if (!length || length > BPF_MAXINSNS || BPF_CLASS(program[length - 1].code) != BPF_RET)
		return false;
	for (size_t i = 0; i < length; i++)
		if (!step_is_valid(&program[i], length - 1 - i))
			return false;
	return loads_only_stored_words(program, length);
}

static uint32_t load(const struct machine *machine, const struct sock_filter *step,
		     const struct seccomp_data *data, size_t *read_end)
{
	uint32_t word;

	switch (BPF_MODE(step->code)) {
	case BPF_ABS:
		memcpy(&word, (const char *)data + step->k, sizeof(word));
		*read_end = max(*read_end, step->k + sizeof(word));
		return word;
	case BPF_MEM:
		return machine->memory[step->k];
	case BPF_LEN:
		return sizeof(*data);
	default:
		return step->k;
	}
}

static uint32_t calculate(int operation, uint32_t a, uint32_t operand)
{
	switch (operation) {
	case BPF_ADD:
		return a + operand;
	case BPF_SUB:
		return a - operand;
	case BPF_MUL:
		return a * operand;
	case BPF_DIV:
		return a / operand;
	case BPF_OR:
		return a | operand;
	case BPF_AND:
		return a & operand;
	case BPF_XOR:
		return a ^ operand;
	case BPF_LSH:
		return a << (operand % WORD_BITS);
	case BPF_RSH:
		return a >> (operand % WORD_BITS);
	default:
		return -a;
	}
}

static uint32_t jump_distance(const struct sock_filter *step, uint32_t a, uint32_t operand)
{
	switch (BPF_OP(step->code)) {
	case BPF_JEQ:
		return a == operand ? step->jt : step->jf;
	case BPF_JGT:
		return a > operand ? step->jt : step->jf;
	case BPF_JGE:
		return a >= operand ? step->jt : step->jf;
	case BPF_JSET:
		return a & operand ? step->jt : step->jf;
	default:
		return step->k;
	}
}

uint32_t bpf_run(const struct sock_filter *program, const struct seccomp_data *data,
		 size_t *read_end)
{
	struct machine machine = { 0 };

	*read_end = 0;
	for (const struct sock_filter *step = program;; step++) {
		uint32_t operand = BPF_SRC(step->code) == BPF_X ? machine.x : step->k;

		switch (BPF_CLASS(step->code)) {
		case BPF_LD:
			machine.a = load(&machine, step, data, read_end);
			break;
		case BPF_LDX:
			machine.x = load(&machine, step, data, read_end);
			break;
		case BPF_ST:
			machine.memory[step->k] = machine.a;
			break;
		case BPF_STX:
			machine.memory[step->k] = machine.x;
			break;
		case BPF_ALU:
			if (BPF_OP(step->code) == BPF_DIV && !operand)
				return 0;
			machine.a = calculate(BPF_OP(step->code), machine.a, operand);
			break;
		case BPF_JMP:
			step += jump_distance(step, machine.a, operand);
			break;
		case BPF_MISC:
			if (BPF_MISCOP(step->code) == BPF_TAX)
				machine.x = machine.a;
			else
				machine.a = machine.x;
			break;
		default:
			return BPF_RVAL(step->code) == BPF_A ? machine.a : step->k;
		}
	}
}
