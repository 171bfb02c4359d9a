/* Changes programs an operation at a time, which libFuzzer's own mutations seldom would. */
#include <stdlib.h>

#include "tests/fuzz/syscalls/program.h"

#define OPERATIONS_MAX 48
#define LIBRARY_MAX 8192
#define RUN_MAX 6

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);
size_t LLVMFuzzerCustomCrossOver(const uint8_t *first, size_t first_size, const uint8_t *second,
				 size_t second_size, uint8_t *out, size_t max_size, unsigned seed);

struct operation {
	uint8_t length;
	uint8_t bytes[OPERATION_SIZE_MAX - 1];
};

struct listing {
	struct operation *operations;
	size_t count, capacity;
};

#define DEFINE_LISTING(name, size)                       \
	static struct operation name##_operations[size]; \
	static struct listing name = { name##_operations, 0, size }

DEFINE_LISTING(edited, OPERATIONS_MAX);
DEFINE_LISTING(donor, OPERATIONS_MAX);
DEFINE_LISTING(library, LIBRARY_MAX); /* every scenario's operations */
static unsigned random_state;

static size_t pick(size_t limit)
{
	return rand_r(&random_state) % limit;
}

static void parse(struct listing *listing, const void *data, size_t size)
{
	struct fuzz_input program = { data, size }, bytes;

	while (listing->count < listing->capacity && program_next(&program, &bytes)) {
		struct operation *operation = &listing->operations[listing->count++];

		operation->length = bytes.size;
		memcpy(operation->bytes, bytes.data, bytes.size);
	}
}

static size_t write_out(uint8_t *out, size_t max_size)
{
	size_t size = 0;

	for (size_t i = 0; i < edited.count && size + edited.operations[i].length < max_size; i++) {
		memcpy(out + size, &edited.operations[i], 1 + edited.operations[i].length);
		size += 1 + edited.operations[i].length;
	}
	return size;
}

static void add_to_library(const void *program, size_t size)
{
	parse(&library, program, size);
}

static void insert(size_t at, struct operation operation)
{
	if (edited.count == edited.capacity)
		return;
	memmove(&edited.operations[at + 1], &edited.operations[at],
		(edited.count++ - at) * sizeof(operation));
	edited.operations[at] = operation;
}

static struct operation take_out(size_t at)
{
	struct operation operation = edited.operations[at];

	memmove(&edited.operations[at], &edited.operations[at + 1],
		(--edited.count - at) * sizeof(operation));
	return operation;
}

static void insert_run(size_t at, const struct listing *from, size_t limit)
{
	for (size_t i = pick(from->count), left = 1 + pick(limit); left-- && i < from->count; i++)
		insert(min(at++, edited.count), from->operations[i]);
}

static struct operation invent(unsigned code, enum form form, uint8_t limit)
{
	struct operation operation = { sizeof(uint16_t), { code, code >> 8 } };

	for (int i = 0; i < SYSCALL_ARGUMENTS_MAX; i++) {
		operation.bytes[operation.length++] = form;
		operation.bytes[operation.length++] = 1 + pick(limit);
	}
	return operation;
}

static struct operation invent_call(void)
{
	unsigned code;

	do
		code = pick(CODE_LIMIT);
	while (code < SYSCALL_NUMBER_LIMIT && !syscall_lookup(code) && pick(100));
	return invent(code, FORM_NATURAL, UINT8_MAX);
}

/* Where the value that starts at `at` ends, or its first field begins. */
static size_t skip_value(const struct operation *operation, size_t at)
{
	switch (operation->bytes[at] % FORM_LIMIT) {
	case FORM_32:
		return at + 1 + sizeof(uint32_t);
	case FORM_64:
		return at + 1 + sizeof(uint64_t);
	case FORM_COMMAND:
		return at + 3;
	case FORM_BYTES:
		return at + 2 + (at + 1 < operation->length ? operation->bytes[at + 1] : 0);
	default:
		return at + 2;
	}
}

/* Flips a bit of one value or puts another in its place, and leaves the rest as they are. */
static void change_value(struct operation *operation)
{
	static const uint8_t forms[] = { FORM_NATURAL, FORM_NATURAL, FORM_8,	  FORM_8,
					 FORM_BIT,     FORM_EDGE,    FORM_EDGE,	  FORM_FD,
					 FORM_COMMAND, FORM_MAPPING, FORM_BUFFER, FORM_PATH };
	size_t start = 0, seen = 0;

	for (size_t at = sizeof(uint16_t); at < operation->length; at = skip_value(operation, at))
		if (pick(++seen) == 0)
			start = at;

	size_t end = start ? skip_value(operation, start) : SIZE_MAX;

	if (end > operation->length || operation->length == sizeof(operation->bytes))
		return;
	if (pick(2)) {
		operation->bytes[start + 1 + pick(end - start - 1)] ^= BIT(pick(8));
		return;
	}

	uint8_t value[] = { forms[pick(ARRAY_SIZE(forms))], pick(pick(2) ? 256 : 20), pick(256) };
	size_t size = value[0] == FORM_COMMAND ? 3 : 2;

	memmove(&operation->bytes[start + size], &operation->bytes[end], operation->length - end);
	memcpy(&operation->bytes[start], value, size);
	operation->length += size - (end - start);
}

static void mutate(void)
{
	static const enum action upsets[] = { ACTION_TURN, ACTION_PREEMPT, ACTION_PREEMPT,
					      ACTION_FAIL_HEAP, ACTION_FAIL_HOST };
	size_t gap = pick(edited.count + 1), at = edited.count ? pick(edited.count) : 0;
	struct operation *chosen = &edited.operations[at];

	switch (edited.count ? pick(14) : 0) {
	case 0:
		insert(gap, invent_call());
		break;
	case 1:
	case 2:
		insert_run(gap, &library, pick(2) ? 1 : RUN_MAX);
		break;
	case 3:
		insert(gap, invent(upsets[pick(ARRAY_SIZE(upsets))], FORM_8, 5));
		break;
	case 4:
		insert(gap, *chosen);
		break;
	case 5:
		insert(min(gap, edited.count - 1), take_out(at));
		break;
	case 6:
	case 7:
		for (size_t left = pick(2) ? 1 : pick(edited.count); left-- && at < edited.count;)
			take_out(at);
		break;
	case 8:
	case 9:
		chosen->length =
			LLVMFuzzerMutate(chosen->bytes, chosen->length, sizeof(chosen->bytes));
		break;
	default:
		change_value(chosen);
	}
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
	if (!library.count)
		scenarios_write(add_to_library);
	random_state = seed;
	edited.count = 0;
	parse(&edited, data, size);
	do
		mutate();
	while (pick(2));
	return write_out(data, max_size);
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t *first, size_t first_size, const uint8_t *second,
				 size_t second_size, uint8_t *out, size_t max_size, unsigned seed)
{
	random_state = seed;
	edited.count = donor.count = 0;
	parse(&edited, first, first_size);
	parse(&donor, second, second_size);
	if (donor.count)
		insert_run(pick(edited.count + 1), &donor, donor.count);
	return write_out(out, max_size);
}
