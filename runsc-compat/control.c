#include "runsc-compat/control.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/cleanup.h"
#include "host/failure.h"
#include "runsc-compat/description.h"

/* Goes through /proc, because a state directory's path may be too long for a socket's address. */
static int control_socket(const char *state_directory, bool listening)
{
	scoped_close int directory = open(state_directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
	scoped_close int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/control", directory);
	if (directory < 0 || fd < 0 ||
	    (listening ? bind : connect)(fd, (struct sockaddr *)&address, sizeof(address)))
		return fail_errno("cannot %s %s/control",
				  listening ? "make" : "reach the sandbox at", state_directory);
	return take_fd(&fd);
}

int control_bind(const char *state_directory)
{
	return control_socket(state_directory, true);
}

int control_connect(const char *state_directory)
{
	return control_socket(state_directory, false);
}

int control_notify(int control, struct control_request request)
{
	request.version = CONTROL_VERSION;
	if (send(control, &request, sizeof(request), MSG_DONTWAIT | MSG_NOSIGNAL) < 0)
		return fail_errno("cannot reach the sandbox");
	return 0;
}

int send_with_descriptors(int socket, const void *bytes, size_t size, const int *fds, size_t count)
{
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(CONTROL_FDS_MAX * sizeof(int))];
	} rights = { .header = { CMSG_LEN(count * sizeof(int)), SOL_SOCKET, SCM_RIGHTS } };
	struct msghdr message = {
		.msg_iov = &(struct iovec){ (void *)bytes, size },
		.msg_iovlen = 1,
		.msg_control = &rights,
		.msg_controllen = CMSG_SPACE(count * sizeof(int)),
	};

	memcpy(CMSG_DATA(&rights.header), fds, count * sizeof(int));
	return sendmsg(socket, &message, MSG_NOSIGNAL) < 0 ? -1 : 0;
}

/* `stdio` is NULL for a request that has no description. */
static int control_call(int control, struct control_request request, int description,
			const struct stdio *stdio)
{
	int ends[2], fds[CONTROL_FDS_MAX];

	if (reply_channel(ends))
		return -1;

	scoped_close int ours = ends[0], theirs = ends[1];

	request.version = CONTROL_VERSION;
	fds[CONTROL_FD_REPLY] = theirs;
	fds[CONTROL_FD_DESCRIPTION] = description;
	if (stdio)
		memcpy(fds + CONTROL_FD_GUEST, stdio->fds, stdio->count * sizeof(int));
	if (send_with_descriptors(control, &request, sizeof(request), fds,
				  stdio ? CONTROL_FD_GUEST + stdio->count : 1))
		return fail_errno("cannot reach the sandbox");
	return take_fd(&ours);
}

int control_boot(int control, const struct config *config, const struct stdio *stdio)
{
	scoped_close int description = describe_sandbox(config, stdio->terminal_fds);

	return description < 0
		       ? -1
		       : control_call(control, (struct control_request){ .kind = CONTROL_BOOT },
				      description, stdio);
}

int control_exec(int control, const struct process_config *process, const struct stdio *stdio)
{
	scoped_close int description = describe_process(process, stdio->terminal_fds);

	return description < 0
		       ? -1
		       : control_call(control, (struct control_request){ .kind = CONTROL_EXEC },
				      description, stdio);
}

int control_ask(int control, struct control_request request)
{
	return control_call(control, request, -1, NULL);
}
