/* epoll_ctl() calls that are sure to succeed, left in the channel for the sentry to catch up on. */
#include <sys/epoll.h>

#include "platform/stub/stub.h"

bool stub_answer_epoll_ctl(struct channel *channel, int epoll_fd, int operation, unsigned fd,
			   uint64_t event)
{
	struct epoll_backlog *backlog = &channel->epoll;
	uint32_t count = backlog->count;

	if (!stub_may_take(channel, SHORTCUT_EPOLL) || epoll_fd != backlog->epoll_fd ||
	    fd >= EPOLL_BACKLOG_FDS || count >= EPOLL_BACKLOG_CHANGES ||
	    !(READ_ONCE(backlog->known[fd / 64]) & BIT(fd % 64)))
		return false;

	struct epoll_change *change = &backlog->changes[count];
	bool watched = backlog->watched[fd / 64] & BIT(fd % 64);

	if (watched ? operation != EPOLL_CTL_MOD && operation != EPOLL_CTL_DEL
		    : operation != EPOLL_CTL_ADD)
		return false;
	if (operation == EPOLL_CTL_DEL)
		change->event.events = 0;
	else if (stub_copy((uint64_t)&change->event, event, sizeof(change->event)) ||
		 change->event.events & EPOLLEXCLUSIVE)
		return false;
	change->operation = operation;
	change->fd = fd;
	if (operation != EPOLL_CTL_MOD)
		backlog->watched[fd / 64] ^= BIT(fd % 64);
	__atomic_store_n(&backlog->count, count + 1, __ATOMIC_RELEASE);
	return stub_return(channel, 0);
}
