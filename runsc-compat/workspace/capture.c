#include "runsc-compat/workspace/capture.h"

#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/wait.h>

#include "base/text.h"
#include "host/arena.h"
#include "host/failure.h"
#include "host/files.h"
#include "runsc-compat/relay.h"

#define CHUNK_SIZE 65536
#define REPLACEMENT_CHARACTER "\xef\xbf\xbd"

int capture_open(struct capture *capture, size_t limit)
{
	int ends[2];

	*capture =
		(struct capture){ .pipe = -1, .limit = limit, .bytes = arena_allocate(limit, 1) };
	if (!capture->bytes)
		return -1;
	if (pipe2(ends, O_CLOEXEC) || fcntl(ends[0], F_SETFL, O_NONBLOCK))
		return fail_errno("cannot make a pipe");
	capture->pipe = ends[0];
	return ends[1];
}

/* Where the byte at this position in the stream is kept. */
static size_t place_of(const struct capture *capture, uint64_t position)
{
	size_t half = capture->limit / 2;

	return position < half ? position : half + (position - half) % (capture->limit - half);
}

void capture_read(struct capture *capture)
{
	int waiting = 0;

	if (capture->pipe < 0 || ioctl(capture->pipe, FIONREAD, &waiting))
		return;
	/* Once more than is waiting, to see the end of the stream, but not for ever. */
	for (long left = waiting; left >= 0;) {
		size_t place = place_of(capture, capture->total);
		ssize_t size = read(capture->pipe, capture->bytes + place, capture->limit - place);

		if (!size)
			close(take_fd(&capture->pipe));
		if (size <= 0)
			return;
		capture->total += size;
		left -= size;
	}
}

static _Noreturn void drain(int pipe)
{
	static char chunk[CHUNK_SIZE];

	relay_reset_signals();
	if (setsid() < 0 || chdir("/") || detach_stdio(false) || fcntl(pipe, F_SETFL, 0))
		_exit(EXIT_FAILURE);
	close_all_except(&pipe, 1);
	while (read(pipe, chunk, sizeof(chunk)) > 0)
		;
	_exit(EXIT_SUCCESS);
}

void capture_close(struct capture *capture)
{
	capture_read(capture);
	if (capture->pipe < 0)
		return;
	if (fork() == 0)
		drain(capture->pipe);
	close(take_fd(&capture->pipe));
}

json_t *capture_to_json(const struct capture *capture)
{
	if (!capture_is_truncated(capture))
		return json_text(capture->bytes, capture->total);

	scoped_text struct text text = { 0 };
	size_t half = capture->limit / 2, oldest = place_of(capture, capture->total);

	text_append(&text, capture->bytes, half);
	text_printf(&text, "\n[picket: %lu bytes left out]\n", capture->total - capture->limit);
	text_append(&text, capture->bytes + oldest, capture->limit - oldest);
	text_append(&text, capture->bytes + half, oldest - half);
	return json_text(text.bytes, text.length);
}

/* 0 if no character starts here. Long forms, surrogates and what lies past U+10FFFF are none. */
static size_t character_length(const unsigned char *bytes, size_t size)
{
	size_t length = bytes[0] < 0x80 ? 1 : bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
	unsigned char least = bytes[0] == 0xe0 ? 0xa0 : bytes[0] == 0xf0 ? 0x90 : 0x80;
	unsigned char most = bytes[0] == 0xed ? 0x9f : bytes[0] == 0xf4 ? 0x8f : 0xbf;

	if (length > size || (length > 1 && (bytes[0] < 0xc2 || bytes[0] > 0xf4)))
		return 0;
	for (size_t i = 1; i < length; i++, least = 0x80, most = 0xbf)
		if (bytes[i] < least || bytes[i] > most)
			return 0;
	return length;
}

json_t *json_text(const char *bytes, size_t size)
{
	scoped_text struct text text = { 0 };

	for (size_t at = 0, length; at < size; at += length ?: 1) {
		length = character_length((const unsigned char *)bytes + at, size - at);
		if (length)
			text_append(&text, bytes + at, length);
		else
			text_append(&text, REPLACEMENT_CHARACTER, strlen(REPLACEMENT_CHARACTER));
	}
	return text.failed ? NULL : json_stringn(text.bytes ?: "", text.length);
}
