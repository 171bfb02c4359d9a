/* Netlink sockets as a way for the sentry to tell a guest something, as mq_notify() does. */
#pragma once

#include "base/compiler.h"

struct file;

bool netlink_is(const struct file *file);
/* Queues one datagram from the kernel. If there is no room, the socket reports ENOBUFS. */
void netlink_deliver(struct file *file, const void *bytes, size_t size);
