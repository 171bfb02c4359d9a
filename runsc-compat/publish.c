/* The sentry is handed the listening socket. All that it can do with that is accept. */
#include "runsc-compat/publish.h"

#include <ctype.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "host/failure.h"
#include "runsc-compat/control.h"

/* Moves `*text` past it. Returns -1 if there is none. */
static long take_port(const char **text)
{
	char *end;
	unsigned long port = strtoul(*text, &end, 10);

	if (!isdigit((unsigned char)**text) || port > UINT16_MAX)
		return -1;
	*text = end;
	return (long)port;
}

/* Stores the port that it got. */
static int listen_on_loopback(struct sockaddr_in *address)
{
	scoped_close int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	socklen_t size = sizeof(*address);
	int on = 1;

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) ||
	    setsockopt(fd, SOL_TCP, TCP_NODELAY, &on, sizeof(on)) ||
	    bind(fd, (struct sockaddr *)address, size) || listen(fd, SOMAXCONN) ||
	    getsockname(fd, (struct sockaddr *)address, &size))
		return fail_errno("cannot publish on the host's port %u (choose another with "
				  "--publish HOSTPORT:PORT)",
				  ntohs(address->sin_port));
	return take_fd(&fd);
}

int publish_port(int control, const char *spec)
{
	const char *rest = spec;
	long host_port = take_port(&rest), port = host_port;

	if (host_port >= 0 && *rest == ':') {
		rest++;
		port = take_port(&rest);
	}
	if (port <= 0 || *rest)
		return fail("cannot publish \"%s\": write PORT or HOSTPORT:PORT, each up to %u",
			    spec, UINT16_MAX);

	struct sockaddr_in address = { AF_INET, htons(host_port), { htonl(INADDR_LOOPBACK) } };
	struct control_request request = { CONTROL_VERSION, CONTROL_PUBLISH, .port = port };
	scoped_close int listener = listen_on_loopback(&address);

	if (listener < 0)
		return -1;
	if (send_with_descriptors(control, &request, sizeof(request), &listener, 1))
		return fail_errno("cannot reach the sandbox");
	return ntohs(address.sin_port);
}
