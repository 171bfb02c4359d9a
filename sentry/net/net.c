#include "sentry/net/net.h"

#include "sentry/net/host_socket.h"

bool net_offers(unsigned features)
{
	static long offered = -1;

	if (offered < 0)
		offered = max(gofer_call(&(struct gofer_call){ GOFER_NETWORK_FEATURES }), 0L);
	return offered & features;
}

long net_setting(const char *path, long otherwise)
{
	scoped_text struct text text = { 0 };

	if (!net_offers(NET_SEES_NAMESPACE) || host_request_file(path, &text) || !text.length)
		return otherwise;
	return strtol(text.bytes, NULL, 10);
}
