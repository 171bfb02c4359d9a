#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "warden/event_message.h"

static int clerk_socket = -1;

void event_attach(int clerk)
{
	clerk_socket = clerk;
}

bool event_is_attached(void)
{
	return clerk_socket >= 0;
}

int event_send_packet(int socket, const void *bytes, size_t size, int fd)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(fd))] = { 0 };
	struct iovec content = { (void *)bytes, size };
	struct msghdr packet = { .msg_iov = &content, .msg_iovlen = 1 };

	if (fd >= 0) {
		packet.msg_control = control;
		packet.msg_controllen = sizeof(control);
		*(struct cmsghdr *)control =
			(struct cmsghdr){ CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS };
		memcpy(CMSG_DATA((struct cmsghdr *)control), &fd, sizeof(fd));
	}
	return TEMP_FAILURE_RETRY(sendmsg(socket, &packet, MSG_NOSIGNAL)) < 0 ? -1 : 0;
}

ssize_t event_receive_packet(int socket, void *bytes, size_t size, int *fd)
{
	_Alignas(struct cmsghdr) char control[CMSG_LEN(sizeof(*fd))];
	struct iovec content = { bytes, size };
	struct msghdr packet = { NULL, 0, &content, 1, control, sizeof(control) };
	ssize_t received = TEMP_FAILURE_RETRY(recvmsg(socket, &packet, MSG_CMSG_CLOEXEC));
	const struct cmsghdr *rights = received < 0 ? NULL : CMSG_FIRSTHDR(&packet);

	*fd = -1;
	if (rights && rights->cmsg_type == SCM_RIGHTS)
		memcpy(fd, CMSG_DATA(rights), sizeof(*fd));
	return received;
}

static bool send_event(const struct event *event, enum event_purpose purpose, int fd)
{
	const char *fields[] = {
		[EVENT_SUBJECT] = event->subject,
		[EVENT_PROGRAM] = event->program,
		[EVENT_RULE] = event->rule,
		[EVENT_DETAIL] = event->detail,
	};
	struct event_message message = { purpose, event->kind, event->denied };
	char *end = message.text;

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		const char *field = fields[i] ?: "";

		end = (char *)mempcpy(end, field, strnlen(field, EVENT_FIELD_MAX - 1)) + 1;
	}
	return !event_send_packet(clerk_socket, &message, end - (char *)&message, fd);
}

bool event_receive(int socket, struct event_message *message, struct event *event, int *fd)
{
	const char *fields[EVENT_FIELD_COUNT], *next = message->text;

	/* However the packet ends, a NUL follows it for each field. */
	memset(message, 0, sizeof(*message));
	if (event_receive_packet(socket, message, sizeof(*message) - EVENT_FIELD_COUNT, fd) <= 0 ||
	    message->kind >= EVENT_KIND_COUNT)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++, next += strlen(next) + 1)
		fields[i] = next;
	*event = (struct event){ message->kind,		message->denied,    fields[EVENT_SUBJECT],
				 fields[EVENT_PROGRAM], fields[EVENT_RULE], fields[EVENT_DETAIL] };
	return true;
}

void event_introduce_sentry(int pid)
{
	scoped_close int pidfd = event_is_attached() ? syscall(SYS_pidfd_open, pid, 0) : -1;

	if (pidfd >= 0)
		send_event(&(struct event){ 0 }, EVENT_HERE_IS_SENTRY, pidfd);
}

bool event_report(const struct event *event)
{
	return !event_is_attached() || send_event(event, EVENT_TO_RECORD, -1);
}

bool event_ask(const struct event *event)
{
	int ends[2];
	char yes;

	/* Nobody can approve what they are shown only a part of. */
	if (!event_is_attached() || strlen(event->subject) >= EVENT_FIELD_MAX ||
	    socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return false;

	scoped_close int answer = ends[0];
	bool sent = send_event(event, EVENT_TO_DECIDE, ends[1]);

	close(ends[1]);
	return sent && TEMP_FAILURE_RETRY(recv(answer, &yes, sizeof(yes), 0)) == sizeof(yes);
}
