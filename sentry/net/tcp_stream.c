/* TCP between two guests: a send puts its bytes straight into the peer's queue. */
#include <linux/sockios.h>
#include <sys/ioctl.h>

#include "sentry/fs/owner.h"
#include "sentry/fs/ring_io.h"
#include "sentry/net/tcp.h"

/* What Linux's tuning makes of a loopback connection's send buffer. */
#define TUNED_SEND_BUFFER (2560UL << 10)
/* An empty queue keeps its memory only if this small, and asks for no more in a shortage. */
#define SMALL_QUEUE 4096UL
/* A ring grows by doubling, so it may take this many times what it holds. */
#define RING_SLACK 2
#define CORK_TIMEOUT (200 * NS_PER_MS)

static size_t window(struct tcp_socket *sender)
{
	const struct socket *socket = tcp_base(sender);
	bool tuned = !(socket->options.changed & BIT(OPTION_SEND_BUFFER));

	return (tuned ? TUNED_SEND_BUFFER : (size_t)socket_number(socket, OPTION_SEND_BUFFER)) +
	       socket_number(tcp_base(sender->peer), OPTION_RECEIVE_BUFFER);
}

/* A sender is called writable only once a third of its window is free. */
static bool has_room(struct tcp_socket *sender)
{
	const struct tcp_socket *receiver = sender->peer;

	return !receiver ||
	       (!receiver->starved && receiver->received.length <= window(sender) / 3 * 2);
}

static size_t arrived(const struct tcp_socket *self)
{
	return self->received.length - self->corked;
}

static void deliver(struct tcp_socket *receiver)
{
	receiver->corked = 0;
	timer_stop(&receiver->uncork);
	socket_notify(tcp_base(receiver), POLL_READABLE | POLLPRI);
}

static void cork_expired(struct timer *timer)
{
	deliver(container_of(timer, struct tcp_socket, uncork));
}

void tcp_stream_push(struct tcp_socket *self)
{
	if (self->peer && self->peer->corked)
		deliver(self->peer);
}

static void establish(struct tcp_socket *self, struct tcp_socket *peer)
{
	self->peer = peer;
	self->state = TCP_ESTABLISHED;
	self->uncork.expired = cork_expired;
	socket_notify(tcp_base(self), POLL_WRITABLE);
}

void tcp_stream_join(struct tcp_socket *first, struct tcp_socket *second)
{
	establish(first, second);
	establish(second, first);
}

void tcp_stream_fail(struct tcp_socket *self, int error)
{
	self->state = TCP_CLOSE;
	tcp_base(self)->error = error;
	tcp_base(self)->shut = SHUT_BOTH;
	socket_notify(tcp_base(self), WAIT_ANY_EVENT);
}

static void close_if_over(struct tcp_socket *self)
{
	if (self->finished && self->said_finished)
		self->state = TCP_CLOSE;
	socket_notify(tcp_base(self), WAIT_ANY_EVENT);
}

static void receive_finish(struct tcp_socket *self)
{
	if (self->state != TCP_ESTABLISHED)
		return;
	deliver(self);
	self->finished = true;
	tcp_base(self)->shut |= SHUT_RECEIVE;
	close_if_over(self);
}

static void receive_reset(struct tcp_socket *self)
{
	if (self->state == TCP_ESTABLISHED)
		tcp_stream_fail(self, self->finished ? EPIPE : ECONNRESET);
}

static void release_queue(struct tcp_socket *self)
{
	ring_release(&self->received);
	socket_memory_refund(RING_SLACK * self->reserved);
	self->reserved = 0;
}

static void consume(struct tcp_socket *self, size_t size)
{
	ring_consume(&self->received, size);
	if (!self->received.length) {
		self->starved = false;
		if (self->reserved > SMALL_QUEUE)
			release_queue(self);
	}
	if (self->urgency && size > self->urgent_at)
		self->urgency = TCP_URGENT_NONE;
	else if (self->urgency)
		self->urgent_at -= size;
}

