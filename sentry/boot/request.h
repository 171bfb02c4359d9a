/* A request from the command line, with what came with it. */
#pragma once

#include "base/cleanup.h"
#include "sentry/boot/protocol.h"

struct request {
	struct control_request head;
	int fds[CONTROL_FDS_MAX]; /* its own; -1 once one has been taken */
	size_t fd_count;
	void *description; /* NULL until it is loaded */
	size_t description_size;
};

/* The next one, or NULL if none is waiting. */
struct request *request_receive(void);
void request_free(struct request *request);

DEFINE_CLEANUP(struct request, request_free)
#define scoped_request scoped(request_free)

/* Reads the description, which starts with a structure of `size` bytes. NULL if it cannot. */
const void *request_load(struct request *request, size_t size);

/* The parts of a loaded description. They last as long as the request. */
const void *request_bytes(const struct request *request, struct boot_span span);
const char *request_string(const struct request *request, struct boot_span span);
/* An array that ends with NULL, to be freed. NULL without memory. */
char **request_strings(const struct request *request, struct boot_span span);

/* Never block: a socket has room for the two replies that a request can get this way. */
void request_send(int channel, const struct control_reply *reply);
void request_reply(int channel, enum control_reply_kind kind, int value);

/* Answers with CONTROL_FAILED, adding the text of `error` unless it is 0. Returns -1. */
printf_like(3) int request_fail(const struct request *request, int error, const char *format, ...);
