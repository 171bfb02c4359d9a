/* The calls that follow an open() behave the same when they have become a habit. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "tests/guest/harness.h"

enum {
	ROUNDS = 300
};

static const char text[] = "0123456789";

/* An access time in the future stays as it is, so reading the file changes nothing. */
static void write_settled(const char *path, const char *content)
{
	const struct timespec times[] = { { time(NULL) + 1000 }, { .tv_nsec = UTIME_OMIT } };
	int fd = OK(open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644));

	CHECK_EQ(write(fd, content, strlen(content)), strlen(content));
	OK(futimens(fd, times));
	OK(close(fd));
}

static void read_whole(const char *path, const char *content)
{
	char buffer[64] = "";
	struct stat status;
	int fd = OK(open(path, O_RDONLY));

	OK(fstat(fd, &status));
	CHECK_EQ(status.st_size, strlen(content));
	CHECK_EQ(read(fd, buffer, sizeof(buffer) - 1), strlen(content));
	CHECK_STR(buffer, content);
	CHECK_EQ(read(fd, buffer, 1), 0);
	OK(close(fd));
}

static void form_habit(void)
{
	write_settled("file", text);
	for (int i = 0; i < ROUNDS; i++)
		read_whole("file", text);
}

TEST(habitual_reads_move_the_position)
{
	form_habit();
	for (int i = 0; i < ROUNDS; i++) {
		char buffer[16] = "";
		int fd = OK(open("file", O_RDONLY));

		CHECK_EQ(read(fd, buffer, 3), 3);
		CHECK_EQ(pread(fd, buffer + 3, 4, 8), 2);
		CHECK_EQ(pread(fd, buffer + 5, 4, 11), 0);
		CHECK_ERRNO(pread(fd, buffer, 1, -1), EINVAL);
		CHECK_EQ(read(fd, buffer + 5, 2), 2);
		CHECK_EQ(lseek(fd, 0, SEEK_CUR), 5);

		int copy = OK(dup(fd));

		OK(close(fd));
		CHECK_EQ(read(copy, buffer + 7, 8), 5);
		CHECK_STR(buffer, "012893456789");
		OK(close(copy));
	}
}

TEST(habitual_read_goes_on_past_the_usual_length)
{
	char buffer[16];

	write_settled("file", text);
	for (int i = 0; i < ROUNDS; i++) {
		int fd = OK(open("file", O_RDONLY));

		CHECK_EQ(read(fd, buffer, i % 5 ? 4 : sizeof(buffer)), i % 5 ? 4 : strlen(text));
		OK(close(fd));
	}
}

TEST(habitual_close_frees_the_descriptor_once)
{
	struct stat status;
	char byte;

	form_habit();
	for (int i = 0, first = -1; i < ROUNDS; i++) {
		int fd = OK(open("file", O_RDONLY));

		first = i ? first : fd;
		CHECK_EQ(fd, first);
		OK(close(fd));
		CHECK_ERRNO(i % 3 == 0	 ? close(fd)
			    : i % 3 == 1 ? fstat(fd, &status)
					 : read(fd, &byte, 1),
			    EBADF);
	}
}

TEST(habitual_calls_still_check_their_buffers)
{
	form_habit();
	for (int i = 0; i < ROUNDS; i++) {
		int fd = OK(open("file", O_RDONLY));
		char buffer[16];

		if (i % 3 == 0)
			CHECK_ERRNO(syscall(SYS_fstat, fd, 8), EFAULT);
		if (i % 3 == 1)
			CHECK_ERRNO(syscall(SYS_read, fd, 8, 4), EFAULT);
		CHECK_EQ(read(fd, buffer, sizeof(buffer)), strlen(text));
		CHECK_ERRNO(syscall(SYS_read, fd, -4096L, 4), EFAULT);
		OK(close(fd));
	}
}

TEST(file_that_is_only_opened_keeps_its_access_time)
{
	const struct timespec long_ago[] = { { 1000 }, { 2000 } };
	struct stat status;

	OK(close(create_file("unread", text)));
	OK(utimensat(AT_FDCWD, "unread", long_ago, 0));
	form_habit();
	OK(close(OK(open("unread", O_RDONLY))));
	OK(stat("unread", &status));
	CHECK_EQ(status.st_atime, 1000);
}

static void read_on_after_being_traced(void)
{
	char buffer[16] = "";

	form_habit();
	OK(ptrace(PTRACE_TRACEME));

	int fd = OK(open("file", O_RDONLY));

	CHECK_EQ(read(fd, buffer, 3), 3);
	OK(kill(getpid(), SIGSTOP));
	OK(sched_yield());
	CHECK_EQ(read(fd, buffer + 3, 7), 7);
	CHECK_STR(buffer, text);
}

