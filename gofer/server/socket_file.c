/* Unix sockets in the exports, through which a guest talks with the host or another container. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "gofer/server/place.h"
#include "gofer/server/socket.h"

/* Returns a new socket, and the socket file that it is meant for, or -errno. */
static int prepare(struct gofer_exchange *exchange, enum gofer_intent intent,
		   struct gofer_object *file)
{
	const struct gofer_socket_file *request = exchange->body;
	int error = gofer_object_take(exchange, &request->target, intent, file);

	if (error)
		return error;
	if (!S_ISSOCK(file->attributes.mode))
		return -ECONNREFUSED;
	if (request->type != SOCK_STREAM && request->type != SOCK_DGRAM &&
	    request->type != SOCK_SEQPACKET)
		return -EINVAL;
	return (int)host_result(
		socket(AF_UNIX, (int)request->type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

static long handle_connect_file(struct gofer_exchange *exchange)
{
	scoped_object struct gofer_object file = GOFER_NO_OBJECT;
	scoped_close int fd = prepare(exchange, GOFER_INTENT_CONNECT, &file);
	struct sockaddr_un address = { AF_UNIX };

	if (fd < 0)
		return fd;
	snprintf(address.sun_path, sizeof(address.sun_path), "%s", descriptor_path(file.fd).text);
	if (connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
		return -errno;
	exchange->reply_fd = take_fd(&fd);
	return 0;
}

/* Through a descriptor, since the name may have come to mean a symbolic link. */
static int imitate(const struct gofer_object *model)
{
	const struct gofer_attributes *wanted = &model->attributes;
	scoped_close int fd = gofer_place_open(&model->place, 0);
	struct statx status;

	if (fd < 0)
		return fd;
	if (statx(fd, "", AT_EMPTY_PATH, STATX_BASIC_STATS, &status) < 0 ||
	    !S_ISSOCK(status.stx_mode))
		return -EADDRINUSE;
	if (chmod(descriptor_path(fd).text, wanted->mode & ACCESSPERMS) < 0)
		return -errno;
	if (status.stx_uid == wanted->uid && status.stx_gid == wanted->gid)
		return 0;
	return (int)host_result(fchownat(fd, "", wanted->uid, wanted->gid, AT_EMPTY_PATH));
}

static long handle_bind_file(struct gofer_exchange *exchange)
{
	const struct gofer_socket_file *request = exchange->body;
	scoped_object struct gofer_object file = GOFER_NO_OBJECT;
	scoped_close int fd = prepare(exchange, GOFER_INTENT_WRITE, &file);
	struct sockaddr_un address = { AF_UNIX };

	if (fd < 0)
		return fd;

	int directory = file.place.node->fd;
	size_t length = snprintf(address.sun_path, sizeof(address.sun_path), "%s/%s",
				 descriptor_path(directory).text, file.place.name);

	if (length >= sizeof(address.sun_path))
		return -ENAMETOOLONG;
	/* The file is born with the socket's mode: nobody may connect until it has its own. */
	if (chmod(descriptor_path(fd).text, 0) < 0 || unlinkat(directory, file.place.name, 0) < 0 ||
	    bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
		return -errno;
	return imitate(&file)
		       ?: kept_socket_hand_over(exchange, take_fd(&fd), AF_UNIX,
						(int)request->type);
}

const struct gofer_operation gofer_connect_file_operations[] = {
	{ GOFER_SOCKET_CONNECT_FILE, sizeof(struct gofer_socket_file), handle_connect_file },
	{ 0 },
};

const struct gofer_operation gofer_bind_file_operations[] = {
	{ GOFER_SOCKET_BIND_FILE, sizeof(struct gofer_socket_file), handle_bind_file },
	{ 0 },
};
