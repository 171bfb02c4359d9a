/*
 * Decides which call fails. A call is known by the top of its stack, and each is failed once.
 * Any thread may call these, with or without the kernel lock.
 */
#pragma once

#include "base/compiler.h"

/* The linker sends the sentry's calls of `name` to the first; the second is the original. */
#define WRAPPER(type, name, ...)         \
	type __real_##name(__VA_ARGS__); \
	type __wrap_##name(__VA_ARGS__); \
	type __wrap_##name(__VA_ARGS__)

#define STACK_DEPTH_MAX 12

/* Return addresses, as offsets into the program, and then zeros. */
struct stack {
	uint32_t frames[STACK_DEPTH_MAX];
};

struct stack stack_from(void *frame);
void stack_print(const char *heading, const struct stack *stack);

/* For a wrapper: true, with errno set, if its call is to fail. */
#define should_fail(error) inject(__builtin_frame_address(0), error)
bool inject(void *frame, int error);

void inject_arm(bool same_as_last);
void inject_disarm(void);
bool inject_has_struck(void);
/* Nothing fails on the calling thread from now on. */
void inject_spare_this_thread(void);
/* True, once, on the thread that had a call failed. */
bool inject_take_blame(void);
