#include "warden/proxy/resolver.h"

#include <ares.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "host/failure.h"
#include "host/files.h"

#define CONFIGURATION_MAX (16 << 10)
#define TIMEOUT_MS 2000
#define TRIES 2
#define MS_PER_SECOND 1000
#define US_PER_MS 1000

struct query {
	bool finished;
	int status;
	struct address_list *addresses;
};

static char configuration_path[32] = "/etc/resolv.conf";

int resolver_init(const char *file)
{
	char configuration[CONFIGURATION_MAX];

	if (ares_library_init(ARES_LIB_INIT_ALL))
		return fail("the warden cannot start c-ares");
	if (!file[0])
		return 0;

	ssize_t size = small_file_read(AT_FDCWD, file, configuration, sizeof(configuration));
	int copy = size < 0 ? -1 : memory_file(configuration, size);

	if (copy < 0)
		return fail_errno("the warden cannot read %s", file);
	snprintf(configuration_path, sizeof(configuration_path), "/proc/self/fd/%d", copy);
	return 0;
}

static struct in6_addr mapped(const struct sockaddr *address)
{
	if (address->sa_family == AF_INET6)
		return ((const struct sockaddr_in6 *)address)->sin6_addr;

	in_addr_t v4 = ((const struct sockaddr_in *)address)->sin_addr.s_addr;

	return (struct in6_addr){ .s6_addr32 = { 0, 0, htonl(UINT16_MAX), v4 } };
}

static void take_answer(void *argument, int status, int timeouts, struct ares_addrinfo *answer)
{
	struct query *query = argument;
	struct address_list *list = query->addresses;

	query->finished = true;
	query->status = status;
	if (!answer)
		return;
	for (struct ares_addrinfo_node *node = answer->nodes;
	     node && list->count < ADDRESS_LIST_MAX; node = node->ai_next)
		list->items[list->count++] = mapped(node->ai_addr);
	ares_freeaddrinfo(answer);
}

static void advance(ares_channel channel)
{
	ares_socket_t sockets[ARES_GETSOCK_MAXNUM];
	struct pollfd watched[ARES_GETSOCK_MAXNUM];
	struct timeval longest = { TIMEOUT_MS / MS_PER_SECOND }, shorter;
	const struct timeval *wait = ares_timeout(channel, &longest, &shorter);
	unsigned wanted = ares_getsock(channel, sockets, ARES_GETSOCK_MAXNUM);
	nfds_t count = 0;

	for (unsigned i = 0; i < ARES_GETSOCK_MAXNUM; i++) {
		short events = (wanted & BIT(i) ? POLLIN : 0) |
			       (wanted & BIT(ARES_GETSOCK_MAXNUM + i) ? POLLOUT : 0);

		if (events)
			watched[count++] = (struct pollfd){ sockets[i], events };
	}
	poll(watched, count, (int)(wait->tv_sec * MS_PER_SECOND + wait->tv_usec / US_PER_MS + 1));
	for (nfds_t i = 0; i < count; i++)
		ares_process_fd(channel,
				watched[i].revents & ~POLLOUT ? watched[i].fd : ARES_SOCKET_BAD,
				watched[i].revents & POLLOUT ? watched[i].fd : ARES_SOCKET_BAD);
	if (!count)
		ares_process_fd(channel, ARES_SOCKET_BAD, ARES_SOCKET_BAD);
}

int resolver_look_up(const char *name, struct address_list *addresses)
{
	struct ares_options options = { .flags = ARES_FLAG_NOSEARCH | ARES_FLAG_NOALIASES,
					.timeout = TIMEOUT_MS,
					.tries = TRIES,
					.resolvconf_path = configuration_path };
	/* An empty list of domains, since some versions search whatever the flags say. */
	int given = ARES_OPT_FLAGS | ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_RESOLVCONF |
		    ARES_OPT_DOMAINS;
	struct ares_addrinfo_hints hints = { .ai_family = AF_UNSPEC, .ai_socktype = SOCK_STREAM };
	struct query query = { .addresses = addresses };
	ares_channel channel;

	addresses->count = 0;
	if (ares_init_options(&channel, &options, given))
		return -EAGAIN;
	ares_getaddrinfo(channel, name, NULL, &hints, take_answer, &query);
	while (!query.finished)
		advance(channel);
	ares_destroy(channel);
	if (addresses->count)
		return 0;
	return query.status == ARES_SUCCESS || query.status == ARES_ENOTFOUND ||
			       query.status == ARES_ENODATA
		       ? -ENOENT
		       : -EAGAIN;
}
