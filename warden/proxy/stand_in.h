/* The names that the guest has been given stand-in addresses for. Safe on any thread. */
#pragma once

#include "warden/proxy/resolver.h"

/* It never changes, and lasts as long as the warden. */
struct stand_in {
	struct in_addr address;
	const char *name;
};

/* NULL once there are too many. */
const struct stand_in *stand_in_for_name(const char *name);
/* NULL if it stands for no name. */
const struct stand_in *stand_in_at(const struct in6_addr *address);

/* As resolver_look_up(), but a recent answer serves again: the guest's lookup and its connection.
 */
int stand_in_resolve(const struct stand_in *stand_in, struct address_list *addresses);
