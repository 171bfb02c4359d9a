/* What pipes share with splice() and its kin. */
#pragma once

#include "sentry/fs/file.h"
#include "sentry/fs/pipe/pipe.h"
#include "sentry/fs/pipe/queue.h"

struct pipe {
	struct pipe_queue queue;
	unsigned readers, writers;	  /* open files, not descriptors */
	uint64_t read_opens, write_opens; /* ever */
	bool draining; /* splice() is writing the oldest bytes elsewhere, and other readers wait */
	struct waitq changed;
	/* For those who poll one end, and must not take their own reads or writes for an edge. */
	struct waitq read_end, write_end;
};

/* The pipe that a file is open on, or NULL. */
struct pipe *pipe_of_file(const struct file *file);

/* May block. Returns 1 once there are bytes to take, 0 once there never will be, or -errno. */
int pipe_await_data(struct task *task, struct pipe *pipe, bool nonblock);
/* May block. Returns 0 once a page is free, or -errno. With EPIPE it raises SIGPIPE. */
int pipe_await_room(struct task *task, struct pipe *pipe, bool nonblock);

/* May block. As read(). */
ssize_t pipe_read(struct task *task, struct pipe *pipe, struct guest_iov *to, bool nonblock);
/* Forgets the oldest `size` bytes, and tells writers. */
void pipe_consume(struct pipe *pipe, size_t size);
/* Tells readers that bytes were added to the queue. */
void pipe_announce(struct pipe *pipe, unsigned events);
