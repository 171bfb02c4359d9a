/* Masking secrets in the frames that a WebSocket server sends. */
#pragma once

#include "warden/proxy/mask.h"

#define WEBSOCKET_HEADER_MAX 10

/* A zeroed one is at the start of a frame. */
struct websocket_reader {
	uint8_t header[WEBSOCKET_HEADER_MAX];
	size_t header_size;
	uint64_t payload_left;
};

/* Appends the same frames to `output`. False if one is encoded in a way that hides its content. */
bool websocket_mask(struct websocket_reader *reader, struct mask *mask, const char *bytes,
		    size_t size, struct text *output);
