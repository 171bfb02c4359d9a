#include "platform/channel.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "base/futex.h"

/* Sparse, and so costless. */
#define CHANNEL_FILE_SIZE (1UL << 62)

/* A guest's signal frame up to its XSAVE area, and the marker after that. */
enum {
	SIGNAL_FRAME_OVERHEAD = 456 + 4
};

int channel_file;
static uint64_t next_offset, file_size;

/* Mapping, filling and freeing a channel's pages costs many times what wiping them does. */
static struct channel_page recycled[4];
static unsigned recycled_count;

int channels_init(void)
{
	struct rlimit limit;

	channel_file = memfd_create("picket-channels", 0);
	if (channel_file < 0 || getrlimit(RLIMIT_FSIZE, &limit))
		return -errno;
	file_size = min(limit.rlim_cur, CHANNEL_FILE_SIZE);
	return host_result(ftruncate(channel_file, file_size));
}

static void fill_in(struct channel_page *channel)
{
	struct channel *shared = channel->shared;

	shared->self = channel->address;
	shared->signal_stack.ss_sp = (void *)(channel->address + offsetof(struct channel, stack));
	shared->signal_stack.ss_size = CHANNEL_STACK_SIZE;
	if (platform_info.kind != PLATFORM_PTRACE)
		shared->signal_frame_size = SIGNAL_FRAME_OVERHEAD + platform_info.fpu_size;
}

int channel_create(struct channel_page *channel, uint64_t address)
{
	if (recycled_count) {
		*channel = recycled[--recycled_count];
		channel->address = address;
		fill_in(channel);
		return 0;
	}
	if (next_offset + CHANNEL_SIZE > file_size)
		return -ENOMEM;

	void *shared = mmap(NULL, CHANNEL_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, channel_file,
			    next_offset);

	if (shared == MAP_FAILED)
		return -ENOMEM;
	*channel = (struct channel_page){ shared, next_offset, address };
	next_offset += CHANNEL_SIZE;
	fill_in(channel);
	return 0;
}

void channel_reset(struct channel_page *channel)
{
	memset(channel->shared, 0, offsetof(struct channel, steps));
	fill_in(channel);
}

void channel_destroy(struct channel_page *channel)
{
	if (!channel->shared)
		return;
	munmap(channel->shared, CHANNEL_SIZE);
	fallocate(channel_file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, channel->offset,
		  CHANNEL_SIZE);
	channel->shared = NULL;
}

void channel_recycle(struct channel_page *channel)
{
	if (!channel->shared || recycled_count == ARRAY_SIZE(recycled)) {
		channel_destroy(channel);
		return;
	}
	memset(channel->shared, 0, CHANNEL_SIZE);
	recycled[recycled_count++] = *channel;
	channel->shared = NULL;
}

void channel_post(struct channel *channel)
{
	if (__atomic_exchange_n(&channel->to_stub, MAILBOX_POSTED, __ATOMIC_SEQ_CST) ==
	    MAILBOX_AWAITED)
		host_futex_wake(&channel->to_stub, 0);
}

int channel_await(struct channel *channel, nanoseconds deadline)
{
	uint32_t *mailbox = &channel->to_sentry;

	if (__atomic_exchange_n(mailbox, MAILBOX_AWAITED, __ATOMIC_SEQ_CST) != MAILBOX_POSTED) {
		int result = host_futex_wait(mailbox, MAILBOX_AWAITED, 0, deadline);

		if (__atomic_load_n(mailbox, __ATOMIC_ACQUIRE) != MAILBOX_POSTED)
			return result == -ETIMEDOUT ? result : -EINTR;
	}
	WRITE_ONCE(*mailbox, MAILBOX_EMPTY);
	return 0;
}

struct stub_step step_for(struct host_call call)
{
	struct stub_step step = { .kind = STEP_CALL, .number = call.number };

	memcpy(step.arguments, call.arguments, sizeof(step.arguments));
	return step;
}

struct stub_step clone_step(bool share_space, const struct channel_page *child)
{
	return (struct stub_step){
		.kind = STEP_CLONE,
		.arguments = { stub_clone_flags(share_space), child->address, channel_file,
			       child->offset, stub_parent_death_signal() },
	};
}
