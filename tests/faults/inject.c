/*
 * PICKET_FAULTS is a list of hexadecimal numbers: how many frames tell calls apart, whether to
 * arm at once, and then the keys of the stacks that earlier sandboxes have tried.
 */
#include "tests/faults/inject.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/log.h"

enum {
	TRIED_MAX = 1 << 16
};

extern const char __executable_start[], __etext[];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint32_t tried[TRIED_MAX], last_key;
static unsigned depth;
static bool repeating, struck;
static bool *armed; /* shared with the stub's template, which starts as a copy of the sentry */
static __thread bool spared, to_blame;

struct stack stack_from(void *frame)
{
	struct stack stack = { 0 };

	for (int i = 0; i < STACK_DEPTH_MAX && frame; i++, frame = ((void **)frame)[0]) {
		const char *caller = ((void **)frame)[1];

		if (caller < __executable_start || caller > __etext)
			break;
		stack.frames[i] = caller - __executable_start;
	}
	return stack;
}

void stack_print(const char *heading, const struct stack *stack)
{
	char frames[STACK_DEPTH_MAX * sizeof(" ffffffff")] = "", *end = frames;

	for (int i = 0; i < STACK_DEPTH_MAX && stack->frames[i]; i++)
		end += sprintf(end, " %x", stack->frames[i]);
	log_message(LOG_LEVEL_TRACE, "%s%s", heading, frames);
}

/* FNV-1a, since a key must be the same in the next sandbox. Never 0. */
static uint32_t key_of(const struct stack *stack)
{
	uint32_t key = 2166136261U;

	for (unsigned i = 0; i < depth; i++)
		key = (key ^ stack->frames[i]) * 16777619U;
	return key ?: 1;
}

/* False if it was there already. */
static bool add_to_tried(uint32_t key)
{
	size_t slot = key % TRIED_MAX;

	for (; tried[slot]; slot = (slot + 1) % TRIED_MAX)
		if (tried[slot] == key)
			return false;
	tried[slot] = key;
	return true;
}

static bool choose(uint32_t key)
{
	pthread_mutex_lock(&lock);

	bool chosen = *armed && (repeating ? key == last_key : add_to_tried(key));

	if (chosen) {
		WRITE_ONCE(*armed, false);
		WRITE_ONCE(struck, true);
		last_key = key;
	}
	pthread_mutex_unlock(&lock);
	return chosen;
}

bool inject(void *frame, int error)
{
	if (!armed || !READ_ONCE(*armed) || spared)
		return false;

	struct stack stack = stack_from(frame);
	uint32_t key = key_of(&stack);
	char heading[32];

	if (!choose(key))
		return false;
	snprintf(heading, sizeof(heading), "fault %x %d", key, error);
	stack_print(heading, &stack);
	to_blame = true;
	errno = error;
	return true;
}

void inject_arm(bool same_as_last)
{
	pthread_mutex_lock(&lock);
	if (!same_as_last)
		last_key = 0;
	repeating = same_as_last;
	*armed = true;
	struck = false;
	pthread_mutex_unlock(&lock);
}

void inject_disarm(void)
{
	WRITE_ONCE(*armed, false);
}

bool inject_has_struck(void)
{
	return READ_ONCE(struck);
}

void inject_spare_this_thread(void)
{
	spared = true;
}

bool inject_take_blame(void)
{
	bool blamed = to_blame;

	to_blame = false;
	return blamed;
}

static __attribute__((constructor)) void read_plan(void)
{
	char *plan = getenv("PICKET_FAULTS");

	ensure(plan);
	armed = mmap(NULL, sizeof(*armed), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		     0);
	ensure(armed != MAP_FAILED);
	depth = strtoul(plan, &plan, 16);
	ensure(depth <= STACK_DEPTH_MAX);
	*armed = strtoul(plan, &plan, 16);
	for (uint32_t key; (key = strtoul(plan, &plan, 16));)
		add_to_tried(key);
}
