/* Sending and receiving on sockets. */
#include <limits.h>

#include "sentry/time/time.h"
#include "syscalls/socket_arguments.h"
#include "syscalls/table.h"

/* struct msghdr and struct mmsghdr. */
struct guest_message {
	guest_addr name;
	int name_length;
	guest_addr vector;
	size_t vector_count;
	guest_addr control;
	size_t control_length;
	int flags;
};

struct guest_batch_entry {
	struct guest_message message;
	unsigned length;
};

/* Marks a 32-bit caller inside Linux, which refuses it from any other. */
#define MSG_CMSG_COMPAT 0x80000000U

static int with_file_flags(const struct file *file, int flags)
{
	return flags | (file->flags & O_NONBLOCK ? MSG_DONTWAIT : 0);
}

static long sys_sendto(struct task *task, int fd, guest_addr buffer, size_t size, int flags,
		       guest_addr name, int name_length)
{
	scoped_file struct file *file = socket_file_get(task, fd);
	struct socket_address address __attribute__((uninitialized));
	struct guest_iov iov;
	int error = is_err(file) ? ptr_err(file) : guest_iov_init(&iov, task, buffer, size);

	if (!error && name)
		error = socket_address_import(task, &address, name, name_length);
	if (error)
		return error;

	/* IP takes an empty address for one that is too short, and other families for none. */
	if (name && !name_length && family_is_inet(socket_of_file(file)->family))
		address.length = 1;

	struct message message = { &iov, with_file_flags(file, flags),
				   name && address.length ? &address : NULL };

	return socket_send(task, file->private, &message);
}
SYSCALL(sendto, FD, BYTES_IN, SIZE, HEX, BYTES_IN, INT);

static long sys_recvfrom(struct task *task, int fd, guest_addr buffer, size_t size, int flags,
			 guest_addr name, guest_addr length_at)
{
	scoped_file struct file *file = socket_file_get(task, fd);
	struct socket_address address = { 0 };
	struct guest_iov iov;
	int error = is_err(file) ? ptr_err(file) : guest_iov_init(&iov, task, buffer, size);

	if (error)
		return error;

	struct message message = { &iov, with_file_flags(file, flags), name ? &address : NULL };
	ssize_t result = socket_receive(task, file->private, &message);

	if (result >= 0 && name)
		error = socket_address_export(task, &address, name, length_at);
	return error ?: result;
}
SYSCALL(recvfrom, FD, BYTES_OUT, SIZE, HEX, PTR, PTR);

static int import_header(struct task *task, struct guest_message *header, struct guest_iov *iov,
			 guest_addr from)
{
	if (get_guest(task, header, from))
		return -EFAULT;
	if (!header->name)
		header->name_length = 0;
	if (header->name_length < 0)
		return -EINVAL;
	header->name_length = min_t(int, header->name_length, sizeof(struct sockaddr_storage));
	if (header->vector_count > IOV_MAX)
		return -EMSGSIZE;
	return guest_iov_import(iov, task, header->vector, header->vector_count);
}

static ssize_t send_with_control(struct task *task, struct socket *socket, struct message *message,
				 guest_addr from)
{
	static size_t total;
	size_t size = message->control_length;

	if (size > CONTROL_SEND_MAX ||
	    (size > CONTROL_SEND_ASSURED && total + size > CONTROL_SEND_TOTAL_MAX))
		return -ENOBUFS;

	scoped_free char *control = malloc(size);

	if (!control)
		return -ENOBUFS;
	if (copy_from_guest(task, control, from, size))
		return -EFAULT;
	message->control = control;
	total += size;

	ssize_t result = socket_send(task, socket, message);

	total -= size;
	return result;
}

/* `whole` says whether every byte went. */
static ssize_t send_one(struct task *task, struct file *file, guest_addr from, int flags,
			bool *whole)
{
	scoped_iov struct guest_iov iov = { 0 };
	struct guest_message header;
	struct socket_address address;
	int error =
		import_header(task, &header, &iov, from)
			?: socket_address_import(task, &address, header.name, header.name_length);

	if (error)
		return error;

	struct message message = { &iov, with_file_flags(file, flags),
				   address.length ? &address : NULL,
				   .control_length = header.control_length };
	ssize_t result = header.control_length
				 ? send_with_control(task, file->private, &message, header.control)
				 : socket_send(task, file->private, &message);

	*whole = !iov.left;
	return result;
}