void tcp_stream_leave(struct tcp_socket *self, bool reset)
{
	struct tcp_socket *peer = take(self->peer);

	if (peer) {
		peer->peer = NULL;
		if (reset || arrived(self))
			receive_reset(peer);
		else
			receive_finish(peer);
	}
	consume(self, self->received.length);
	release_queue(self);
	timer_stop(&self->uncork);
	self->corked = 0;
	self->finished = self->said_finished = false;
	self->state = TCP_CLOSE;
}

int tcp_stream_shutdown(struct tcp_socket *self, unsigned directions)
{
	bool connected = self->state == TCP_ESTABLISHED;

	tcp_base(self)->shut |= directions;
	if (connected && directions & SHUT_SEND) {
		self->said_finished = true;
		if (self->peer)
			receive_finish(self->peer);
	}
	close_if_over(self);
	return connected ? 0 : -ENOTCONN;
}

static bool reserve(struct tcp_socket *receiver, size_t size)
{
	size_t needed = max(receiver->received.length + size, receiver->reserved);
	size_t cost = RING_SLACK * (needed - receiver->reserved);

	if ((cost && needed > SMALL_QUEUE && !socket_memory_can_spare(cost)) ||
	    !socket_memory_charge(cost))
		return false;
	receiver->reserved = needed;
	return true;
}

/* When the sandbox is short of memory for sockets, a sender waits for the queue to empty. */
static ssize_t append(struct tcp_socket *receiver, struct guest_iov *from, size_t size)
{
	if (reserve(receiver, size))
		return ring_append_iov(&receiver->received, from, size);
	if (receiver->received.length) {
		bool is_news = !receiver->starved &&
			       socket_number(tcp_base(receiver), OPTION_RECEIVE_LOW_WATER) > 1;

		receiver->starved = true;
		if (receiver->corked || is_news)
			deliver(receiver);
		return -EAGAIN;
	}
	size = min(size, SMALL_QUEUE);
	return reserve(receiver, size) ? ring_append_iov(&receiver->received, from, size)
				       : -ENOBUFS;
}

static void announce_sent(struct tcp_socket *self, const struct message *message, size_t size)
{
	struct tcp_socket *receiver = self->peer;
	bool more = message->flags & MSG_MORE || socket_number(tcp_base(self), OPTION_TCP_CORK);

	if (message->flags & MSG_OOB && !message->iov->left) {
		receiver->urgency = TCP_URGENT_WAITING;
		receiver->urgent_at = receiver->received.length - 1;
		more = false;
		if (tcp_base(receiver)->file)
			file_owner_signal_urgent(tcp_base(receiver)->file);
	}
	receiver->corked += size;
	if (!more || receiver->corked >= TCP_LOOPBACK_SEGMENT || !has_room(self))
		deliver(receiver);
	else if (!receiver->uncork.running)
		timer_start(&receiver->uncork, deadline_after(CORK_TIMEOUT));
}

ssize_t tcp_stream_send(struct tcp_socket *self, struct message *message)
{
	struct socket *socket = tcp_base(self);
	size_t size = message->iov->left;

	if (self->state == TCP_SYN_SENT)
		return -EAGAIN;
	if (self->state != TCP_ESTABLISHED || socket->shut & SHUT_SEND)
		return socket_take_error(socket) ?: -EPIPE;
	if (!size)
		return 0;
	/* Only the answer to a send shows that the peer has closed, and not just finished. */
	if (!self->peer ||
	    (self->peer->said_finished && tcp_base(self->peer)->shut & SHUT_RECEIVE)) {
		size = min_t(size_t, size, TCP_LOOPBACK_SEGMENT);
		guest_iov_advance(message->iov, size);
		if (self->peer)
			receive_reset(self->peer);
		receive_reset(self);
		return (ssize_t)size;
	}
	if (self->peer->received.length >= window(self))
		return -EAGAIN;
	size = min(size, window(self) - self->peer->received.length);

	ssize_t moved = append(self->peer, message->iov, size);

	if (moved > 0)
		announce_sent(self, message, moved);
	return moved;
}

static ssize_t receive_urgent(struct tcp_socket *self, struct message *message)
{
	char byte;

	if (self->urgency != TCP_URGENT_WAITING ||
	    socket_number(tcp_base(self), OPTION_URGENT_INLINE))
		return -EINVAL;
	if (!(message->flags & MSG_PEEK))
		self->urgency = TCP_URGENT_TAKEN;
	message->result_flags |= MSG_OOB;
	ring_peek(&self->received, self->urgent_at, &byte, sizeof(byte));
	return message_put_datagram(message, &byte, sizeof(byte));
}

