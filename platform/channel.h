/* The sentry's end of a channel. */
#pragma once

#include "platform/stub/abi.h"
#include "platform/thread.h"

/* Every channel is a range of one memory file. No two living address spaces ever have the same. */
struct channel_page {
	struct channel *shared;
	uint64_t offset;  /* in the file */
	uint64_t address; /* in the stub */
};

extern int channel_file;

int channels_init(void);
/* Returns 0 or -ENOMEM. */
int channel_create(struct channel_page *channel, uint64_t address);
/* Readies one that no thread is using for another thread of the same space. */
void channel_reset(struct channel_page *channel);
/* Harmless on a zeroed one. */
void channel_destroy(struct channel_page *channel);
/* The same, but it may be used again: every process that could have mapped it has been reaped. */
void channel_recycle(struct channel_page *channel);

/* These two need no lock. */

void channel_post(struct channel *channel);
/* Sleeps until an event is posted. Returns 0 and takes it, or gives -EINTR or -ETIMEDOUT. */
int channel_await(struct channel *channel, nanoseconds deadline);

/* Steps for orders. */
struct stub_step step_for(struct host_call call);
struct stub_step clone_step(bool share_space, const struct channel_page *child);
