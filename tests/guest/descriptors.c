/* Opening files, the descriptor table, and reading and writing. */
#include <fcntl.h>
#include <linux/close_range.h>
#include <signal.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/uio.h>

#include "syscalls/numbers.h"
#include "tests/guest/files.h"

static void set_limit(int resource, rlim_t limit)
{
	OK(setrlimit(resource, &(struct rlimit){ limit, limit }));
}

FILE_TEST(create_follows_a_dangling_link_unless_exclusive)
{
	OK(symlink("target", "link"));
	CHECK_ERRNO(open("link", O_WRONLY | O_CREAT | O_EXCL, 0644), EEXIST);
	CHECK_ERRNO(open("link", O_WRONLY | O_CREAT | O_NOFOLLOW, 0644), ELOOP);
	OK(open("link", O_WRONLY | O_CREAT, 0644));
	CHECK(S_ISREG(status_of("target").st_mode));
}

FILE_TEST(new_file_is_writable_whatever_its_mode)
{
	become_nobody();
	umask(0222);
	CHECK_EQ(write(OK(open("file", O_WRONLY | O_CREAT, 0666)), "text", 4), 4);
	CHECK_EQ(status_of("file").st_mode, S_IFREG | 0444);
	CHECK_ERRNO(open("file", O_WRONLY | O_CREAT, 0666), EACCES);
	CHECK_ERRNO(open("file", O_RDONLY | O_TRUNC), EACCES);
}

FILE_TEST(directory_cannot_be_opened_for_writing)
{
	OK(mkdir("directory", 0755));
	CHECK_ERRNO(open("directory", O_RDWR), EISDIR);
	CHECK_ERRNO(open("directory", O_RDONLY | O_CREAT, 0644), EISDIR);
}

FILE_TEST(path_descriptor_only_names_a_file)
{
	char target[8];

	OK(symlink("nowhere", "link"));

	int fd = OK(open("link", O_PATH | O_NOFOLLOW | O_RDWR));

	CHECK_EQ(fcntl(fd, F_GETFL), O_PATH | O_NOFOLLOW);
	CHECK(S_ISLNK(status_of_fd(OK(dup(fd))).st_mode));
	CHECK_EQ(readlinkat(fd, "", target, sizeof(target)), 7);
	CHECK_ERRNO(read(fd, target, 1), EBADF);
	CHECK_ERRNO(fchmod(fd, 0644), EBADF);
	CHECK_ERRNO(fcntl(fd, F_SETFL, O_NONBLOCK), EBADF);
}

FILE_TEST(temporary_file_can_be_named_unless_exclusive)
{
	int fd = OK(open(".", O_TMPFILE | O_WRONLY, 0600));
	int secret = OK(open(".", O_TMPFILE | O_WRONLY | O_EXCL, 0600));

	CHECK_EQ(write(fd, "text", 4), 4);
	CHECK_EQ(status_of_fd(fd).st_nlink, 0);
	OK(linkat(AT_FDCWD, proc_path_of(fd), AT_FDCWD, "named", AT_SYMLINK_FOLLOW));
	CHECK_EQ(status_of_fd(fd).st_nlink, 1);
	CHECK_STR(read_file("named"), "text");
	CHECK_ERRNO(linkat(AT_FDCWD, proc_path_of(secret), AT_FDCWD, "x", AT_SYMLINK_FOLLOW),
		    ENOENT);
	CHECK_ERRNO(open(".", O_TMPFILE | O_RDONLY, 0600), EINVAL);
}

TEST(lowest_free_descriptor_is_used)
{
	OK(close_range(3, ~0U, 0));
	CHECK_EQ(fcntl(0, F_DUPFD, 100), 100);
	CHECK_EQ(dup(0), 3);
	CHECK_EQ(dup(0), 4);
	CHECK_EQ(fcntl(0, F_DUPFD_CLOEXEC, 100), 101);
	CHECK_EQ(fcntl(101, F_GETFD), FD_CLOEXEC);
	OK(close(3));
	CHECK_ERRNO(open("missing", O_RDONLY), ENOENT);
	CHECK_EQ(dup(0), 3);
	CHECK_ERRNO(dup3(3, 3, 0), EINVAL);
	CHECK_EQ(dup2(3, 101), 101);
	CHECK_EQ(fcntl(101, F_GETFD), 0);
	OK(close_range(4, 100, CLOSE_RANGE_CLOEXEC));
	CHECK_EQ(fcntl(100, F_GETFD), FD_CLOEXEC);
}

TEST(descriptor_limit_is_checked_before_creating)
{
	OK(close_range(3, ~0U, 0));
	set_limit(RLIMIT_NOFILE, 3);
	CHECK_ERRNO(open("file", O_WRONLY | O_CREAT, 0644), EMFILE);
	CHECK_ERRNO(access("file", F_OK), ENOENT);
	CHECK_ERRNO(dup2(0, 3), EBADF);
	CHECK_ERRNO(fcntl(0, F_DUPFD, 3), EINVAL);
}