static int export_header(struct task *task, const struct guest_message *header,
			 const struct message *message, guest_addr to)
{
	int flags = message->result_flags | (message->flags & MSG_CMSG_CLOEXEC);
	int error = 0;

	if (header->name)
		error = socket_address_export(task, message->address, header->name,
					      to + offsetof(struct guest_message, name_length));
	if (!error && message->control_length)
		error = copy_to_guest(task, header->control, message->control,
				      message->control_length);
	if (!error && header->control_length != message->control_length)
		error = put_guest(task, to + offsetof(struct guest_message, control_length),
				  &message->control_length);
	if (!error && header->flags != flags)
		error = put_guest(task, to + offsetof(struct guest_message, flags), &flags);
	return error;
}

static ssize_t receive_one(struct task *task, struct file *file, guest_addr at, int flags)
{
	_Alignas(struct cmsghdr) char control[CONTROL_RECEIVE_MAX] __attribute__((uninitialized));
	scoped_iov struct guest_iov iov = { 0 };
	struct socket_address address = { 0 };
	struct guest_message header;
	int error = import_header(task, &header, &iov, at);

	if (error)
		return error;

	struct message message = {
		.iov = &iov,
		.flags = with_file_flags(file, flags),
		.address = &address,
		.control = control,
		.control_capacity =
			header.control ? min(header.control_length, sizeof(control)) : 0,
	};
	ssize_t result = socket_receive(task, file->private, &message);

	return result < 0 ? result : export_header(task, &header, &message, at) ?: result;
}

static struct file *message_file_get(struct task *task, int fd, int flags)
{
	return flags & MSG_CMSG_COMPAT ? err_ptr(-EINVAL) : socket_file_get(task, fd);
}

static long sys_sendmsg(struct task *task, int fd, guest_addr header, int flags)
{
	scoped_file struct file *file = message_file_get(task, fd, flags);
	bool whole;

	return is_err(file) ? ptr_err(file) : send_one(task, file, header, flags, &whole);
}
SYSCALL(sendmsg, FD, PTR, HEX);

static long sys_recvmsg(struct task *task, int fd, guest_addr header, int flags)
{
	scoped_file struct file *file = message_file_get(task, fd, flags);

	return is_err(file) ? ptr_err(file) : receive_one(task, file, header, flags);
}
SYSCALL(recvmsg, FD, PTR, HEX);

/* Stores an entry's result, or passes on its error. */
static int finish_entry(struct task *task, guest_addr entry, ssize_t result)
{
	unsigned length = result;

	if (result < 0)
		return (int)result;
	return put_guest(task, entry + offsetof(struct guest_batch_entry, length), &length);
}

static long sys_sendmmsg(struct task *task, int fd, guest_addr entries, unsigned count, int flags)
{
	scoped_file struct file *file = message_file_get(task, fd, flags);
	bool whole = true;
	long done = 0;

	if (is_err(file))
		return ptr_err(file);
	for (; done < min_t(long, count, IOV_MAX) && whole; done++) {
		guest_addr entry = entries + done * sizeof(struct guest_batch_entry);
		int error = finish_entry(task, entry, send_one(task, file, entry, flags, &whole));

		if (error)
			return done ?: error;
	}
	return done;
}
SYSCALL(sendmmsg, FD, PTR, UINT, HEX);

/* As in Linux, the timeout is only looked at between messages. */
static long sys_recvmmsg(struct task *task, int fd, guest_addr entries, unsigned count, int flags,
			 guest_addr timeout)
{
	nanoseconds deadline;
	int error = time_get_timeout(task, &deadline, timeout);

	if (error)
		return error;

	scoped_file struct file *file = message_file_get(task, fd, flags);
	long done = 0;

	if (is_err(file))
		return ptr_err(file);
	while (done < min_t(long, count, IOV_MAX)) {
		guest_addr entry = entries + done * sizeof(struct guest_batch_entry);

		error = finish_entry(task, entry,
				     receive_one(task, file, entry, flags & ~MSG_WAITFORONE));
		if (error)
			break;
		done++;
		if (flags & MSG_WAITFORONE)
			flags |= MSG_DONTWAIT;
		if (timeout && !time_left(deadline))
			break;
	}
	if (!done)
		return error;
	if (error && error != -EAGAIN && error != -ERESTARTSYS && error != -EINTR)
		socket_of_file(file)->error = -error;
	return timeout && time_put_timespec(task, timeout, time_left(deadline)) ? -EFAULT : done;
}
SYSCALL(recvmmsg, FD, PTR, UINT, HEX, PTR);
