#include "warden/client.h"

#include <string.h>
#include <sys/socket.h>

#include "base/cleanup.h"

static int channel = -1;

void warden_client_init(int fd)
{
	channel = fd;
}

bool warden_is_present(void)
{
	return channel >= 0;
}

int warden_open(enum warden_request_kind kind, const void *payload, size_t size)
{
	struct warden_request_header header = { kind };
	struct iovec parts[] = { { &header, sizeof(header) }, { (void *)payload, size } };
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(int))];
	} control = { { CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS } };
	struct msghdr message = { NULL, 0, parts, ARRAY_SIZE(parts), &control, sizeof(control) };
	int ends[2];

	if (!warden_is_present())
		return -EIO;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return -ENFILE;

	scoped_close int ours = ends[0];
	scoped_close int theirs = ends[1];

	memcpy(CMSG_DATA(&control.header), &theirs, sizeof(theirs));
	if (TEMP_FAILURE_RETRY(sendmsg(channel, &message, MSG_NOSIGNAL)) < 0)
		return -EIO;
	return take_fd(&ours);
}

static bool receive_all(int fd, void *to, size_t size)
{
	return !size || TEMP_FAILURE_RETRY(recv(fd, to, size, MSG_WAITALL)) == (ssize_t)size;
}

int warden_call(enum warden_request_kind kind, const void *payload, size_t size, void *answer,
		size_t answer_size)
{
	scoped_close int fd = warden_open(kind, payload, size);
	warden_verdict verdict;

	if (fd < 0)
		return fd;
	if (!receive_all(fd, &verdict, sizeof(verdict)))
		return -EIO;
	return verdict ?: receive_all(fd, answer, answer_size) ? 0 : -EIO;
}
