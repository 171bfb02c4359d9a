#include "sentry/net/netlink_format.h"

#include <string.h>

static void append_padded(struct text *messages, size_t start, const void *bytes, size_t size)
{
	static const char padding[NLMSG_ALIGNTO];

	text_append(messages, bytes, size);
	text_append(messages, padding, NLMSG_ALIGN(size) - size);
	if (!messages->failed)
		((struct nlmsghdr *)(messages->bytes + start))->nlmsg_len =
			messages->length - start;
}

size_t netlink_add_message(struct text *messages, unsigned type, const void *body, size_t size)
{
	struct nlmsghdr header = { .nlmsg_type = type };
	size_t start = messages->length;

	text_append(messages, &header, sizeof(header));
	append_padded(messages, start, body, size);
	return start;
}

void netlink_add_attribute(struct text *messages, size_t start, unsigned type, const void *value,
			   size_t size)
{
	struct rtattr header = { RTA_LENGTH(size), type };

	text_append(messages, &header, sizeof(header));
	append_padded(messages, start, value, size);
}

void netlink_add_number(struct text *messages, size_t start, unsigned type, uint32_t number)
{
	netlink_add_attribute(messages, start, type, &number, sizeof(number));
}

struct nlmsghdr *netlink_next(const struct text *messages, const struct nlmsghdr *previous)
{
	size_t offset = 0;

	if (previous)
		offset =
			(const char *)previous - messages->bytes + NLMSG_ALIGN(previous->nlmsg_len);
	if (offset + NLMSG_HDRLEN > messages->length)
		return NULL;

	struct nlmsghdr *message = (struct nlmsghdr *)(messages->bytes + offset);

	if (message->nlmsg_len < NLMSG_HDRLEN || message->nlmsg_len > messages->length - offset)
		return NULL;
	return message;
}

void *netlink_body(const struct nlmsghdr *message, size_t size)
{
	return message->nlmsg_len >= NLMSG_LENGTH(size) ? NLMSG_DATA(message) : NULL;
}

size_t netlink_get_attribute(const struct nlmsghdr *message, size_t body_size, unsigned type,
			     void *value, size_t room)
{
	size_t offset = NLMSG_SPACE(body_size);

	while (offset + sizeof(struct rtattr) <= message->nlmsg_len) {
		const struct rtattr *attribute = (const void *)((const char *)message + offset);

		if (attribute->rta_len < sizeof(*attribute) ||
		    attribute->rta_len > message->nlmsg_len - offset)
			break;
		if (attribute->rta_type == type) {
			size_t size = min(attribute->rta_len - sizeof(*attribute), room);

			memcpy(value, attribute + 1, size);
			return size;
		}
		offset += RTA_ALIGN(attribute->rta_len);
	}
	return 0;
}
