/* An address that is slow to answer is not waited out: the next is tried beside it (RFC 8305). */
#include "warden/proxy/dial.h"

#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/cleanup.h"

#define HEAD_START_MS 250
#define GIVE_UP_MS 60000

struct race {
	struct pollfd watched[1 + ADDRESS_LIST_MAX]; /* the guest, then each attempt */
	size_t started, running;
	int error; /* of the last to fail */
};

static int start_attempt(const struct in6_addr *address, uint16_t port)
{
	struct sockaddr_in v4 = { AF_INET, htons(port), { address->s6_addr32[3] } };
	struct sockaddr_in6 v6 = { AF_INET6, htons(port), 0, *address };
	bool is_v4 = IN6_IS_ADDR_V4MAPPED(address);
	scoped_close int fd =
		socket(is_v4 ? AF_INET : AF_INET6, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	int on = 1;

	if (fd < 0 || setsockopt(fd, SOL_TCP, TCP_NODELAY, &on, sizeof(on)) ||
	    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof(on)))
		return -errno;
	if (connect(fd, is_v4 ? (struct sockaddr *)&v4 : (struct sockaddr *)&v6,
		    is_v4 ? sizeof(v4) : sizeof(v6)) &&
	    errno != EINPROGRESS)
		return -errno;
	return take_fd(&fd);
}

/* Returns the socket of an attempt that has succeeded, or -1. */
static int settle_attempts(struct race *race)
{
	for (struct pollfd *at = race->watched + 1; at <= race->watched + race->started; at++) {
		if (at->fd < 0 || !at->revents)
			continue;

		scoped_close int fd = take_fd(&at->fd);
		socklen_t size = sizeof(race->error);

		race->running--;
		if (!getsockopt(fd, SOL_SOCKET, SO_ERROR, &race->error, &size) && !race->error)
			return take_fd(&fd);
	}
	return -1;
}

static int run_race(struct race *race, const struct address_list *addresses, uint16_t port)
{
	while (race->running || race->started < addresses->count) {
		if (race->started < addresses->count) {
			int fd = start_attempt(&addresses->items[race->started], port);

			race->watched[++race->started] = (struct pollfd){ fd, POLLOUT };
			if (fd < 0) {
				race->error = -fd;
				continue;
			}
			race->running++;
		}

		bool last = race->started == addresses->count;
		int ready =
			poll(race->watched, 1 + race->started, last ? GIVE_UP_MS : HEAD_START_MS);

		if (race->watched[0].revents || (last && !ready))
			return -ETIMEDOUT;

		int winner = settle_attempts(race);

		if (winner >= 0)
			return winner;
	}
	return -race->error;
}

int dial(const struct address_list *addresses, uint16_t port, int guest)
{
	struct race race = { { { guest } }, .error = EHOSTUNREACH };
	int result = run_race(&race, addresses, port);

	for (size_t i = 1; i <= race.started; i++)
		close_at_exit(&race.watched[i].fd);
	return result;
}
