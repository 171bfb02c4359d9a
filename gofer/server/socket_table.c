/* The gofer's own copies of the sockets that it has handed over. */
#include <fcntl.h>
#include <pthread.h>
#include <sys/resource.h>

#include "base/alloc.h"
#include "gofer/server/socket.h"

/* Sockets leave the rest of the gofer's descriptors to files. */
#define DESCRIPTOR_SHARE_DIVISOR 2

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct hash_table sockets;
static size_t socket_limit;
static gofer_handle last_handle;

void kept_sockets_init(void)
{
	struct rlimit descriptors = { 0 };

	getrlimit(RLIMIT_NOFILE, &descriptors);
	socket_limit = descriptors.rlim_max / DESCRIPTOR_SHARE_DIVISOR;
}

static bool is_full(void)
{
	pthread_mutex_lock(&lock);

	bool full = sockets.count >= socket_limit;

	pthread_mutex_unlock(&lock);
	return full;
}

long kept_socket_hand_over(struct gofer_exchange *exchange, int fd, int family, int type)
{
	scoped_close int kept = fd;
	scoped_free struct kept_socket *socket = new_object(struct kept_socket);

	if (!socket)
		return -ENOBUFS;
	if (is_full())
		return -ENFILE;
	exchange->reply_fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	if (exchange->reply_fd < 0)
		return -ENFILE;
	*socket = (struct kept_socket){ take_fd(&kept), family, type, .users = 1 };

	pthread_mutex_lock(&lock);

	gofer_handle handle = socket->handle = ++last_handle;

	hash_insert(&sockets, &take(socket)->link, hash_number(handle));
	pthread_mutex_unlock(&lock);
	return (long)handle;
}

static struct kept_socket *find(gofer_handle handle)
{
	hash_for_each_match(struct kept_socket, socket, &sockets, link, hash_number(handle)) {
		if (socket->handle == handle)
			return socket;
	}
	return NULL;
}

struct kept_socket *kept_socket_use(gofer_handle handle)
{
	pthread_mutex_lock(&lock);

	struct kept_socket *socket = find(handle);

	if (socket)
		socket->users++;
	pthread_mutex_unlock(&lock);
	return socket;
}

struct kept_socket *kept_socket_use_ip(gofer_handle handle)
{
	scoped_kept struct kept_socket *socket = kept_socket_use(handle);

	return socket && socket->family != AF_UNIX ? take(socket) : NULL;
}

void kept_socket_done(struct kept_socket *socket)
{
	pthread_mutex_lock(&lock);

	bool last = --socket->users == 0;

	pthread_mutex_unlock(&lock);
	if (last) {
		close(socket->fd);
		free(socket);
	}
}

void kept_socket_forget(gofer_handle handle)
{
	pthread_mutex_lock(&lock);

	struct kept_socket *socket = find(handle);

	if (socket)
		hash_remove(&sockets, &socket->link);
	pthread_mutex_unlock(&lock);
	if (socket)
		kept_socket_done(socket);
}
