#include "sentry/net/message.h"

#include <string.h>

#include "base/errptr.h"

struct cmsghdr *message_next_control(const struct message *message, struct cmsghdr *previous)
{
	size_t offset = 0;

	if (previous)
		offset = (char *)previous - message->control + CMSG_ALIGN(previous->cmsg_len);
	if (offset + sizeof(struct cmsghdr) > message->control_length)
		return NULL;

	struct cmsghdr *header = (struct cmsghdr *)(message->control + offset);

	if (header->cmsg_len < CMSG_LEN(0) || header->cmsg_len > message->control_length - offset)
		return err_ptr(-EINVAL);
	return header;
}

size_t message_control_room(const struct message *message)
{
	size_t left = message->control_capacity - message->control_length;

	return left > CMSG_LEN(0) ? left - CMSG_LEN(0) : 0;
}

void message_add_control(struct message *message, int level, int type, const void *payload,
			 size_t size)
{
	size_t left = message->control_capacity - message->control_length;

	if (left < CMSG_LEN(size))
		message->result_flags |= MSG_CTRUNC;
	if (left < CMSG_LEN(0))
		return;

	struct cmsghdr *header = (struct cmsghdr *)(message->control + message->control_length);
	size_t space = min(left, CMSG_SPACE(size));

	memset(header, 0, space);
	header->cmsg_len = min(left, CMSG_LEN(size));
	header->cmsg_level = level;
	header->cmsg_type = type;
	memcpy(CMSG_DATA(header), payload, control_payload_size(header));
	message->control_length += space;
}

ssize_t message_put_datagram(struct message *message, const void *bytes, size_t length)
{
	size_t size = min(length, message->iov->left);

	if (size && guest_iov_write(message->iov, bytes, size) != (ssize_t)size)
		return -EFAULT;
	if (size < length)
		message->result_flags |= MSG_TRUNC;
	return (ssize_t)(message->flags & MSG_TRUNC ? length : size);
}

int message_get_bytes(struct message *message, void *to, size_t length)
{
	return length && guest_iov_read(message->iov, to, length) != (ssize_t)length ? -EFAULT : 0;
}
