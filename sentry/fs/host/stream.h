/* Host pipes and terminals, which make their users wait. Private to this folder. */
#pragma once

#include "base/poller.h"
#include "sentry/fs/file.h"

struct host_stream {
	struct host_fd *fd;
	struct poll_watch watch;
	struct waitq changed;
	struct mutex reading, writing;
	bool watched;
	bool lacks_nowait; /* the host does not take RWF_NOWAIT for it */
};

/* For a file whose `private` is a stream. They include no `release`. */
extern const struct file_ops host_stream_ops;

/* Takes a reference of its own to `fd`. */
void host_stream_init(struct host_stream *stream, struct host_fd *fd);
void host_stream_destroy(struct host_stream *stream);
