#include "warden/proxy/websocket.h"

/* From RFC 6455, section 5.2. */
#define EXTENSION_BITS 0x70
#define MASKED_BIT 0x80
#define LENGTH_IN_2_BYTES 126
#define LENGTH_IN_8_BYTES 127
#define HEADER_MIN 2

static size_t header_size_needed(const struct websocket_reader *reader)
{
	if (reader->header_size < HEADER_MIN || reader->header[1] < LENGTH_IN_2_BYTES)
		return HEADER_MIN;
	return HEADER_MIN +
	       (reader->header[1] == LENGTH_IN_8_BYTES ? sizeof(uint64_t) : sizeof(uint16_t));
}

static bool begin_frame(struct websocket_reader *reader, struct text *output)
{
	if ((reader->header[0] & EXTENSION_BITS) || (reader->header[1] & MASKED_BIT))
		return false;
	reader->payload_left = reader->header_size == HEADER_MIN ? reader->header[1] : 0;
	for (size_t i = HEADER_MIN; i < reader->header_size; i++)
		reader->payload_left = reader->payload_left << 8 | reader->header[i];
	text_append(output, reader->header, reader->header_size);
	reader->header_size = 0;
	return true;
}

bool websocket_mask(struct websocket_reader *reader, struct mask *mask, const char *bytes,
		    size_t size, struct text *output)
{
	for (const char *end = bytes + size; bytes < end;) {
		size_t payload = min_t(uint64_t, reader->payload_left, end - bytes);

		if (!payload) {
			reader->header[reader->header_size++] = *bytes++;
			if (reader->header_size == header_size_needed(reader) &&
			    !begin_frame(reader, output))
				return false;
			continue;
		}
		mask_feed(mask, bytes, payload, output);
		bytes += payload;
		reader->payload_left -= payload;
		if (!reader->payload_left)
			mask_flush(mask, output);
	}
	return true;
}
