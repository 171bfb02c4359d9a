/* However often a lookup has been repeated, the very next one sees a change. */
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stddef.h>
#include <sys/fsuid.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "tests/guest/files.h"

#define REPEATS 300
#define PAGE 4096

/* An absolute path. The fourth call after reuses the buffer. */
static const char *here(const char *name)
{
	static __thread char paths[4][PATH_MAX];
	static __thread unsigned next;
	char *path = paths[next++ % 4];

	CHECK(getcwd(path, PATH_MAX));
	snprintf(path + strlen(path), PATH_MAX - strlen(path), "/%s", name);
	return path;
}

static int readlink_error(const char *path)
{
	char text[PATH_MAX];

	return readlink(path, text, sizeof(text)) < 0 ? errno : 0;
}

static void repeat(const char *path, int error)
{
	for (int i = 0; i < REPEATS; i++)
		CHECK_EQ(readlink_error(path), error);
}

/* Makes the change once here, and after `undo` once in another process. */
#define CHECK_CHANGE(name, before, change, after, undo)                  \
	for (int elsewhere = 0; elsewhere < 2; elsewhere++) {            \
		repeat(here(name), before);                              \
		if (elsewhere)                                           \
			CHECK_EQ(reap(SPAWN(OK(change))), 0);            \
		else                                                     \
			OK(change);                                      \
		/* Other lookups may bring old answers back into use. */ \
		if (elsewhere)                                           \
			repeat("/no/such/file", ENOENT);                 \
		CHECK_EQ(readlink_error(here(name)), after);             \
		repeat(here(name), after);                               \
		OK(undo);                                                \
		CHECK_EQ(readlink_error(here(name)), before);            \
	}

static int exchange(const char *first, const char *second)
{
	return renameat2(AT_FDCWD, first, AT_FDCWD, second, RENAME_EXCHANGE);
}

FILE_TEST(repeated_lookup_sees_a_name_come_and_go)
{
	create_file("file", "");
	CHECK_CHANGE("name", ENOENT, creat("name", 0600), EINVAL, unlink("name"));
	CHECK_CHANGE("name", ENOENT, mkdir("name", 0700), EINVAL, rmdir("name"));
	CHECK_CHANGE("name", ENOENT, symlink("nowhere", "name"), 0, unlink("name"));
	CHECK_CHANGE("name", ENOENT, link("file", "name"), EINVAL, unlink("name"));
	CHECK_CHANGE("name", ENOENT, rename("file", "name"), EINVAL, rename("name", "file"));
	CHECK_CHANGE("file", EINVAL, unlink("file"), ENOENT, mkfifo("file", 0600));
	OK(symlink("nowhere", "link"));
	CHECK_CHANGE("file", EINVAL, exchange("file", "link"), 0, exchange("link", "file"));
}

FILE_TEST(repeated_lookup_sees_a_change_on_the_way)
{
	OK(mkdir("full", 0755));
	OK(mkdir("empty", 0755));
	create_file("full/file", "");
	CHECK_CHANGE("a/file", ENOENT, rename("full", "a"), EINVAL, rename("a", "full"));
	CHECK_CHANGE("a/file", ENOENT, creat("a", 0600), ENOTDIR, unlink("a"));
	CHECK_CHANGE("a/file", ENOENT, symlink("a", "a"), ELOOP, unlink("a"));
	CHECK_CHANGE("empty/file", ENOENT, exchange("empty", "full"), EINVAL,
		     exchange("empty", "full"));
	CHECK_CHANGE("empty/../full/./file", EINVAL, rmdir("empty"), ENOENT, mkdir("empty", 0755));

	OK(symlink("full", "link"));
	OK(symlink("empty", "other"));
	CHECK_CHANGE("link/file", EINVAL, exchange("link", "other"), ENOENT,
		     exchange("link", "other"));
	CHECK_CHANGE("link/file", EINVAL, rename("full", "a"), ENOENT, rename("a", "full"));
}

FILE_TEST(repeated_lookup_of_a_dangling_link_depends_on_following)
{
	struct stat status;

	OK(symlink("nowhere", "link"));
	for (int i = 0; i < REPEATS; i++)
		CHECK_ERRNO(stat(here("link"), &status), ENOENT);
	OK(lstat(here("link"), &status));
	CHECK_EQ(readlink_error(here("link")), 0);
	CHECK_ERRNO(open(here("link"), O_RDONLY | O_NOFOLLOW), ELOOP);
	CHECK_CHANGE("link/", ENOENT, mkdir("nowhere", 0700), EINVAL, rmdir("nowhere"));
}

/* What the first of many calls gave. */
static struct stat repeated_status(const char *name)
{
	const char *path = here(name);
	struct stat first = status_of(path);

