/* An io_uring that can do nothing but statx. Hosts that forbid one get plain calls. */
#pragma once

#include "gofer/server/attributes.h"

#define GOFER_RING_BATCH 32

/* `slow_to_close` is a descriptor, or -1, whose closing the gofer's exit should not wait for. */
void gofer_ring_init(int slow_to_close);

/*
 * Fills in the attributes of up to GOFER_RING_BATCH records, all at once, so that the round trips
 * of a remote file system overlap. Returns false, having done nothing, if the ring is not free.
 */
bool gofer_ring_describe(int directory, struct gofer_list_record **records, unsigned count);
