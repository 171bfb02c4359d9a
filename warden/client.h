/* The gofer's end of the channel to the warden. Safe on any thread. */
#pragma once

#include "warden/protocol.h"

/* Takes over the channel. Call it before the gofer's threads start, or never. */
void warden_client_init(int channel);
bool warden_is_present(void);

/* Sends a request. Returns the socket on which it is answered, or -errno: -EIO without a warden. */
int warden_open(enum warden_request_kind kind, const void *payload, size_t size);
/* The same, but waits for the verdict and returns it, with `answer_size` more bytes if it is 0. */
int warden_call(enum warden_request_kind kind, const void *payload, size_t size, void *answer,
		size_t answer_size);