	for (int i = 0; i < REPEATS; i++) {
		struct stat again;

		OK(stat(path, &again));
		CHECK_EQ(again.st_ino, first.st_ino);
		CHECK_EQ(again.st_size, first.st_size);
		CHECK_EQ(again.st_ctim.tv_nsec, first.st_ctim.tv_nsec);
	}
	return first;
}

#define CHECK_STATUS(name, change, field, value)              \
	do {                                                  \
		repeated_status(name);                        \
		CHECK_EQ(reap(SPAWN(OK(change))), 0);         \
		repeat("/no/such/file", ENOENT);              \
		CHECK_EQ(repeated_status(name).field, value); \
	} while (0)

FILE_TEST(repeated_stat_sees_each_change)
{
	const struct timespec times[] = { { 5 }, { 7 } };

	OK(mkdir("a", 0755));
	OK(close(create_file("a/file", "")));
	OK(close(create_file("other", "12345")));
	CHECK_STATUS("a/file", chmod("a/file", 0604), st_mode, S_IFREG | 0604);
	CHECK_STATUS("a/file", chown("a/file", NOBODY, 0), st_uid, NOBODY);
	CHECK_STATUS("a/file", truncate("a/file", 1), st_size, 1);
	CHECK_STATUS("a/file", write(open("a/file", O_WRONLY), "abc", 3), st_size, 3);
	CHECK_STATUS("a/file", open("a/file", O_WRONLY | O_TRUNC), st_size, 0);
	CHECK_STATUS("a/file", utimensat(AT_FDCWD, "a/file", times, 0), st_mtime, 7);
	CHECK_STATUS("a/file", link("a/file", "alias"), st_nlink, 2);
	CHECK_STATUS("a/file", truncate("alias", 9), st_size, 9);
	CHECK_STATUS("a/file", unlink("alias"), st_nlink, 1);
	CHECK_STATUS("a/file", rename("other", "a/file"), st_size, 5);
	CHECK_STATUS("a", utimensat(AT_FDCWD, "a", times, 0), st_mtime, 7);
	CHECK_STATUS("a", unlink("a/file"), st_mtime > 7, true);
	CHECK_STATUS("a", chmod("a", 0711), st_mode, S_IFDIR | 0711);
	CHECK_ERRNO(syscall(SYS_stat, here("a"), 8), EFAULT);
	CHECK_ERRNO(syscall(SYS_stat, here("a"), -8L), EFAULT);
	repeat(here("a"), EINVAL);
}

TEST(repeated_stat_sees_a_store_through_a_mapping)
{
	const struct timespec times[] = { { 5 }, { 7 } };

	OK(close(create_file("file", "text")));
	OK(utimensat(AT_FDCWD, "file", times, 0));
	repeated_status("file");

	int fd = OK(open("file", O_RDWR));
	char *bytes = OK(mmap(NULL, PAGE, PROT_WRITE, MAP_SHARED, fd, 0));

	OK(close(fd));
	CHECK_EQ(repeated_status("file").st_mtime, 7);
	*bytes = 'n';
	CHECK(repeated_status("file").st_mtime > 7);
}

TEST(repeated_lookup_leaves_other_errors_their_precedence)
{
	const char *path = here("missing");
	struct statx extended;
	struct stat status;

	repeat(path, ENOENT);
	CHECK_ERRNO(syscall(SYS_readlink, path, &status, 0), EINVAL);
	CHECK_ERRNO(syscall(SYS_readlinkat, -1, path, &status, -1), EINVAL);
	CHECK_ERRNO(syscall(SYS_access, path, 8), EINVAL);
	CHECK_ERRNO(syscall(SYS_faccessat, -1, path, 8), EINVAL);
	CHECK_ERRNO(syscall(SYS_faccessat2, -1, path, F_OK, 1), EINVAL);
	CHECK_ERRNO(fstatat(-1, path, &status, 1), EINVAL);
	CHECK_ERRNO(statx(-1, path, AT_STATX_SYNC_TYPE, 0, &extended), EINVAL);
	CHECK_ERRNO(statx(-1, path, 0, STATX__RESERVED, &extended), EINVAL);
	CHECK_ERRNO(open(path, O_TMPFILE | O_RDONLY, 0), EINVAL);
	CHECK_ERRNO(statx(-1, path, 0, 0, &extended), ENOENT);
	CHECK_ERRNO(openat(-1, path, O_RDONLY), ENOENT);
	OK(open(path, O_CREAT | O_RDONLY, 0600));
	repeat(path, EINVAL);
	OK(stat(path, &status));
	OK(open(path, O_RDONLY));
}

static void repeat_open(const char *path)
{
	for (int i = 0; i < REPEATS; i++)
		CHECK_ERRNO(open(path, O_RDONLY), ENOENT);
}

