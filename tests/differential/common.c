/* Actions that suit any descriptor. */
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/uio.h>

#include "tests/differential/sequence.h"

static char buffer[DATA_MAX];

int keep(long fd)
{
	if (fd < FD_SLOTS)
		return (int)fd;

	int slot = (int)below(FD_SLOTS);

	dup2((int)fd, slot);
	close((int)fd);
	note(", kept as %d", slot);
	return slot;
}

int own(int fd)
{
	int moved = fcntl(fd, F_DUPFD, OWN_FD_FIRST);

	if (moved < 0)
		abort();
	close(fd);
	return moved;
}

/* The size of a directory, and any file's blocks, depend on the file system. */
void note_status(const struct stat *status)
{
	note(" mode %o links %lu owner %d:%d", status->st_mode, status->st_nlink, status->st_uid,
	     status->st_gid);
	if (!S_ISDIR(status->st_mode))
		note(" size %ld", status->st_size);
}

bool is_directory(int fd)
{
	struct stat status;

	return !fstat(fd, &status) && S_ISDIR(status.st_mode);
}

void do_close(void)
{
	CALL(close, "d", any_fd());
}

void do_dup(void)
{
	CALL(dup2, "dd", any_fd(), below(FD_SLOTS));
}

void do_fstat(void)
{
	struct stat status;

	if (!CALL(fstat, "dp", any_fd(), &status))
		note_status(&status);
}

void do_poll(void)
{
	struct pollfd all[FD_SLOTS];

	for (int fd = 0; fd < FD_SLOTS; fd++)
		all[fd] = (struct pollfd){ fd, POLLIN | POLLOUT | POLLPRI | POLLRDHUP | POLLRDNORM |
						       POLLWRNORM };
	CALL(poll, "pdd", all, FD_SLOTS, 0);
	for (int fd = 0; fd < FD_SLOTS; fd++)
		note(" %d:%x", fd, all[fd].revents);
}

void do_count_unread(void)
{
	int count;

	if (!CALL(ioctl, "dxp", any_fd(), FIONREAD, &count))
		note(" unread %d", count);
}

void do_read(void)
{
	note_data(buffer, CALL(read, "dpl", any_fd(), buffer, any_size()));
}

void do_write(void)
{
	CALL(write, "dpl", any_fd(), any_data(), any_size());
}

/* Which devices and event files take a vector whole, or any flag, changes between releases. */
void do_vectored(void)
{
	int fd = any_fd();
	struct stat status;

	if (!fstat(fd, &status) && (S_ISCHR(status.st_mode) || !(status.st_mode & S_IFMT)))
		return;

	size_t first = any_size() / 2, second = any_size() / 2;
	struct iovec into[] = { { buffer, first }, { buffer + first, second } };
	struct iovec from[] = { { any_data(), first }, { any_data(), second } };
	long offset = ONE_IN(2) ? -1 : any_offset();

	if (ONE_IN(2))
		note_data(buffer, CALL(preadv2, "dpdldx", fd, into, 2, offset, 0, 0));
	else
		CALL(pwritev2, "dpdldx", fd, from, 2, offset, 0, MAYBE(RWF_APPEND, 4));
	note(" of %zu and %zu", first, second);
}

void do_positioned(void)
{
	if (ONE_IN(2))
		note_data(buffer,
			  CALL(pread64, "dpll", any_fd(), buffer, any_size(), any_offset()));
	else
		CALL(pwrite64, "dpll", any_fd(), any_data(), any_size(), any_offset());
}

/* Where holes are, and what a position in a directory means, depend on the file system. */
void do_seek(void)
{
	int fd = any_fd();

	if (!is_directory(fd))
		CALL(lseek, "dld", fd, any_offset() * ONE_OF(1, 1, -1),
		     ONE_OF(SEEK_SET, SEEK_SET, SEEK_CUR, SEEK_END, 9));
}

void do_truncate(void)
{
	CALL(ftruncate, "dl", any_fd(), any_offset());
}

static bool is_same_file(int one, int other)
{
	struct stat first, second;

	return !fstat(one, &first) && !fstat(other, &second) && S_ISREG(first.st_mode) &&
	       first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

/* What a copy of a file onto itself reads depends on the size of the pages in its cache. */
void do_sendfile(void)
{
	int out = any_fd(), in = any_fd();
	long offset = any_offset(), before = offset;

	if (is_same_file(in, out))
		return;
	CALL(sendfile, "ddpl", out, in, MAYBE(&offset, 2), any_size());
	note(" offset %ld to %ld", before, offset);
}

void do_splice(void)
{
	long from = any_offset(), to = any_offset();

	CALL(splice, "dpdplx", any_fd(), MAYBE(&from, 5), any_fd(), MAYBE(&to, 5), any_size(),
	     SPLICE_F_NONBLOCK);
	note(" offsets %ld %ld", from, to);
}
