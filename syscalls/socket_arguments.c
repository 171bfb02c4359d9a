#include "syscalls/socket_arguments.h"

#include "sentry/fs/fd_table.h"

struct file *socket_file_get(struct task *task, int fd)
{
	scoped_file struct file *file = fd_get(task->files, fd);

	if (!file)
		return err_ptr(-EBADF);
	return socket_of_file(file) ? take(file) : err_ptr(-ENOTSOCK);
}

int socket_address_import(struct task *task, struct socket_address *address, guest_addr from,
			  int length)
{
	if ((size_t)length > sizeof(address->storage))
		return -EINVAL;
	*address = (struct socket_address){ .length = length };
	return length ? copy_from_guest(task, &address->storage, from, length) : 0;
}

int socket_address_export(struct task *task, const struct socket_address *address, guest_addr to,
			  guest_addr length_at)
{
	int room;

	if (get_guest(task, &room, length_at))
		return -EFAULT;
	if (room < 0)
		return -EINVAL;

	size_t size = min_t(size_t, room, address->length);

	if (size && copy_to_guest(task, to, &address->storage, size))
		return -EFAULT;
	return put_guest(task, length_at, &address->length);
}
