#include "warden/proxy/stream.h"

#include <openssl/err.h>
#include <poll.h>
#include <sys/socket.h>

static ssize_t stall(struct stream *stream, short events)
{
	stream->awaited |= events;
	return -EAGAIN;
}

static ssize_t tls_outcome(struct stream *stream, int result)
{
	int reason = SSL_get_error(stream->tls, result);

	ERR_clear_error();
	switch (reason) {
	case SSL_ERROR_NONE:
		return result;
	case SSL_ERROR_ZERO_RETURN:
		return 0;
	case SSL_ERROR_WANT_READ:
		return stall(stream, POLLIN);
	case SSL_ERROR_WANT_WRITE:
		return stall(stream, POLLOUT);
	default:
		return -EIO;
	}
}

static ssize_t plain_outcome(struct stream *stream, ssize_t result, short events)
{
	if (result >= 0)
		return result;
	return errno == EAGAIN || errno == EINTR ? stall(stream, events) : -EIO;
}

ssize_t stream_read(struct stream *stream, void *to, size_t size)
{
	if (stream->tls)
		return tls_outcome(stream, SSL_read(stream->tls, to, size));
	return plain_outcome(stream, read(stream->fd, to, size), POLLIN);
}

ssize_t stream_write(struct stream *stream, const void *from, size_t size)
{
	if (stream->tls)
		return tls_outcome(stream, SSL_write(stream->tls, from, size)) ?: -EIO;
	return plain_outcome(stream, write(stream->fd, from, size), POLLOUT);
}

bool stream_wait(struct stream *stream, nanoseconds deadline)
{
	struct pollfd wait = { stream->fd, stream->awaited };
	int timeout = deadline == NO_DEADLINE ? -1 : max(deadline - clock_now(), 0L) / NS_PER_MS;

	stream->awaited = 0;
	return poll(&wait, 1, timeout) != 0;
}

bool stream_write_all(struct stream *stream, const void *from, size_t size, nanoseconds deadline)
{
	for (size_t sent = 0; sent < size;) {
		ssize_t count = stream_write(stream, (const char *)from + sent, size - sent);

		if (count > 0)
			sent += count;
		else if (count != -EAGAIN || !stream_wait(stream, deadline))
			return false;
	}
	return true;
}

bool stream_handshake(struct stream *stream, nanoseconds deadline)
{
	ssize_t result;

	do
		result = tls_outcome(stream, SSL_do_handshake(stream->tls));
	while (result == -EAGAIN && stream_wait(stream, deadline));
	return result > 0;
}

/* Each step gives 1 for progress, -EAGAIN, or -EIO. */

static int send_output(struct flow *flow)
{
	ssize_t count = stream_write(flow->to, flow->output.bytes + flow->output_sent,
				     flow->output.length - flow->output_sent);

	if (count < 0)
		return count;
	flow->output_sent += count;
	if (flow->output_sent == flow->output.length)
		flow->output_sent = flow->output.length = 0;
	return 1;
}

static int use_input(struct flow *flow)
{
	const char *bytes = flow->input + flow->input_start;
	size_t size = flow->input_end - flow->input_start;
	ssize_t used = flow->filter ? (ssize_t)flow->filter(flow, bytes, size)
				    : stream_write(flow->to, bytes, size);

	if (used < 0)
		return used;
	flow->input_start += used;
	return used || flow->input_ended ? 1 : -EAGAIN;
}

static int read_input(struct flow *flow)
{
	ssize_t count = stream_read(flow->from, flow->input, sizeof(flow->input));

	if (count < 0)
		return count;
	flow->input_start = 0;
	flow->input_end = count;
	flow->input_ended = !count;
	if (!count && flow->filter)
		flow->filter(flow, NULL, 0);
	return 1;
}

static int pass_end_on(struct flow *flow)
{
	struct stream *to = flow->to;

	if (to->tls && tls_outcome(to, SSL_shutdown(to->tls) < 0 ? -1 : 1) == -EAGAIN)
		return -EAGAIN;
	shutdown(to->fd, SHUT_WR);
	flow->ended = true;
	return 1;
}

static int flow_step(struct flow *flow)
{
	if (flow->ended)
		return -EAGAIN;
	if (flow->output.failed)
		return -EIO;
	if (flow->output.length)
		return send_output(flow);
	if (flow->input_ended)
		return pass_end_on(flow);
	return flow->input_start < flow->input_end ? use_input(flow) : read_input(flow);
}

/* False once the guest has closed its end altogether, and all that it sent has been passed on. */
static bool await_either(const struct flow *outward)
{
	struct stream *guest = outward->from, *server = outward->to;
	struct pollfd waits[] = {
		{ guest->awaited || outward->ended ? guest->fd : -1, guest->awaited },
		{ server->awaited ? server->fd : -1, server->awaited },
	};

	poll(waits, ARRAY_SIZE(waits), -1);
	return !outward->ended || !(waits[0].revents & (POLLHUP | POLLERR));
}

void flows_run(struct flow *outward, struct flow *inward)
{
	while (!inward->ended || !(outward->ended || inward->ends_both)) {
		outward->from->awaited = outward->to->awaited = 0;

		int sent = flow_step(outward), received = flow_step(inward);

		/* A server that stops listening may still have something to say. */
		if (sent == -EIO) {
			shutdown(outward->to->fd, SHUT_WR);
			outward->ended = true;
		}
		if (received == -EIO ||
		    (sent == -EAGAIN && received == -EAGAIN && !await_either(outward)))
			break;
	}
	text_release(&outward->output);
	text_release(&inward->output);
}
