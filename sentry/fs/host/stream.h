/* Host pipes and terminals, which make their users wait. Private to this folder. */
#pragma once

#include "base/poller.h"
#include "sentry/fs/file.h"

struct host_stream {
	struct ref ref;
	struct host_fd *fd;
	struct poll_watch watch;
	struct waitq changed;
	struct mutex reading, writing;
	bool watched, unwatchable;
	bool never_blocks; /* its O_NONBLOCK is the sentry's own */
	bool lacks_nowait; /* the host does not take RWF_NOWAIT for it */
};

/* Takes a reference of its own to `fd`. NULL without memory. */
struct host_stream *host_stream_new(struct host_fd *fd);
void host_stream_put(struct host_stream *stream);

DEFINE_CLEANUP(struct host_stream, host_stream_put)
#define scoped_host_stream scoped(host_stream_put)

/* Gives a file its operations, and a reference of its own to the stream. */
void host_stream_attach(struct file *file, struct host_stream *stream);
