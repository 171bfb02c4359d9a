/* Pipes and a FIFO, and the calls that move data between them and a file. */
#include <sys/uio.h>

#include "tests/differential/sequence.h"

static void prepare(unsigned long seed)
{
	CALL(mknod, "sod", "fifo", S_IFIFO | 0644, 0);
	CALL(write, "dpl", (int)CALL(creat, "so", "source", 0644), any_data(), (long)DATA_MAX);
	closefrom(0);
}

static void do_pipe(void)
{
	int ends[2];

	if (CALL(pipe2, "po", ends, O_NONBLOCK | MAYBE(O_DIRECT, 5)))
		return;
	note(" ends %d %d", ends[0], ends[1]);
	keep(ends[0]);
	keep(ends[1]);
}

/* No file is both read and written: Linux lends a pipe the file's pages, where Picket copies. */
static void do_open(void)
{
	if (ONE_IN(6))
		keep(CALL(open, "so", "source", O_RDONLY));
	else if (ONE_IN(5))
		keep(CALL(open, "soo", "sink", O_WRONLY | O_CREAT | MAYBE(O_APPEND, 6), 0644));
	else
		keep(CALL(open, "so", "fifo", ONE_OF(O_RDONLY, O_WRONLY, O_RDWR) | O_NONBLOCK));
}

static void do_resize(void)
{
	CALL(fcntl, "ddd", any_fd(), F_SETPIPE_SZ,
	     ONE_OF(0, PAGE, PAGE + 1, 3 * PAGE, 16 * PAGE, -1));
}

static void do_set_packets(void)
{
	int fd = any_fd();

	if (fcntl(fd, F_GETPIPE_SZ) > 0)
		CALL(fcntl, "ddo", fd, F_SETFL, O_NONBLOCK | MAYBE(O_DIRECT, 2));
}

static void do_tee(void)
{
	CALL(tee, "ddlx", any_fd(), any_fd(), any_size(), SPLICE_F_NONBLOCK);
}

static void do_vmsplice(void)
{
	static char pages[DATA_MAX] __attribute__((aligned(PAGE))), buffer[DATA_MAX];
	int fd = any_fd();
	bool reads = (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY;
	struct iovec part = { reads ? buffer : pages, any_size() };

	/* The pipe keeps the pages themselves, so they never change. */
	if (!*pages)
		memcpy(pages, any_data(), DATA_MAX);
	note_data(part.iov_base, CALL(vmsplice, "dplx", fd, &part, 1L, SPLICE_F_NONBLOCK));
	note(" of %zu", part.iov_len);
}

static void do_fault(void)
{
	if (ONE_IN(2))
		CALL(read, "dpl", any_fd(), BAD_POINTER, any_size());
	else
		CALL(write, "dpl", any_fd(), BAD_POINTER, any_size());
}

static const struct action actions[] = {
	{ 3, do_pipe },
	{ 4, do_open },
	{ 2, do_close },
	{ 1, do_dup },
	{ 14, do_read },
	{ 18, do_write },
	{ 4, do_vectored },
	{ 1, do_seek },
	{ 3, do_resize },
	{ 1, do_set_packets },
	{ 6, do_tee },
	{ 12, do_splice },
	{ 4, do_vmsplice },
	{ 3, do_sendfile },
	{ 1, do_fault },
	{ 5, do_poll },
	{ 4, do_count_unread },
	{ 1, do_fstat },
	{ 0 },
};

const struct family pipes = { "pipes", "/tmp", prepare, actions };
