/* One send or receive, with its address and ancillary data in the sentry's memory. */
#pragma once

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <linux/netlink.h>

#include "sentry/mm/usercopy.h"

struct socket_address {
	socklen_t length;
	union {
		sa_family_t family;
		struct sockaddr any;
		struct sockaddr_un un;
		struct sockaddr_in in;
		struct sockaddr_in6 in6;
		struct sockaddr_nl netlink;
		struct sockaddr_storage storage;
	};
};

/* The most ancillary data that a send may carry (net.core.optmem_max), and a receive yield. */
#define CONTROL_SEND_MAX 131072
#define CONTROL_RECEIVE_MAX 2048
/* Of all sends that are waiting. One with the most descriptors that it may carry always fits. */
#define CONTROL_SEND_TOTAL_MAX (16UL << 20)
#define CONTROL_SEND_ASSURED 2048

struct message {
	struct guest_iov *iov;
	int flags; /* MSG_*; O_NONBLOCK shows as MSG_DONTWAIT */
	/* The destination, or room for the source with its length at 0. May be NULL. */
	struct socket_address *address;
	char *control;
	size_t control_length, control_capacity;

	size_t moved;	  /* by the earlier rounds of this call, on a stream */
	bool boundary;	  /* a receive must end here, even with MSG_WAITALL */
	int result_flags; /* of a receive */
};

/* The header after `previous` (or the first), NULL at the end, or -EINVAL as a pointer. */
struct cmsghdr *message_next_control(const struct message *message, struct cmsghdr *previous);

static inline size_t control_payload_size(const struct cmsghdr *header)
{
	return header->cmsg_len - CMSG_LEN(0);
}

/* How many bytes of payload the next message_add_control() can take whole. */
size_t message_control_room(const struct message *message);
/* Adds as much as fits, and sets MSG_CTRUNC if that is not all. */
void message_add_control(struct message *message, int level, int type, const void *payload,
			 size_t size);

/* Hands over one datagram. Returns what the receive gives: its length or less, or -EFAULT. */
ssize_t message_put_datagram(struct message *message, const void *bytes, size_t length);
/* Takes exactly `length` bytes from a send. Returns 0 or -EFAULT. */
int message_get_bytes(struct message *message, void *to, size_t length);
