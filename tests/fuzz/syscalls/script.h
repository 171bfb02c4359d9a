/* Writes programs from C: `CALL(open, "a", O_RDWR | O_CREAT, 0644);`. */
#pragma once

#include "tests/fuzz/syscalls/program.h"

struct value {
	enum form form;
	uint64_t number; /* or a length or a count */
	const void *contents;
};

struct value script_number(uint64_t number);
struct value script_string(const char *string);
struct value script_same(struct value value);
void script_add(unsigned code, const struct value *values, size_t count);
/* Ends a program and begins another. */
void script_next(void);

#define VALUE(x) \
	_Generic((x), struct value: script_same, char *: script_string, const char *: script_string, \
		 default: script_number)(x),

#define EACH_1(x) VALUE(x)
#define EACH_2(x, ...) VALUE(x) EACH_1(__VA_ARGS__)
#define EACH_3(x, ...) VALUE(x) EACH_2(__VA_ARGS__)
#define EACH_4(x, ...) VALUE(x) EACH_3(__VA_ARGS__)
#define EACH_5(x, ...) VALUE(x) EACH_4(__VA_ARGS__)
#define EACH_6(x, ...) VALUE(x) EACH_5(__VA_ARGS__)
#define EACH_7(x, ...) VALUE(x) EACH_6(__VA_ARGS__)
#define EACH_8(x, ...) VALUE(x) EACH_7(__VA_ARGS__)
#define PICK(_1, _2, _3, _4, _5, _6, _7, _8, chosen, ...) chosen
#define COUNT(...) PICK(__VA_ARGS__, 8, 7, 6, 5, 4, 3, 2, 1, 0)
#define VALUES(...)                                                                          \
	((struct value[]){ PICK(__VA_ARGS__, EACH_8, EACH_7, EACH_6, EACH_5, EACH_4, EACH_3, \
				EACH_2, EACH_1, 0)(__VA_ARGS__) })

#define CALL(name, ...) script_add(__NR_##name, VALUES(__VA_ARGS__), COUNT(__VA_ARGS__))
#define ACT(name, ...) script_add(ACTION_##name, VALUES(__VA_ARGS__), COUNT(__VA_ARGS__))

#define FD(age) ((struct value){ FORM_FD, age })
#define ID(age) ((struct value){ FORM_ID, age })
#define MAPPING(age, page) ((struct value){ FORM_MAPPING, (age) << 4 | (page) })
#define BUFFER(index) ((struct value){ FORM_BUFFER, index })
#define LOADED(index) ((struct value){ FORM_LOADED, index })
#define STACK(words) ((struct value){ FORM_STACK, words })
#define BYTES(literal) ((struct value){ FORM_BYTES, sizeof(literal) - 1, literal })
#define SHORTS(...) ((struct value){ FORM_SHORTS, COUNT(__VA_ARGS__), VALUES(__VA_ARGS__) })
#define INTS(...) ((struct value){ FORM_INTS, COUNT(__VA_ARGS__), VALUES(__VA_ARGS__) })
#define WORDS(...) ((struct value){ FORM_WORDS, COUNT(__VA_ARGS__), VALUES(__VA_ARGS__) })

/* Two 32-bit fields in one word. */
#define PAIR(low, high) ((uint32_t)(low) | (uint64_t)(high) << 32)
#define OUT BUFFER(7)
#define SOON WORDS(0, 1000000)

/* Defines a function that writes programs to start from. */
#define SCENARIO(name)                                                                       \
	static void scenario_##name(void);                                                   \
	static void (*const link_##name)(void) __attribute__((used, section("scenarios"))) = \
		scenario_##name;                                                             \
	static void scenario_##name(void)