/* A read stops short of the urgent byte, and the next steps over it unless it is wanted inline. */
static size_t readable(struct tcp_socket *self, size_t *skip)
{
	*skip = 0;
	if (self->urgency && self->urgent_at)
		return self->urgent_at;
	if (self->urgency && !socket_number(tcp_base(self), OPTION_URGENT_INLINE))
		*skip = 1;
	return arrived(self) - *skip;
}

static ssize_t receive_nothing(struct tcp_socket *self, const struct message *message)
{
	struct socket *socket = tcp_base(self);

	if (self->finished)
		return 0;
	if (socket->error)
		return socket_take_error(socket);
	if (socket->shut & SHUT_RECEIVE)
		return 0;
	return self->state == TCP_CLOSE ? -ENOTCONN : -EAGAIN;
}

static bool awaits_whole_peek(struct tcp_socket *self, const struct message *message, size_t size)
{
	int flags = message->flags & (MSG_PEEK | MSG_WAITALL | MSG_DONTWAIT);

	return flags == (MSG_PEEK | MSG_WAITALL) && size < message->iov->left && !self->urgency &&
	       !(tcp_base(self)->shut & SHUT_RECEIVE);
}

ssize_t tcp_stream_receive(struct tcp_socket *self, struct message *message)
{
	size_t skip, size = readable(self, &skip);

	if (message->flags & MSG_ERRQUEUE)
		return -EAGAIN;
	if (message->flags & MSG_OOB)
		return receive_urgent(self, message);
	if (!size)
		return receive_nothing(self, message);
	if (awaits_whole_peek(self, message, size))
		return -EAGAIN;

	ssize_t moved = (ssize_t)min(size, message->iov->left);

	if (message->flags & MSG_TRUNC)
		guest_iov_advance(message->iov, moved);
	else if (moved)
		moved = ring_peek_iov(&self->received, skip, message->iov, moved);
	if (moved <= 0 || message->flags & MSG_PEEK)
		return moved;

	bool sender_had_room = !self->peer || has_room(self->peer);

	consume(self, skip + moved);
	message->boundary = self->urgency && !self->urgent_at;
	if (!sender_had_room && has_room(self->peer))
		socket_notify_room(tcp_base(self->peer));
	return moved;
}

int tcp_stream_measure(struct tcp_socket *self, unsigned request)
{
	bool is_inline = socket_number(tcp_base(self), OPTION_URGENT_INLINE);

	if (request == SIOCATMARK)
		return self->urgency && !self->urgent_at;
	if (request == SIOCINQ)
		return (int)(self->urgency && !is_inline ? self->urgent_at : arrived(self));
	if (!self->peer)
		return 0;

	/* What would not fit in the peer's receive buffer counts as not yet sent. */
	long excess = (long)self->peer->received.length -
		      socket_number(tcp_base(self->peer), OPTION_RECEIVE_BUFFER);

	return (int)max(excess, (long)self->peer->corked);
}

unsigned tcp_stream_poll(struct tcp_socket *self)
{
	struct socket *socket = tcp_base(self);
	unsigned events = socket_poll_state(socket);
	size_t wanted = min(socket_number(socket, OPTION_RECEIVE_LOW_WATER),
			    socket_number(socket, OPTION_RECEIVE_BUFFER));
	size_t skip;

	if (self->state == TCP_SYN_SENT)
		return events;
	if (self->state == TCP_CLOSE)
		events |= POLLHUP;
	/* The mark would never be reached if the sender waited for room. */
	if (self->peer && !has_room(self->peer))
		wanted = 1;
	readable(self, &skip);
	if (arrived(self) - skip >= wanted)
		events |= POLL_READABLE;
	if (self->urgency == TCP_URGENT_WAITING)
		events |= POLLPRI;
	if (socket->shut & SHUT_SEND || has_room(self))
		events |= POLLOUT | POLLWRNORM;
	return events;
}
