/* Calls on the file that the guest opened last, answered from the sentry's forecast. */
#include <fcntl.h>
#include <unistd.h>

#include "platform/stub/stub.h"

static bool is_forecast(const struct channel *channel, int fd, enum forecast_kind kind)
{
	const struct forecast *forecast = &channel->forecast;

	return (forecast->kinds & kind) && forecast->fd == fd && !channel->forecast_use.closed &&
	       stub_may_take(channel, SHORTCUT_FORECAST) &&
	       (kind == FORECAST_CLOSE ||
		__builtin_ia32_rdtsc() - forecast->made_at < FORECAST_LIFETIME);
}

bool stub_answer_fstat(struct channel *channel, int fd, uint64_t to)
{
	if (!is_forecast(channel, fd, FORECAST_STAT) ||
	    stub_copy(to, (uint64_t)&channel->forecast.stat, sizeof(struct stat)))
		return false;
	channel->forecast_use.statted = true;
	return stub_return(channel, 0);
}

bool stub_answer_fstatat(struct channel *channel, int fd, uint64_t path, uint64_t to, int flags)
{
	char first;

	return flags == AT_EMPTY_PATH && is_forecast(channel, fd, FORECAST_STAT) && path &&
	       !stub_copy((uint64_t)&first, path, 1) && !first &&
	       stub_answer_fstat(channel, fd, to);
}

/* Gives the bytes copied, or -1 if the forecast cannot say. */
static long copy_content(struct channel *channel, int fd, uint64_t to, size_t size, size_t offset)
{
	const struct forecast *forecast = &channel->forecast;
	size_t length = forecast->content_length;

	/* A range that leaves the guest's addresses is an error even at the end of the file. */
	if (!is_forecast(channel, fd, FORECAST_CONTENT) || offset > length || size > INT32_MAX ||
	    to > (uint64_t)stub_image_start - size)
		return -1;
	if (size > length - offset && !(forecast->kinds & FORECAST_END))
		return -1;
	size = min(size, length - offset);
	if (stub_copy(to, (uint64_t)&channel->data[channel->content_offset + offset], size))
		return -1;
	channel->forecast_use.reads++;
	channel->forecast_use.bytes_read += size;
	return size;
}

bool stub_answer_read(struct channel *channel, int fd, uint64_t to, size_t size)
{
	long copied = copy_content(channel, fd, to, size, channel->forecast_use.position);

	if (copied < 0)
		return false;
	channel->forecast_use.position += copied;
	return stub_return(channel, copied);
}

bool stub_answer_pread(struct channel *channel, int fd, uint64_t to, size_t size, off_t offset)
{
	long copied = copy_content(channel, fd, to, size, offset);

	return copied >= 0 && stub_return(channel, copied);
}

bool stub_answer_lseek(struct channel *channel, int fd, off_t offset, int whence)
{
	return !offset && whence == SEEK_CUR && is_forecast(channel, fd, FORECAST_CONTENT) &&
	       stub_return(channel, channel->forecast_use.position);
}

bool stub_answer_close(struct channel *channel, int fd)
{
	if (!is_forecast(channel, fd, FORECAST_CLOSE))
		return false;
	channel->forecast_use.closed = true;
	return stub_return(channel, 0);
}
