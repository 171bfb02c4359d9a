#include "sentry/boot/request.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/socket.h>

#include "base/alloc.h"
#include "base/log.h"

struct request *request_receive(void)
{
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(CONTROL_FDS_MAX * sizeof(int))];
	} rights = { 0 };
	scoped_request struct request *request = new_object(struct request);

	if (!request)
		return NULL;

	struct msghdr message = {
		.msg_iov = &(struct iovec){ &request->head, sizeof(request->head) },
		.msg_iovlen = 1,
		.msg_control = &rights,
		.msg_controllen = sizeof(rights),
	};
	ssize_t size = recvmsg(CONTROL_FD, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);

	if (size >= 0 && message.msg_controllen) {
		request->fd_count = (rights.header.cmsg_len - CMSG_LEN(0)) / sizeof(int);
		memcpy(request->fds, CMSG_DATA(&rights.header), request->fd_count * sizeof(int));
	}
	if (size < 0)
		return NULL;
	if (size != sizeof(request->head) || request->head.version != CONTROL_VERSION) {
		log_error("picket and picket-sentry are of different versions; install both again");
		return NULL;
	}
	if (message.msg_flags & MSG_CTRUNC) {
		request_fail(request, -EMFILE, "the sandbox cannot take more descriptors");
		return NULL;
	}
	return take(request);
}

void request_free(struct request *request)
{
	for (size_t i = 0; i < request->fd_count; i++)
		close_at_exit(&request->fds[i]);
	free(request->description);
	free(request);
}

const void *request_load(struct request *request, size_t size)
{
	ensure(request->fd_count >= CONTROL_FD_GUEST);

	scoped_close int fd = take_fd(&request->fds[CONTROL_FD_DESCRIPTION]);
	off_t length = lseek(fd, 0, SEEK_END);

	if (length < 0)
		return NULL;
	ensure(length >= (off_t)size);
	request->description_size = length;
	request->description = malloc(length);
	if (!request->description || pread(fd, request->description, length, 0) != length)
		return NULL;
	return request->description;
}

const void *request_bytes(const struct request *request, struct boot_span span)
{
	ensure((size_t)span.offset + span.size <= request->description_size);
	return (char *)request->description + span.offset;
}

const char *request_string(const struct request *request, struct boot_span span)
{
	const char *string = request_bytes(request, span);

	ensure(span.size && !string[span.size - 1]);
	return string;
}

char **request_strings(const struct request *request, struct boot_span span)
{
	const char *next = span.size ? request_string(request, span) : "";
	size_t count = 0;

	for (size_t i = 0; i < span.size; i++)
		count += !next[i];

	char **strings = new_array(char *, count + 1);

	for (size_t i = 0; strings && i < count; i++, next += strlen(next) + 1)
		strings[i] = (char *)next;
	return strings;
}

void request_send(int channel, const struct control_reply *reply)
{
	if (write(channel, reply, sizeof(*reply)) >= 0)
		return;
	if (errno == EPIPE || errno == ECONNRESET) {
		log_debug("the command line left before its reply");
		return;
	}
	log_error("cannot answer the command line: %m");
	/* Or it would wait for ever. */
	shutdown(channel, SHUT_WR);
}

void request_reply(int channel, enum control_reply_kind kind, int value)
{
	request_send(channel, &(struct control_reply){ .kind = kind, .value = value });
}

int request_fail(const struct request *request, int error, const char *format, ...)
{
	struct control_reply reply = { .kind = CONTROL_FAILED };
	const char *reason = error ? strerrordesc_np(-error) : NULL;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(reply.text, sizeof(reply.text), format, arguments);
	va_end(arguments);

	size_t length = strlen(reply.text);

	/* Engines look for Go's wording, which is C's in lower case. */
	if (reason)
		snprintf(reply.text + length, sizeof(reply.text) - length, ": %c%s",
			 tolower(reason[0]), reason + 1);
	if (request->fd_count)
		request_send(request->fds[CONTROL_FD_REPLY], &reply);
	return -1;
}