FILE_TEST(position_is_shared_and_pread_leaves_it)
{
	int fd = create_file("file", "0123456789"), unread;
	char byte;

	CHECK_EQ(reap(SPAWN(OK(read(fd, &byte, 1)))), 0);
	CHECK_EQ(pread(fd, &byte, 1, 7), 1);
	CHECK_EQ(lseek(OK(dup(fd)), 0, SEEK_CUR), 1);
	OK(ioctl(fd, FIONREAD, &unread));
	CHECK_EQ(unread, 9);
	CHECK_EQ(lseek(fd, -2, SEEK_END), 8);
	CHECK_ERRNO(lseek(fd, -9, SEEK_CUR), EINVAL);
	CHECK_ERRNO(lseek(fd, 10, SEEK_DATA), ENXIO);
	CHECK_ERRNO(pread(fd, &byte, 1, -1), EINVAL);
}

FILE_TEST(append_mode_can_be_switched)
{
	int fd = create_file("file", "ab");

	OK(fcntl(fd, F_SETFL, O_APPEND));
	CHECK_EQ(write(fd, "c", 1), 1);
	CHECK_EQ(lseek(fd, 0, SEEK_CUR), 3);
	CHECK_EQ(pwrite(fd, "d", 1, 0), 1);
	OK(fcntl(fd, F_SETFL, 0));
	CHECK_EQ(pwrite(fd, "A", 1, 0), 1);
	CHECK_EQ(pwritev2(fd, &(struct iovec){ "e", 1 }, 1, 0, RWF_APPEND), 1);
	CHECK_STR(read_file("file"), "Abcde");
}

FILE_TEST(writers_sharing_a_position_do_not_overlap)
{
	int fd = create_file("file", "");
	pid_t other = OK(fork());

	for (int i = 0; i < 200; i++)
		CHECK_EQ(write(fd, "12345678", 8), 8);
	if (other == 0)
		_exit(0);
	CHECK_EQ(reap(other), 0);
	CHECK_EQ(status_of("file").st_size, 2 * 200 * 8);
}

FILE_TEST(size_limit_shortens_a_write_and_then_signals)
{
	int fd = create_file("file", "");
	pid_t child = SPAWN({
		set_limit(RLIMIT_CORE, 0);
		set_limit(RLIMIT_FSIZE, 6);
		signal(SIGXFSZ, SIG_IGN);
		CHECK_EQ(write(fd, "0123456789", 10), 6);
		CHECK_ERRNO(write(fd, "x", 1), EFBIG);
		CHECK_ERRNO(ftruncate(fd, 7), EFBIG);
		signal(SIGXFSZ, SIG_DFL);
		OK(write(fd, "x", 1));
	});

	CHECK_EQ(reap(child), -SIGXFSZ);
	CHECK_STR(read_file("file"), "012345");
}

FILE_TEST(copy_file_range_moves_the_right_offsets)
{
	int in = create_file("in", "0123456789"), out = create_file("out", "");
	off_t offset = 6;

	CHECK_EQ(copy_file_range(in, NULL, out, NULL, 2, 0), 2);
	CHECK_EQ(copy_file_range(in, &offset, out, NULL, 100, 0), 4);
	CHECK_EQ(offset, 10);
	CHECK_EQ(lseek(in, 0, SEEK_CUR), 2);
	CHECK_STR(read_file("out"), "016789");
	CHECK_ERRNO(copy_file_range(in, NULL, in, &(off_t){ 3 }, 4, 0), EINVAL);
}

FILE_TEST(fallocate_grows_and_punches)
{
	int fd = create_file("file", "text");

	OK(fallocate(fd, 0, 0, 8192));
	CHECK_EQ(status_of("file").st_size, 8192);
	OK(fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 2, 2));
	CHECK_STR(read_file("file"), "te");
	CHECK_ERRNO(fallocate(fd, FALLOC_FL_PUNCH_HOLE, 0, 1), EOPNOTSUPP);
	CHECK_ERRNO(fallocate(fd, 0, 0, 0), EINVAL);
	OK(fsync(fd));
}

TEST(pipes_have_no_position_and_no_disk)
{
	int ends[2];

	OK(pipe(ends));
	CHECK_ERRNO(lseek(ends[0], 0, SEEK_CUR), ESPIPE);
	CHECK_ERRNO(pwrite(ends[1], "x", 1, 0), ESPIPE);
	CHECK_ERRNO(write(ends[0], "x", 1), EBADF);
	CHECK_ERRNO(fsync(ends[1]), EINVAL);
	CHECK_EQ(posix_fadvise(ends[0], 0, 0, POSIX_FADV_NORMAL), ESPIPE);
}

