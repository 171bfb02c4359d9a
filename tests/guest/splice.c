#include <sys/eventfd.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include "tests/guest/streams.h"

TEST(splice_uses_the_offset_or_else_the_position)
{
	struct pipe_ends ends = make_pipe(0);
	int in = create_file("in", "0123456789"), out = create_file("out", "........");
	off_t from = 6, to = 1;

	CHECK_EQ(splice(in, &from, ends.writer, NULL, 100, 0), 4);
	CHECK_EQ(splice(in, NULL, ends.writer, NULL, 2, 0), 2);
	CHECK_EQ(splice(ends.reader, NULL, out, &to, 100, 0), 6);
	CHECK_EQ(from, 10);
	CHECK_EQ(to, 7);
	CHECK_EQ(lseek(in, 0, SEEK_CUR), 2);
	CHECK_STR(read_file("out"), ".678901.");
}

TEST(splice_waits_for_data_and_ends_with_the_writer)
{
	struct pipe_ends ends = make_pipe(0);
	int sink = OK(open("/dev/null", O_WRONLY));

	CHECK_ERRNO(splice(ends.reader, NULL, sink, NULL, 64, SPLICE_F_NONBLOCK), EAGAIN);
	ONCE_ASLEEP(put_text(ends.writer, "abc"));
	CHECK_EQ(splice(ends.reader, NULL, sink, NULL, 64, 0), 3);
	OK(close(ends.writer));
	CHECK_EQ(splice(ends.reader, NULL, sink, NULL, 64, 0), 0);
}

TEST(splice_keeps_what_the_file_refuses)
{
	struct pipe_ends ends = make_pipe(0);
	int pair[2];

	OK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
	OK(close(pair[1]));
	signal(SIGPIPE, SIG_IGN);
	put_text(ends.writer, "kept");
	CHECK_ERRNO(splice(ends.reader, NULL, pair[0], NULL, 4, 0), EPIPE);
	CHECK_STR(get_text(ends.reader), "kept");
}

TEST(splice_refuses_unsuitable_files)
{
	struct pipe_ends ends = make_pipe(0);
	int file = create_file("file", "text"), log = OK(open("file", O_WRONLY | O_APPEND));
	off_t offset = 0;

	put_text(ends.writer, "12345678");
	CHECK_ERRNO(splice(file, NULL, file, NULL, 1, 0), EINVAL);
	CHECK_ERRNO(splice(ends.reader, NULL, ends.writer, NULL, 1, 0), EINVAL);
	CHECK_ERRNO(splice(ends.reader, NULL, log, NULL, 1, 0), EINVAL);
	CHECK_ERRNO(splice(ends.reader, NULL, OK(eventfd(0, 0)), NULL, 8, 0), EINVAL);
	CHECK_ERRNO(splice(ends.reader, &offset, file, NULL, 1, 0), ESPIPE);
	CHECK_ERRNO(splice(ends.writer, NULL, file, NULL, 1, 0), EBADF);
}

TEST(tee_copies_and_splice_moves_between_pipes)
{
	struct pipe_ends first = make_pipe(0), second = make_pipe(0);

	put_text(first.writer, "abcdef");
	CHECK_EQ(tee(first.reader, second.writer, 4, 0), 4);
	CHECK_EQ(splice(first.reader, NULL, second.writer, NULL, 2, 0), 2);
	CHECK_STR(get_text(first.reader), "cdef");
	CHECK_STR(get_text(second.reader), "abcdab");
}

TEST(vmsplice_goes_both_ways)
{
	struct pipe_ends ends = make_pipe(0);
	struct iovec parts[] = { { "ab", 2 }, { "cd", 2 } };
	char text[8] = "";

	CHECK_EQ(vmsplice(ends.writer, parts, 2, 0), 4);
	CHECK_EQ(vmsplice(ends.reader, &(struct iovec){ text, sizeof(text) }, 1, 0), 4);
	CHECK_STR(text, "abcd");
	CHECK_ERRNO(vmsplice(create_file("file", ""), parts, 2, 0), EBADF);
}

