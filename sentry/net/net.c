#include "sentry/net/net.h"

#include "sentry/net/host_socket.h"

static long offered = -1;

int net_learn_offers(void)
{
	if (offered >= 0)
		return 0;

	long answer = gofer_call(&(struct gofer_call){ GOFER_NETWORK_FEATURES });

	/* A passing shortage must not cut the sandbox off for good. */
	if (answer == -ENOMEM)
		return -ENOMEM;
	offered = max(answer, 0L);
	return 0;
}

bool net_offers(unsigned features)
{
	return !net_learn_offers() && offered & features;
}

long net_setting(const char *path, long otherwise)
{
	scoped_text struct text text = { 0 };

	if (!net_offers(NET_SEES_NAMESPACE) || host_request_file(path, &text) || !text.length)
		return otherwise;
	return strtol(text.bytes, NULL, 10);
}
