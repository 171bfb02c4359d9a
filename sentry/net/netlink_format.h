/* Building and reading netlink messages in a `struct text`. */
#pragma once

#include <sys/socket.h>

#include <linux/rtnetlink.h>

#include "base/text.h"

/* Appends a message with its fixed body. Returns where it starts, for adding attributes. */
size_t netlink_add_message(struct text *messages, unsigned type, const void *body, size_t size);
/* The message that starts at `start` must be the last. */
void netlink_add_attribute(struct text *messages, size_t start, unsigned type, const void *value,
			   size_t size);
void netlink_add_number(struct text *messages, size_t start, unsigned type, uint32_t number);

/* The message after `previous` (or the first), or NULL if no whole one follows. */
struct nlmsghdr *netlink_next(const struct text *messages, const struct nlmsghdr *previous);
/* A message's fixed body, or NULL if it is shorter than `size`. */
void *netlink_body(const struct nlmsghdr *message, size_t size);
/*
 * Copies up to `room` bytes of an attribute that follows a body of `body_size`. Returns how many,
 * which is 0 if there is none.
 */
size_t netlink_get_attribute(const struct nlmsghdr *message, size_t body_size, unsigned type,
			     void *value, size_t room);
