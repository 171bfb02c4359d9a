/* Collecting what a command prints, however much that is: the start and the end are kept. */
#pragma once

#include <jansson.h>

#include "base/compiler.h"

struct capture {
	int pipe;	/* our end, or -1 after the end of the stream */
	size_t limit;	/* half for the start, and half as a ring for the end */
	uint64_t total; /* bytes printed */
	char *bytes;
};

/* Gives the end that the command is to write to, or -1. */
int capture_open(struct capture *capture, size_t limit);
/* Takes what is in the pipe now, and never waits. */
void capture_read(struct capture *capture);
/*
 * Closes the pipe. If something in the background still holds its other end, leaves a process that
 * reads and drops the rest, so that the writer neither blocks nor dies of SIGPIPE.
 */
void capture_close(struct capture *capture);

static inline bool capture_is_truncated(const struct capture *capture)
{
	return capture->total > capture->limit;
}

/* What was kept, with a line that says how much was left out. */
json_t *capture_to_json(const struct capture *capture);
/* A string of any bytes: each that is not part of a UTF-8 character becomes U+FFFD. */
json_t *json_text(const char *bytes, size_t size);