TEST(repeated_open_gives_emfile_once_descriptors_run_out)
{
	const char *path = here("missing");
	pid_t parent = getpid();

	OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 100, 200 }));
	repeat_open(path);
	while (dup(STDERR_FILENO) >= 0)
		continue;
	CHECK_ERRNO(open(path, O_RDONLY), EMFILE);
	OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 200, 200 }));
	repeat_open(path);
	CHECK_EQ(reap(SPAWN(OK(prlimit(parent, RLIMIT_NOFILE, &(struct rlimit){ 9, 9 }, NULL)))),
		 0);
	CHECK_ERRNO(open(path, O_RDONLY), EMFILE);
}

TEST(repeated_lookup_reads_exactly_its_own_path)
{
	char *pages = OK(
		mmap(NULL, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	const char *path = here("name");
	size_t length = strlen(path);

	create_file("names", "");
	repeat(path, ENOENT);
	for (size_t before = 1; before <= length + 1; before++) {
		char *copy = memcpy(pages + PAGE - before, path, length + 1);

		CHECK_EQ(readlink_error(copy), ENOENT);
		memcpy(copy + length, "s", 2);
		CHECK_EQ(readlink_error(copy), EINVAL);
	}
	OK(munmap(pages + PAGE, PAGE));
	CHECK_EQ(readlink_error(memcpy(pages + PAGE - length - 1, path, length + 1)), ENOENT);
	CHECK_EQ(readlink_error(memcpy(pages + PAGE - length, path, length)), EFAULT);
}

FILE_TEST(repeated_lookups_of_many_paths_stay_true)
{
	char name[64];

	for (int i = 0; i < 5000; i++) {
		sprintf(name, "%0*d", i % 60, i);
		if (i % 50 == 0)
			OK(mkdir(name, 0700));

		const char *path = here(name);

		for (int j = 0; j < 4; j++)
			CHECK_EQ(readlink_error(path), i % 50 ? ENOENT : EINVAL);
	}
}

FILE_TEST(repeated_lookup_follows_the_credentials)
{
	OK(mkdir("private", 0700));

	const char *path = here("private/missing");

	repeat(path, ENOENT);
	CHECK_EQ(reap(SPAWN(repeat(path, ENOENT); become_nobody(); repeat(path, EACCES))), 0);
	repeat(path, ENOENT);
	setfsuid(NOBODY);
	for (int i = 0; i < REPEATS; i++)
		CHECK_ERRNO(access(path, F_OK), ENOENT);
	repeat(path, EACCES);
}

TEST(repeated_lookup_follows_the_root)
{
	create_file("only-here", "");
	repeat("/only-here", ENOENT);
	CHECK_EQ(reap(SPAWN(repeat("/only-here", ENOENT); OK(chroot("."));
			    repeat("/only-here", EINVAL))),
		 0);
	repeat("/only-here", ENOENT);
}

TEST(repeated_lookup_in_proc_follows_the_process)
{
	repeat("/proc/self/fd/77", ENOENT);
	repeat("/dev/fd/77", ENOENT);
	OK(dup2(STDERR_FILENO, 77));
	CHECK_EQ(readlink_error("/proc/self/fd/77"), 0);
	CHECK_EQ(readlink_error("/dev/fd/77"), 0);
}

TEST(repeated_lookup_meets_a_new_filter)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_readlink, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EXDEV),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	repeat("/no/such/file", ENOENT);
	OK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	OK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, code }));
	repeat("/no/such/file", EXDEV);
}

/* Odd while the name is changing. It exists in phases 2, 6, 10 and so on. */
static unsigned phase;
#define LAST_PHASE 400

static void *watch_phases(void *lookups)
{
	const char *path = here("name");

	for (unsigned before; (before = __atomic_load_n(&phase, __ATOMIC_SEQ_CST)) < LAST_PHASE;) {
		int error = readlink_error(path);

		if (before % 2 == 0 && before == __atomic_load_n(&phase, __ATOMIC_SEQ_CST))
			CHECK_EQ(error, before % 4 ? EINVAL : ENOENT);
		++*(unsigned long *)lookups;
	}
	return NULL;
}

FILE_TEST(repeated_lookup_in_another_thread_is_never_late)
{
	unsigned long lookups = 0;
	pthread_t thread;

	CHECK_EQ(pthread_create(&thread, NULL, watch_phases, &lookups), 0);
	while (phase < LAST_PHASE) {
		usleep(300);
		if (__atomic_add_fetch(&phase, 1, __ATOMIC_SEQ_CST) % 4 == 1)
			OK(mkfifo("name", 0600));
		else
			OK(unlink("name"));
		__atomic_add_fetch(&phase, 1, __ATOMIC_SEQ_CST);
	}
	CHECK_EQ(pthread_join(thread, NULL), 0);
	CHECK(lookups > 0);
}
