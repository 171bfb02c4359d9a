#include "sentry/net/host_cork.h"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include "base/poller.h"
#include "sentry/net/host_socket.h"

#define SOON (NS_PER_MS / 10)
#define LONGEST_HOLD NS_PER_MS
#define REPEATS_NEEDED 4U
#define PARTS_MAX 32

static struct socket *held;

/* Turning the option off sends what is queued, even if it was never on. */
static void push(void)
{
	struct socket *socket = take(held);

	if (socket && !socket_number(socket, OPTION_TCP_CORK))
		setsockopt(socket->host->fd->number, SOL_TCP, TCP_CORK, &(int){ 0 }, sizeof(int));
}

static void hold_expired(struct timer *timer)
{
	push();
}

/* A timer that is left running costs less than one that is set for each part. */
static void hold(struct socket *socket)
{
	static struct timer timer = { .expired = hold_expired };

	push();
	held = socket;
	host_events_before_asking(push);
	if (!timer.running)
		timer_start(&timer, deadline_after(LONGEST_HOLD));
}

static bool is_tcp(const struct socket *socket)
{
	return socket->protocol == IPPROTO_TCP && !socket->host->stands_in &&
	       !socket->host->inherited;
}

struct cork_guess host_cork_begin(struct socket *socket, int flags)
{
	struct host_cork *cork = &socket->host->cork;
	struct cork_guess guess = { .holding = held == socket };

	if (guess.holding)
		held = NULL;
	push();
	/* The guest means only this part to wait, and not the one before it. */
	if (guess.holding && flags & MSG_MORE)
		guess.flags = MSG_MORE;
	if (!is_tcp(socket) || cork->parts >= PARTS_MAX)
		return guess;
	if (cork->parts && clock_now() - cork->sent_at < SOON)
		cork->followed |= BIT(cork->parts - 1);
	if (!(flags & MSG_OOB) && cork->repeats >= REPEATS_NEEDED && cork->habit & BIT(cork->parts))
		guess.flags = MSG_MORE;
	return guess;
}

void host_cork_end(struct socket *socket, struct cork_guess guess, ssize_t sent)
{
	/* Another thread may have dissolved the connection meanwhile. */
	if (!socket->host || !is_tcp(socket))
		return;

	struct host_cork *cork = &socket->host->cork;

	if (sent > 0 ? guess.flags : guess.holding)
		hold(socket);
	if (sent > 0 && cork->parts < PARTS_MAX) {
		cork->parts++;
		cork->sent_at = clock_now();
	}
}

void host_cork_finish(struct socket *socket)
{
	struct host_cork *cork = &socket->host->cork;

	push();
	if (!cork->parts)
		return;
	cork->repeats = cork->followed == cork->habit ? min(cork->repeats + 1, REPEATS_NEEDED) : 1;
	cork->habit = cork->followed;
	cork->parts = cork->followed = 0;
}
