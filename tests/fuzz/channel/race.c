/*
 * The platform's objects call ASan before each load. Wrapping those calls lets the input change a
 * channel between any two reads, as a racing thread could but only by luck.
 */
#include <sanitizer/asan_interface.h>
#include <sys/mman.h>

#include "tests/fuzz/channel/channel.h"
#include "tests/fuzz/support/simulation/scheduler.h"

#define CHANNELS_MAX 64
#define RACE_FROM 224 /* of a byte's 256 values */

static struct channel *channels[CHANNELS_MAX];
static unsigned channel_count;
static struct fuzz_input choices;

void race_reset(struct fuzz_input input)
{
	ensure(channel_count == 0);
	choices = input;
}

uint64_t hostile_value(struct fuzz_input *input)
{
	static const uint64_t limits[] = {
		0,	   STUB_STEPS_MAX, 100,	      MAX_ERRNO,   -MAX_ERRNO, CHANNEL_DATA_SIZE,
		INT32_MAX, UINT32_MAX,	   INT64_MAX, GUEST_START, GUEST_END,  STUB_COPY_MAX,
	};
	uint8_t byte = fuzz_take(input, uint8_t);

	if (byte == UINT8_MAX)
		return fuzz_take(input, uint64_t);
	return limits[byte % ARRAY_SIZE(limits)] + fuzz_take(input, int8_t);
}

/* In the heap, ASan sees a channel's ends. Its stack is none of the sentry's business either. */
WRAPPER(void *, mmap, void *address, size_t size, int prot, int flags, int fd, off_t offset)
{
	if (!scheduler_is_active())
		return __real_mmap(address, size, prot, flags, fd, offset);
	ensure(fd == channel_file && size == CHANNEL_SIZE);
	if (channel_count == CHANNELS_MAX)
		return MAP_FAILED;

	struct channel *channel = aligned_alloc(_Alignof(struct channel), size);

	memset(channel, 0, offsetof(struct channel, data));
	ASAN_POISON_MEMORY_REGION(channel->stack, sizeof(channel->stack));
	return channels[channel_count++] = channel;
}

WRAPPER(int, munmap, void *address, size_t size)
{
	for (unsigned i = 0; i < channel_count; i++) {
		if (channels[i] == address) {
			channels[i] = channels[--channel_count];
			free(address);
			return 0;
		}
	}
	ensure(!scheduler_is_active());
	return __real_munmap(address, size);
}

/* A channel kept for later would outlive its input. */
WRAPPER(void, channel_recycle, struct channel_page *channel)
{
	channel_destroy(channel);
}

static bool is_in_channel(const void *address, size_t size)
{
	for (unsigned i = 0; i < channel_count; i++)
		if (size &&
		    (size_t)((char *)address - (char *)channels[i]) + size <=
			    offsetof(struct channel, stack) &&
		    address >= (void *)channels[i])
			return true;
	return false;
}

static void race(void *address, size_t size)
{
	if (!choices.size || !is_in_channel(address, size) ||
	    fuzz_take(&choices, uint8_t) < RACE_FROM)
		return;

	size_t skip = size > sizeof(uint64_t) ? fuzz_take(&choices, uint8_t) % size : 0;
	uint64_t value = hostile_value(&choices);

	for (size_t i = skip; i < min(size, skip + sizeof(value)); i++, value >>= 8)
		((uint8_t *)address)[i] = value;
}

#define RACE_WITH_LOAD(size)                            \
	WRAPPER(void, __asan_load##size, void *address) \
	{                                               \
		__real___asan_load##size(address);      \
		race(address, size);                    \
	}

RACE_WITH_LOAD(1)
RACE_WITH_LOAD(2)
RACE_WITH_LOAD(4)
RACE_WITH_LOAD(8)

WRAPPER(void *, __asan_memcpy, void *to, void *from, size_t size)
{
	race(from, size);
	return __real___asan_memcpy(to, from, size);
}
