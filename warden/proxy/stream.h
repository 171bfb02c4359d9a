/* One end of a connection, with or without TLS, and the copying between two of them. */
#pragma once

#include <openssl/ssl.h>

#include "base/clock.h"
#include "base/text.h"

struct stream {
	int fd;	       /* non-blocking */
	SSL *tls;      /* or NULL */
	short awaited; /* the poll events that would let a stalled call go on */
};

/* These give a count, 0 at the end of a read, -EAGAIN, or -EIO. */
ssize_t stream_read(struct stream *stream, void *to, size_t size);
ssize_t stream_write(struct stream *stream, const void *from, size_t size);

/* Blocks until a stalled call can go on. False if the deadline came first. */
bool stream_wait(struct stream *stream, nanoseconds deadline);
/* These block. False on failure, or if the deadline came first. */
bool stream_write_all(struct stream *stream, const void *from, size_t size, nanoseconds deadline);
bool stream_handshake(struct stream *stream, nanoseconds deadline);

#define FLOW_BUFFER_SIZE (32 << 10)

/* One direction of a connection. Nothing more is read until what was made of the last is sent. */
struct flow {
	struct stream *from, *to;
	/*
	 * Turns input into `output`, and gives how many bytes it used: 0 to wait for the other
	 * flow. It is called with none at the end of input. NULL copies the bytes as they are.
	 */
	size_t (*filter)(struct flow *flow, const char *bytes, size_t size);
	void *context;
	struct text output;
	bool input_ended; /* a filter may set this, to take no more */
	bool ends_both;	  /* once it has ended, the other flow is not waited for */

	/* Private. */
	bool ended;
	size_t input_start, input_end, output_sent;
	char input[FLOW_BUFFER_SIZE];
};

/* Blocks until both flows have ended, or the second's destination has gone. Frees their output. */
void flows_run(struct flow *outward, struct flow *inward);
