/*
 * Allocations, which may fail and are counted. LeakSanitizer would not do: it cannot run in the
 * jail, and most objects that leak are still on some list.
 */
#include "tests/faults/memory.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/log.h"
#include "tests/faults/inject.h"

enum {
	BUCKET_COUNT = 8191
};

struct entry {
	struct entry *next;
	void *memory;
	unsigned run;
	struct stack stack;
};

void *__real_malloc(size_t size);
void __real_free(void *memory);

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct entry *buckets[BUCKET_COUNT];
static long objects, mappings;
static unsigned run;

static struct entry **bucket_of(void *memory)
{
	return &buckets[(uintptr_t)memory % BUCKET_COUNT];
}

static void *enter(void *memory, void *frame)
{
	if (!memory)
		return NULL;

	struct entry *entry = __real_malloc(sizeof(*entry));

	ensure(entry);
	pthread_mutex_lock(&lock);
	*entry = (struct entry){ *bucket_of(memory), memory, run, stack_from(frame) };
	*bucket_of(memory) = entry;
	objects++;
	pthread_mutex_unlock(&lock);
	return memory;
}

static void strike_off(void *memory)
{
	if (!memory)
		return;
	pthread_mutex_lock(&lock);

	struct entry **place = bucket_of(memory);

	while (*place && (*place)->memory != memory)
		place = &(*place)->next;

	struct entry *entry = *place;

	if (entry) {
		*place = entry->next;
		objects--;
	}
	pthread_mutex_unlock(&lock);
	__real_free(entry);
}

#define allocate(old, call) \
	(should_fail(ENOMEM) ? NULL : (strike_off(old), enter(call, __builtin_frame_address(0))))

WRAPPER(void *, malloc, size_t size)
{
	return allocate(NULL, __real_malloc(size));
}

WRAPPER(void *, calloc, size_t count, size_t size)
{
	return allocate(NULL, __real_calloc(count, size));
}

WRAPPER(void *, realloc, void *old, size_t size)
{
	return allocate(old, __real_realloc(old, size));
}

WRAPPER(void *, reallocarray, void *old, size_t count, size_t size)
{
	return allocate(old, __real_reallocarray(old, count, size));
}

WRAPPER(char *, strdup, const char *string)
{
	return allocate(NULL, __real_strdup(string));
}

WRAPPER(char *, strndup, const char *string, size_t size)
{
	return allocate(NULL, __real_strndup(string, size));
}

WRAPPER(int, asprintf, char **text, const char *format, ...)
{
	va_list arguments;

	if (should_fail(ENOMEM))
		return -1;
	va_start(arguments, format);

	int length = vasprintf(text, format, arguments);

	va_end(arguments);
	if (length >= 0)
		enter(*text, __builtin_frame_address(0));
	return length;
}

WRAPPER(void, free, void *memory)
{
	strike_off(memory);
	__real_free(memory);
}

WRAPPER(void *, mmap, void *address, size_t size, int prot, int flags, int fd, off_t offset)
{
	void *start = should_fail(ENOMEM) ? MAP_FAILED
					  : __real_mmap(address, size, prot, flags, fd, offset);

	__atomic_add_fetch(&mappings, start != MAP_FAILED, __ATOMIC_RELAXED);
	return start;
}

/* The sentry unmaps only whole mappings, which cannot fail. */
WRAPPER(int, munmap, void *address, size_t size)
{
	__atomic_sub_fetch(&mappings, 1, __ATOMIC_RELAXED);
	return __real_munmap(address, size);
}

void memory_count(struct census *census)
{
	census->objects = READ_ONCE(objects);
	census->mappings = READ_ONCE(mappings);
}

void memory_begin_run(void)
{
	WRITE_ONCE(run, run + 1);
}

void memory_print_survivors(void)
{
	pthread_mutex_lock(&lock);
	for (size_t i = 0; i < BUCKET_COUNT; i++)
		for (const struct entry *entry = buckets[i]; entry; entry = entry->next)
			if (entry->run == run)
				stack_print("survivor", &entry->stack);
	pthread_mutex_unlock(&lock);
}
