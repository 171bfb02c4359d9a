/* What a fuzz target provides, and what it may use. */
#pragma once

#include <string.h>

#include "base/compiler.h"

struct fuzz_target {
	void (*set_up)(void); /* optional; once, before the first input */
	void (*seed)(void);   /* calls fuzz_add_seed(); runs in a process without set_up() */
	void (*run)(const uint8_t *data, size_t size);
	size_t max_size;     /* of an input */
	unsigned brief_runs; /* how many inputs `make test-fuzz` tries */
	bool checks_leaks;   /* by itself, so that LeakSanitizer need not run after each input */
};

/* Each target defines this. */
extern const struct fuzz_target fuzz_target;

void fuzz_add_seed(const void *data, size_t size);

/* Defines the function that receives the calls to `name`. It may call __real_NAME. */
#define WRAPPER(type, name, ...)         \
	type __real_##name(__VA_ARGS__); \
	type __wrap_##name(__VA_ARGS__); \
	type __wrap_##name(__VA_ARGS__)

/* An input, consumed from the front. Past its end it reads as zeros. */
struct fuzz_input {
	const uint8_t *data;
	size_t size;
};

/* Returns how many bytes came from the input. */
static inline size_t fuzz_take_bytes(struct fuzz_input *input, void *to, size_t size)
{
	size_t taken = min(size, input->size);

	memcpy(to, input->data, taken);
	memset((char *)to + taken, 0, size - taken);
	input->data += taken;
	input->size -= taken;
	return taken;
}

#define fuzz_take(input, type)                                   \
	({                                                       \
		type taken_;                                     \
		fuzz_take_bytes(input, &taken_, sizeof(taken_)); \
		taken_;                                          \
	})

/* One element of an array of up to 256. */
#define fuzz_pick(input, array) ((array)[fuzz_take(input, uint8_t) % ARRAY_SIZE(array)])