TEST(position_outlasts_a_tracer)
{
	for (int i = 0; i < 5; i++) {
		pid_t child = SPAWN(read_on_after_being_traced());

		CHECK_EQ(waitpid(child, NULL, 0), child);
		OK(ptrace(PTRACE_DETACH, child, 0, 0));
		CHECK_EQ(reap(child), 0);
	}
}

static _Noreturn void append_and_count(atomic_long *count)
{
	int fd = OK(open("file", O_WRONLY | O_APPEND));

	for (;; ++*count)
		CHECK_EQ(write(fd, "", 1), 1);
}

/* The reader cannot say where it is, but it can be told of the file's size. */
TEST(fstat_sees_a_write_announced_in_read_only_memory)
{
	int counter = create_file("count", "");

	OK(ftruncate(counter, sizeof(atomic_long)));
	form_habit();

	pid_t child = SPAWN(append_and_count(
		OK(mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, counter, 0))));
	const atomic_long *count =
		OK(mmap(NULL, 4096, PROT_READ, MAP_SHARED, OK(open("count", O_RDONLY)), 0));

	for (int i = 0; i < 10 * ROUNDS; i++) {
		int fd = OK(open("file", O_RDONLY));
		long written = *count;
		struct stat status;

		for (int spins = 0; spins < 500 && *count == written; spins++)
			__builtin_ia32_pause();
		written = *count;
		OK(fstat(fd, &status));
		CHECK(status.st_size >= (long)strlen(text) + written);
		OK(close(fd));
	}
	OK(kill(child, SIGKILL));
}

static void await_turn(const atomic_int *turn, int wanted)
{
	for (long spins = 0; *turn != wanted; spins++)
		if (spins > 100000)
			sched_yield();
}

static void *change_mode_in_turn(void *turn)
{
	for (int i = 0; i < ROUNDS; i++) {
		await_turn(turn, 2 * i + 1);
		OK(chmod("file", 0600 | i % 8));
		++*(atomic_int *)turn;
	}
	return NULL;
}

static void see_mode_in_turn(atomic_int *turn)
{
	for (int i = 0; i < ROUNDS; i++) {
		int fd = OK(open("file", O_RDONLY));
		struct stat status;

		++*turn;
		await_turn(turn, 2 * i + 2);
		OK(fstat(fd, &status));
		CHECK_EQ(status.st_mode & 0777, 0600 | i % 8);
		OK(close(fd));
	}
}

TEST(fstat_sees_a_change_agreed_through_shared_memory)
{
	form_habit();

	atomic_int *turn =
		OK(mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
	pid_t child = SPAWN(change_mode_in_turn(turn));

	see_mode_in_turn(turn);
	CHECK_EQ(reap(child), 0);
}

TEST(fstat_sees_a_change_by_another_thread)
{
	atomic_int turn = 0;
	pthread_t thread;

	form_habit();
	CHECK_EQ(pthread_create(&thread, NULL, change_mode_in_turn, &turn), 0);
	see_mode_in_turn(&turn);
	CHECK_EQ(pthread_join(thread, NULL), 0);
}

/* The child closes the file, perhaps locked, and makes no syscall ever again. */
static pid_t close_and_spin(bool locked)
{
	int ready[2];
	char byte;

	OK(pipe(ready));

	pid_t child = OK(fork());

	if (child == 0) {
		int fd = OK(open("file", O_RDONLY));

		if (locked)
			OK(flock(fd, LOCK_EX));
		OK(write(ready[1], "", 1));
		OK(close(fd));
		for (;;)
			__builtin_ia32_pause();
	}
	CHECK_EQ(read(ready[0], &byte, 1), 1);
	return child;
}

TEST(last_call_being_close_releases_a_lock)
{
	form_habit();

	pid_t child = close_and_spin(true);

	OK(flock(OK(open("file", O_RDONLY)), LOCK_EX));
	OK(kill(child, SIGKILL));
}

TEST(last_call_being_close_is_told_to_watchers)
{
	struct inotify_event event[8];
	int watcher = OK(inotify_init());

	form_habit();
	OK(inotify_add_watch(watcher, ".", IN_CLOSE_NOWRITE));

	pid_t child = close_and_spin(false);

	OK(read(watcher, event, sizeof(event)));
	CHECK_EQ(event->mask, IN_CLOSE_NOWRITE);
	OK(kill(child, SIGKILL));
}