TEST(sendfile_reaches_files_pipes_and_sockets)
{
	struct pipe_ends ends = make_pipe(0);
	int in = create_file("in", "0123456789"), out = create_file("out", ""), pair[2];
	off_t offset = 7;

	OK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
	CHECK_EQ(sendfile(out, in, NULL, 3), 3);
	CHECK_EQ(sendfile(pair[0], in, &offset, 100), 3);
	CHECK_EQ(sendfile(ends.writer, in, NULL, 2), 2);
	CHECK_EQ(offset, 10);
	CHECK_STR(read_file("out"), "012");
	CHECK_STR(get_text(pair[1]), "789");
	CHECK_STR(get_text(ends.reader), "34");
	CHECK_ERRNO(sendfile(out, ends.reader, &offset, 1), ESPIPE);
	CHECK_ERRNO(sendfile(ends.reader, in, NULL, 1), EBADF);
}

TEST(short_sendfile_advances_only_by_what_was_sent)
{
	int in = create_file("in", ""), pair[2];

	OK(ftruncate(in, 8 << 20));
	OK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair));

	ssize_t sent = OK(sendfile(pair[0], in, NULL, 8 << 20));

	CHECK_EQ(bytes_queued(pair[1]), sent);
	CHECK_EQ(lseek(in, 0, SEEK_CUR), sent);
	CHECK_ERRNO(sendfile(pair[0], in, NULL, 1 << 20), EAGAIN);
}

TEST(vmsplice_reads_across_packets)
{
	struct pipe_ends ends = make_pipe(O_DIRECT);
	char text[8] = "";

	put_text(ends.writer, "ab");
	put_text(ends.writer, "cd");
	CHECK_EQ(vmsplice(ends.reader, &(struct iovec){ text, 3 }, 1, 0), 3);
	CHECK_STR(text, "abc");
	CHECK_STR(get_text(ends.reader), "d");
}

TEST(splice_keeps_the_bounds_of_pages)
{
	struct pipe_ends from = make_pipe(0), to = make_pipe(O_NONBLOCK);
	int fd = create_file("file", "");

	OK(ftruncate(fd, 1 << 16));
	OK(fcntl(to.writer, F_SETPIPE_SZ, 4096));
	CHECK_EQ(splice(fd, &(off_t){ 96 }, to.writer, NULL, 8192, 0), 4000);
	CHECK_ERRNO(sendfile(to.writer, from.reader, NULL, 1), EAGAIN);
	get_text(to.reader);
	CHECK_EQ(sendfile(to.writer, from.reader, NULL, 0), 0);

	/* A page that moves whole can still be added to. */
	put_text(from.writer, "ab");
	CHECK_EQ(splice(from.reader, NULL, to.writer, NULL, 2, 0), 2);
	put_text(to.writer, "c");
	CHECK_STR(get_text(to.reader), "abc");
}

TEST(nonblocking_read_ends_when_a_splice_has_emptied_the_pipe)
{
	static const char block[4096];
	struct pipe_ends ends = make_pipe(O_NONBLOCK);
	char bytes[sizeof(block)];
	int pair[2];

	OK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
	while (send(pair[0], block, sizeof(block), MSG_DONTWAIT) > 0)
		continue;
	put_text(ends.writer, "taken");

	pid_t splicer = SPAWN(CHECK_EQ(splice(ends.reader, NULL, pair[0], NULL, 5, 0), 5));

	await_sleep(splicer);

	pid_t reader = SPAWN(CHECK_ERRNO(read(ends.reader, bytes, 1), EAGAIN));

	/* In Linux that sleep is on a mutex, which await_sleep() does not count. */
	usleep(50000);
	while (recv(pair[1], bytes, sizeof(bytes), MSG_DONTWAIT) > 0)
		continue;
	CHECK_EQ(reap(splicer), 0);
	CHECK_EQ(reap(reader), 0);
}

TEST(nonblocking_splice_does_not_wait_for_a_unix_socket)
{
	struct pipe_ends ends = make_pipe(0);
	int pair[2];

	OK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
	CHECK_ERRNO(splice(pair[0], NULL, ends.writer, NULL, 64, SPLICE_F_NONBLOCK), EAGAIN);
	put_text(pair[1], "abc");
	CHECK_EQ(splice(pair[0], NULL, ends.writer, NULL, 64, SPLICE_F_NONBLOCK), 3);
	OK(close(pair[1]));
	CHECK_EQ(splice(pair[0], NULL, ends.writer, NULL, 64, SPLICE_F_NONBLOCK), 0);
}
