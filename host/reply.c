#include "host/reply.h"

#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/log.h"
#include "host/failure.h"

int reply_channel(int ends[2])
{
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return fail_errno("cannot make a socket pair");
	return 0;
}

/* If the peer is gone, the sender finds out when it next waits for it. */
static void reply_send(int channel, const struct control_reply *reply)
{
	if (write(channel, reply, sizeof(*reply)) < 0)
		log_debug("nobody is left to hear a reply");
}

void reply_ready(int channel, int value)
{
	reply_send(channel, &(struct control_reply){ .kind = CONTROL_READY, .value = value });
}

void reply_failure(int channel)
{
	struct control_reply reply = { .kind = CONTROL_FAILED };

	snprintf(reply.text, sizeof(reply.text), "%s", failure_message());
	reply_send(channel, &reply);
}

int reply_receive(int channel, const char *peer, struct control_reply *reply)
{
	ssize_t size = read(channel, reply, sizeof(*reply));

	/* A peer that left a message of ours unread is reported first, then what it last said. */
	if (size < 0 && errno == ECONNRESET)
		size = read(channel, reply, sizeof(*reply));
	if (size != sizeof(*reply))
		return fail("%s ended unexpectedly; its memory or pids limit may be too low, or "
			    "--debug-log may say why",
			    peer);
	reply->text[sizeof(reply->text) - 1] = '\0';
	if (reply->kind == CONTROL_FAILED || reply->value < 0)
		return fail("%s", reply->text[0] ? reply->text : "the sandbox gave a broken reply");
	return 0;
}

int reply_await(int channel, const char *peer)
{
	struct control_reply reply;

	return reply_receive(channel, peer, &reply) ?: reply.value;
}
