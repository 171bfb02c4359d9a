#include "sentry/net/net.h"

static enum net_mode current_mode;

void net_init(enum net_mode mode)
{
	current_mode = mode;
}

enum net_mode net_mode(void)
{
	return current_mode;
}
