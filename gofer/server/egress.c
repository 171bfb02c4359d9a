/*
 * Name lookups and connections under a policy. The gofer passes each to the warden and gives the
 * sentry the socket on which it is answered. A policy that needs no warden allows none.
 */
#include <string.h>

#include "gofer/server/net.h"
#include "gofer/server/socket.h"
#include "warden/destination.h"
#include "warden/event_message.h"
#include "warden/protocol.h"

static const struct policy_decision no_rule = { POLICY_DENY };
static int warden = -1;

void gofer_net_set_warden(int channel)
{
	warden = channel;
}

static bool take_into(struct gofer_exchange *exchange, char *to, size_t size)
{
	const char *string = gofer_take_string(exchange, size - 1);

	if (string)
		memcpy(to, string, strlen(string) + 1);
	return string;
}

static long pass_on(struct gofer_exchange *exchange, const struct warden_request *request)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return -ENFILE;

	scoped_close int for_sentry = ends[0];
	scoped_close int for_warden = ends[1];

	if (event_send_packet(warden, request, sizeof(*request), for_warden))
		return -ENETDOWN;
	exchange->reply_fd = take_fd(&for_sentry);
	return 0;
}

static long handle_resolve(struct gofer_exchange *exchange)
{
	const struct gofer_egress_resolve *asked = exchange->body;
	struct warden_request request = { asked->wants_address ? WARDEN_RESOLVE
							       : WARDEN_CHECK_NAME };

	if (!take_into(exchange, request.name, sizeof(request.name)) ||
	    !take_into(exchange, request.program, sizeof(request.program)))
		return -ENOENT;
	if (warden >= 0)
		return pass_on(exchange, &request);
	return destination_refuse_name(no_rule, request.name, request.program);
}

static long handle_connect(struct gofer_exchange *exchange)
{
	const struct gofer_egress_connect *asked = exchange->body;
	struct warden_request request = { WARDEN_CONNECT, asked->port, asked->address };

	if (!take_into(exchange, request.program, sizeof(request.program)))
		return -EINVAL;
	if (warden >= 0)
		return pass_on(exchange, &request);
	return destination_refuse(
		no_rule,
		&(struct policy_egress){ NULL, &request.address, request.port, request.program });
}

const struct gofer_operation gofer_egress_operations[] = {
	{ GOFER_EGRESS_RESOLVE, sizeof(struct gofer_egress_resolve), handle_resolve },
	{ GOFER_EGRESS_CONNECT, sizeof(struct gofer_egress_connect), handle_connect },
	{ 0 },
};
