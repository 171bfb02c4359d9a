/* Moving bytes through a descriptor, and its position. */
#include "sentry/fs/fd_table.h"
#include "sentry/fs/vfs.h"
#include "syscalls/table.h"

typedef ssize_t file_transfer(struct task *task, struct file *file, struct guest_iov *iov,
			      off_t offset, int flags);

/* Linux finds fault with the descriptor before it looks at the buffers. */
static long bad_buffers(const struct file *file, file_transfer *transfer, off_t offset, int error)
{
	return file_check_transfer(file, offset, transfer == file_write) ?: error;
}

static long transfer_buffer(struct task *task, file_transfer *transfer, int fd, guest_addr buffer,
			    size_t size, off_t offset)
{
	scoped_file struct file *file = fd_get(task->files, fd);
	struct guest_iov iov;
	int error;

	if (!file)
		return -EBADF;
	error = guest_iov_init(&iov, task, buffer, size);
	return error ? bad_buffers(file, transfer, offset, error)
		     : transfer(task, file, &iov, offset, 0);
}

static long transfer_vector(struct task *task, file_transfer *transfer, int fd, guest_addr vector,
			    size_t count, off_t offset, int flags)
{
	scoped_file struct file *file = fd_get(task->files, fd);
	scoped_iov struct guest_iov iov = { 0 };
	int error;

	if (!file)
		return -EBADF;
	error = guest_iov_import(&iov, task, vector, count);
	if (error || !iov.left)
		return bad_buffers(file, transfer, offset, error);
	return transfer(task, file, &iov, offset, flags);
}

static long sys_read(struct task *task, int fd, guest_addr buffer, size_t size)
{
	return transfer_buffer(task, file_read, fd, buffer, size, AT_POSITION);
}
SYSCALL(read, FD, BYTES_OUT, SIZE);

static long sys_write(struct task *task, int fd, guest_addr buffer, size_t size)
{
	return transfer_buffer(task, file_write, fd, buffer, size, AT_POSITION);
}
SYSCALL(write, FD, BYTES_IN, SIZE);

static long sys_pread64(struct task *task, int fd, guest_addr buffer, size_t size, off_t offset)
{
	return offset < 0 ? -EINVAL : transfer_buffer(task, file_read, fd, buffer, size, offset);
}
SYSCALL(pread64, FD, BYTES_OUT, SIZE, LONG);

static long sys_pwrite64(struct task *task, int fd, guest_addr buffer, size_t size, off_t offset)
{
	return offset < 0 ? -EINVAL : transfer_buffer(task, file_write, fd, buffer, size, offset);
}
SYSCALL(pwrite64, FD, BYTES_IN, SIZE, LONG);

/* `upper_half` is of the offset, and means something only to 32-bit kernels. */
static long sys_preadv2(struct task *task, int fd, guest_addr vector, size_t count, off_t offset,
			long upper_half, int flags)
{
	if (offset < AT_POSITION)
		return -EINVAL;
	return transfer_vector(task, file_read, fd, vector, count, offset, flags);
}
SYSCALL_PARTIAL(preadv2, "RWF_NOWAIT on regular files", FD, PTR, SIZE, LONG, LONG, HEX);

static long sys_pwritev2(struct task *task, int fd, guest_addr vector, size_t count, off_t offset,
			 long upper_half, int flags)
{
	if (offset < AT_POSITION)
		return -EINVAL;
	return transfer_vector(task, file_write, fd, vector, count, offset, flags);
}
SYSCALL_PARTIAL(pwritev2, "RWF_NOWAIT on regular files", FD, PTR, SIZE, LONG, LONG, HEX);

static long sys_preadv(struct task *task, int fd, guest_addr vector, size_t count, off_t offset)
{
	return offset < 0 ? -EINVAL : sys_preadv2(task, fd, vector, count, offset, 0, 0);
}
SYSCALL(preadv, FD, PTR, SIZE, LONG);

static long sys_pwritev(struct task *task, int fd, guest_addr vector, size_t count, off_t offset)
{
	return offset < 0 ? -EINVAL : sys_pwritev2(task, fd, vector, count, offset, 0, 0);
}
SYSCALL(pwritev, FD, PTR, SIZE, LONG);

static long sys_readv(struct task *task, int fd, guest_addr vector, size_t count)
{
	return sys_preadv2(task, fd, vector, count, AT_POSITION, 0, 0);
}
SYSCALL(readv, FD, PTR, SIZE);

static long sys_writev(struct task *task, int fd, guest_addr vector, size_t count)
{
	return sys_pwritev2(task, fd, vector, count, AT_POSITION, 0, 0);
}
SYSCALL(writev, FD, PTR, SIZE);

static long sys_lseek(struct task *task, int fd, off_t offset, int whence)
{
	scoped_file struct file *file = fd_get(task->files, fd);

	return file ? file_seek(task, file, offset, whence) : -EBADF;
}
SYSCALL(lseek, FD, LONG, INT);

static long list_directory(struct task *task, int fd, guest_addr to, unsigned size, bool old_format)
{
	scoped_file struct file *file = fd_get(task->files, fd);

	return file ? file_list(task, file, to, size, old_format) : -EBADF;
}

static long sys_getdents(struct task *task, int fd, guest_addr to, unsigned size)
{
	return list_directory(task, fd, to, size, true);
}
SYSCALL(getdents, FD, PTR, UINT);

static long sys_getdents64(struct task *task, int fd, guest_addr to, unsigned size)
{
	return list_directory(task, fd, to, size, false);
}
SYSCALL(getdents64, FD, PTR, UINT);

/* Reads the guest's offset, or with a null pointer takes the file's position. */
static int get_offset(struct task *task, const struct file *file, guest_addr from, off_t *offset)
{
	*offset = file->position;
	return from ? get_guest(task, offset, from) : 0;
}

static int put_offset(struct task *task, struct file *file, guest_addr to, off_t offset)
{
	if (to)
		return put_guest(task, to, &offset);
	file->position = offset;
	return 0;
}

static long sys_copy_file_range(struct task *task, int in_fd, guest_addr in_pointer, int out_fd,
				guest_addr out_pointer, size_t size, unsigned flags)
{
	scoped_file struct file *in = fd_get(task->files, in_fd);
	scoped_file struct file *out = fd_get(task->files, out_fd);
	off_t in_offset, out_offset;
	ssize_t copied;

	if (!in || !out)
		return -EBADF;
	if (get_offset(task, in, in_pointer, &in_offset) < 0 ||
	    get_offset(task, out, out_pointer, &out_offset) < 0)
		return -EFAULT;
	if (flags)
		return -EINVAL;
	copied = file_copy_range(task, in, in_offset, out, out_offset, size);
	if (copied > 0 && (put_offset(task, in, in_pointer, in_offset + copied) < 0 ||
			   put_offset(task, out, out_pointer, out_offset + copied) < 0))
		return -EFAULT;
	return copied;
}
SYSCALL(copy_file_range, FD, PTR, FD, PTR, SIZE, HEX);
