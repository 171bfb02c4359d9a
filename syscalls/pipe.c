/* Pipes, and moving bytes between files. */
#include "sentry/fs/pipe/pipe.h"

#include "sentry/fs/fd_table.h"
#include "sentry/fs/pipe/splice.h"
#include "syscalls/table.h"

#define SPLICE_FLAGS (SPLICE_F_MOVE | SPLICE_F_NONBLOCK | SPLICE_F_MORE | SPLICE_F_GIFT)

/* No descriptor appears unless the guest is told of both. */
static int reserve_pair(struct task *task, guest_addr to, int fds[2])
{
	fds[0] = fd_reserve(task, 0);
	if (fds[0] < 0)
		return fds[0];
	fds[1] = fd_reserve(task, 0);

	int error = fds[1] < 0 ? fds[1] : copy_to_guest(task, to, fds, 2 * sizeof(*fds));

	if (error) {
		fd_unreserve(task->files, fds[0]);
		if (fds[1] >= 0)
			fd_unreserve(task->files, fds[1]);
	}
	return error;
}

static long sys_pipe2(struct task *task, guest_addr to, int flags)
{
	struct file *ends[2];
	int fds[2];

	/* O_EXCL asks for a notification pipe, which Linux may be built without. */
	if (flags & ~(O_CLOEXEC | O_NONBLOCK | O_DIRECT | O_EXCL))
		return -EINVAL;
	if (flags & O_EXCL)
		return -ENOPKG;

	int error = pipe_create(task, flags & ~O_CLOEXEC, ends);

	if (error)
		return error;
	error = reserve_pair(task, to, fds);
	for (size_t end = 0; end < ARRAY_SIZE(ends); end++) {
		if (error)
			file_put(ends[end]);
		else
			fd_fill(task->files, fds[end], ends[end], flags & O_CLOEXEC);
	}
	return error;
}
SYSCALL(pipe2, PTR, OPEN_FLAGS);

static long sys_pipe(struct task *task, guest_addr to)
{
	return sys_pipe2(task, to, 0);
}
SYSCALL(pipe, PTR);

static int load_offset(struct task *task, struct splice_end *end, guest_addr offset)
{
	end->has_offset = offset;
	return offset ? get_guest(task, &end->offset, offset) : 0;
}

static int store_offset(struct task *task, const struct splice_end *end, guest_addr offset)
{
	return offset ? put_guest(task, offset, &end->offset) : 0;
}

static long sys_splice(struct task *task, int in_fd, guest_addr in_offset, int out_fd,
		       guest_addr out_offset, size_t size, unsigned flags)
{
	scoped_file struct file *in = fd_get(task->files, in_fd);
	scoped_file struct file *out = fd_get(task->files, out_fd);
	struct splice_end from = { .file = in }, to = { .file = out };

	if (!size)
		return 0;
	if (flags & ~SPLICE_FLAGS)
		return -EINVAL;
	if (!in || !out)
		return -EBADF;
	if ((in_offset && splice_is_pipe(in)) || (out_offset && splice_is_pipe(out)))
		return -ESPIPE;
	if (load_offset(task, &to, out_offset) || load_offset(task, &from, in_offset))
		return -EFAULT;

	ssize_t moved = splice_move(task, &from, &to, size, flags & SPLICE_F_NONBLOCK);

	if (moved < 0)
		return moved;
	return store_offset(task, &to, out_offset) ?: store_offset(task, &from, in_offset) ?: moved;
}
SYSCALL(splice, FD, PTR, FD, PTR, SIZE, HEX);

static long sys_tee(struct task *task, int in_fd, int out_fd, size_t size, unsigned flags)
{
	scoped_file struct file *in = fd_get(task->files, in_fd);
	scoped_file struct file *out = fd_get(task->files, out_fd);

	if (flags & ~SPLICE_FLAGS)
		return -EINVAL;
	if (!size)
		return 0;
	if (!in || !out)
		return -EBADF;
	return splice_tee(task, in, out, size, flags & SPLICE_F_NONBLOCK);
}
SYSCALL(tee, FD, FD, SIZE, HEX);

static long sys_vmsplice(struct task *task, int fd, guest_addr vector, size_t count, unsigned flags)
{
	scoped_file struct file *file = fd_get(task->files, fd);
	scoped_iov struct guest_iov iov = { 0 };

	if (flags & ~SPLICE_FLAGS)
		return -EINVAL;
	if (!file || (!file->readable && !file->writable))
		return -EBADF;
	return guest_iov_import(&iov, task, vector, count)
		       ?: splice_memory(task, file, &iov, flags & SPLICE_F_NONBLOCK);
}
SYSCALL(vmsplice, FD, PTR, SIZE, HEX);

static long sys_sendfile(struct task *task, int out_fd, int in_fd, guest_addr offset, size_t size)
{
	scoped_file struct file *in = fd_get(task->files, in_fd);
	scoped_file struct file *out = fd_get(task->files, out_fd);
	struct splice_end from = { .file = in };

	if (load_offset(task, &from, offset))
		return -EFAULT;
	if (!in)
		return -EBADF;

	ssize_t moved = splice_send_file(task, &from, out, size);

	return store_offset(task, &from, offset) ?: moved;
}
SYSCALL(sendfile, FD, FD, PTR, SIZE);