TEST(async_pipe_signals_its_owner)
{
	sigset_t set;
	siginfo_t info;
	int ends[2];

	sigemptyset(&set);
	sigaddset(&set, SIGRTMIN);
	OK(sigprocmask(SIG_BLOCK, &set, NULL));
	OK(pipe(ends));
	OK(fcntl(ends[0], F_SETOWN, getpid()));
	OK(fcntl(ends[0], F_SETSIG, SIGRTMIN));
	OK(fcntl(ends[0], F_SETFL, O_ASYNC));
	CHECK_EQ(fcntl(ends[0], F_GETOWN), getpid());
	CHECK_EQ(write(ends[1], "x", 1), 1);
	OK(sigwaitinfo(&set, &info));
	CHECK_EQ(info.si_fd, ends[0]);
	CHECK_EQ(info.si_code, POLL_IN);
}

TEST(owner_may_be_a_group_yet_to_be_founded_and_ends_with_it)
{
	int fd = create_file("file", "");
	pid_t child = SPAWN(pause());

	OK(fcntl(fd, F_SETOWN, -child));
	CHECK_EQ(fcntl(fd, F_GETOWN), 0);
	OK(setpgid(child, child));
	CHECK_EQ(fcntl(fd, F_GETOWN), -child);
	OK(kill(child, SIGKILL));
	CHECK_EQ(reap(child), -SIGKILL);
	CHECK_EQ(fcntl(fd, F_GETOWN), 0);
}

HELPER(wait_for_end_of_input)
{
	char byte;

	return write(STDOUT_FILENO, "", 1) != 1 || read(STDIN_FILENO, &byte, 1) != 0;
}

FILE_TEST(running_program_and_writer_exclude_each_other)
{
	char *arguments[] = { "./program", "--helper", "wait_for_end_of_input", NULL };
	int source = OK(open(test_program, O_RDONLY)), input[2], output[2];
	int copy = OK(open("program", O_WRONLY | O_CREAT, 0755));
	char byte;

	while (OK(sendfile(copy, source, NULL, 1 << 20)) > 0)
		continue;
	CHECK_ERRNO(execv("program", arguments), ETXTBSY);
	OK(close(copy));
	OK(pipe2(input, O_CLOEXEC));
	OK(pipe2(output, O_CLOEXEC));

	pid_t child = SPAWN({
		OK(dup2(input[0], STDIN_FILENO));
		OK(dup2(output[1], STDOUT_FILENO));
		OK(execv("program", arguments));
	});

	OK(close(output[1]));
	CHECK_EQ(read(output[0], &byte, 1), 1);
	CHECK_ERRNO(open("program", O_WRONLY), ETXTBSY);
	CHECK_ERRNO(truncate("program", 0), ETXTBSY);
	OK(close(input[1]));
	CHECK_EQ(reap(child), 0);
	OK(open("program", O_WRONLY));
}

TEST(cachestat_counts_the_pages_of_a_sparse_memory_file)
{
	uint64_t range[2] = { 0 }, counts[5];

	enter_tmpfs();

	int fd = create_file("file", "first page");

	CHECK_EQ(pwrite(fd, "x", 1, 64 << 20), 1);
	if (syscall(__NR_cachestat, fd, range, counts, 0) < 0 && errno == ENOSYS)
		test_skip("the kernel has no cachestat");
	CHECK(counts[0] + counts[3] >= 2);
	CHECK(counts[0] + counts[3] < (64 << 20) / 4096);
}

FILE_TEST(empty_vector_is_checked_but_reads_nothing)
{
	int directory = OK(open(".", O_RDONLY)), ends[2];
	struct iovec nothing = { 0 };

	OK(pipe(ends));
	CHECK_EQ(preadv(directory, &nothing, 1, 0), 0);
	CHECK_ERRNO(preadv(ends[0], &nothing, 1, 0), ESPIPE);
	CHECK_ERRNO(readv(ends[1], &nothing, 1), EBADF);
	CHECK_ERRNO(readv(OK(epoll_create1(0)), &nothing, 1), EINVAL);
	CHECK_ERRNO(sendfile(create_file("file", ""), directory, &(off_t){ 0 }, 1), EINVAL);
	CHECK_ERRNO(fcntl(directory, F_ADD_SEALS, F_SEAL_GROW), EPERM);
}

FILE_TEST(files_directories_and_file_systems_can_be_synced)
{
	int fd = create_file("file", "text"), ends[2];

	OK(pipe(ends));
	OK(fdatasync(fd));
	OK(fsync(OK(open(".", O_RDONLY))));
	OK(syncfs(ends[0]));
	CHECK_ERRNO(fsync(ends[0]), EINVAL);
	CHECK_ERRNO(syncfs(OK(open("file", O_PATH))), EBADF);
	CHECK_STR(read_file("file"), "text");
}
