/* The sandbox's network interfaces, which a guest can look at but not change. All may block. */
#pragma once

#include "sentry/mm/usercopy.h"
#include "sentry/net/netlink_format.h"

/* Appends rtnetlink's answer to an RTM_GET* dump, less NLMSG_DONE. Returns 0 or -errno. */
int interface_dump(unsigned type, int family, struct text *messages);

/* Appends the answer to an RTM_GETROUTE for one destination. Returns 0 or -errno. */
int interface_get_route(const struct nlmsghdr *request, struct text *messages);

/* The link in a dump with this index or, if that is 0, this name. NULL if there is none. */
const struct nlmsghdr *interface_find(const struct text *links, int index, const char *name);

/* SIOCGIFCONF and its kin. -ENOTTY for a request of another kind. */
long interface_ioctl(struct task *task, unsigned request, guest_addr argument);
