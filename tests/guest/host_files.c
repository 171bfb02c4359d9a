/* Files on a bind mount: what is cached of them has to follow the guest's own changes. */
#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <time.h>

#include "tests/guest/harness.h"

static struct stat status_of(const char *path)
{
	struct stat status;

	OK(lstat(path, &status));
	return status;
}

static bool is_later(struct timespec a, struct timespec b)
{
	return a.tv_sec != b.tv_sec ? a.tv_sec > b.tv_sec : a.tv_nsec > b.tv_nsec;
}

static int count_names(const char *path)
{
	DIR *directory = opendir(path);
	int count = -2;

	CHECK(directory);
	while (readdir(directory))
		count++;
	closedir(directory);
	return count;
}

static const char *numbered(const char *prefix, int number)
{
	static char name[64];

	snprintf(name, sizeof(name), "%s%d", prefix, number);
	return name;
}

TEST(a_listed_size_follows_later_writes)
{
	int fd = create_file("file", "ab");

	for (int i = 0; i < 8; i++)
		close(create_file(numbered("other", i), ""));
	CHECK_EQ(count_names("."), 9);
	CHECK_EQ(pwrite(fd, "cd", 2, 2), 2);
	close(fd);
	CHECK_EQ(status_of("file").st_size, 4);
	OK(truncate("file", 1));
	CHECK_EQ(status_of("file").st_size, 1);
}

TEST(a_listing_follows_creation_renaming_and_removal)
{
	OK(mkdir("d", 0755));
	CHECK_ERRNO(access("d/a", F_OK), ENOENT);
	close(create_file("d/a", "1"));
	OK(link("d/a", "d/b"));
	OK(symlink("a", "d/c"));
	CHECK_EQ(count_names("d"), 3);
	OK(rename("d/b", "b"));
	OK(unlink("d/a"));
	CHECK_EQ(count_names("d"), 1);
	OK(renameat2(AT_FDCWD, "b", AT_FDCWD, "d/c", RENAME_EXCHANGE));
	CHECK_STR(read_file("d/c"), "1");
	CHECK(S_ISLNK(status_of("b").st_mode));
}

TEST(removing_while_listing_skips_nothing)
{
	enum {
		FILES = 1500
	};
	int removed = 0;

	for (int i = 0; i < FILES; i++)
		close(create_file(numbered("a-name-that-is-quite-long-", i), ""));

	DIR *directory = opendir(".");

	for (struct dirent *entry; (entry = readdir(directory));)
		removed += unlink(entry->d_name) == 0;
	CHECK_EQ(removed, FILES);
	rewinddir(directory);
	CHECK_EQ(count_names("."), 0);
	closedir(directory);
}

TEST(renaming_while_listing_comes_to_an_end)
{
	int renamed = 0;

	for (int i = 0; i < 5; i++)
		close(create_file(numbered("old", i), ""));

	DIR *directory = opendir(".");

	for (struct dirent *entry; renamed < 50 && (entry = readdir(directory));)
		renamed += rename(entry->d_name, numbered("new", renamed)) == 0;
	CHECK_EQ(renamed, 5);
	rewinddir(directory);
	for (struct dirent *entry; (entry = readdir(directory));)
		renamed -= entry->d_name[0] == 'n';
	CHECK_EQ(renamed, 0);
	closedir(directory);
}

TEST(a_directory_shows_its_new_children_in_its_times)
{
	OK(mkdir("d", 0755));
	OK(utimensat(AT_FDCWD, "d", (struct timespec[]){ { 1 }, { 1 } }, 0));
	CHECK_EQ(status_of("d").st_mtime, 1);
	OK(mkdir("d/child", 0755));
	CHECK(status_of("d").st_mtime > 1);
}

TEST(every_link_shows_a_change_made_through_another)
{
	OK(mkdir("d", 0755));
	close(create_file("first", "ab"));
	CHECK_EQ(status_of("first").st_nlink, 1);
	OK(link("first", "d/second"));
	CHECK_EQ(status_of("first").st_nlink, 2);
	OK(truncate("d/second", 7));
	OK(unlink("d/second"));
	CHECK_EQ(status_of("first").st_nlink, 1);
	CHECK_EQ(status_of("first").st_size, 7);
}

TEST(an_open_file_can_be_changed_after_losing_its_name)
{
	int unlinked = create_file("unlinked", "text"), replaced = create_file("replaced", "old");
	struct stat status;

	close(create_file("new", "new"));
	OK(unlink("unlinked"));
	OK(rename("new", "replaced"));
	OK(fchmod(unlinked, 0421));
	OK(fchown(replaced, 12, 34));
	OK(fstat(unlinked, &status));
	CHECK_EQ(status.st_mode, S_IFREG | 0421);
	CHECK_EQ(status.st_nlink, 0);
	CHECK_EQ(status_of("replaced").st_uid, 0);
	CHECK_STR(read_file(numbered("/proc/self/fd/", replaced)), "old");
}

TEST(a_name_that_is_being_replaced_always_opens)
{
	close(create_file("name", "text"));

	pid_t replacer = SPAWN(for (int i = 0; i < 500; i++) {
		close(create_file("next", "text"));
		OK(rename("next", "name"));
	});

	for (int i = 0; i < 1000; i++)
		CHECK_STR(read_file("name"), "text");
	CHECK_EQ(reap(replacer), 0);
}

TEST(an_open_file_can_be_changed_while_it_is_being_renamed)
{
	int fd = create_file("a", "");
	pid_t mover = SPAWN(for (int i = 0; i < 300; i++) {
		OK(rename("a", "b"));
		OK(rename("b", "a"));
	});

	for (int i = 0; i < 600; i++)
		OK(fchmod(fd, 0600 | i % 8));
	CHECK_EQ(reap(mover), 0);
}

TEST(a_directory_stays_usable_among_a_thousand_after_a_rename)
{
	OK(mkdir("outer", 0755));
	OK(mkdir("outer/inner", 0755));

	int inner = OK(open("outer/inner", O_RDONLY));

	for (int i = 0; i < 1000; i++)
		OK(mkdir(numbered("d", i), 0755));
	OK(rename("outer", "d0/moved"));
	OK(mkdirat(inner, "new", 0755));
	OK(access("d0/moved/inner/new", F_OK));
}

TEST(appenders_do_not_overwrite_each_other)
{
	int first = OK(open("log", O_WRONLY | O_CREAT | O_APPEND, 0644));
	int second = OK(open("log", O_WRONLY | O_APPEND));

	CHECK_EQ(write(first, "a", 1) + write(second, "bb", 2) + write(first, "c", 1), 4);
	CHECK_EQ(lseek(second, 0, SEEK_CUR), 3);
	CHECK_STR(read_file("log"), "abbc");
}

TEST(a_write_through_a_mapping_moves_the_time)
{
	int fd = create_file("file", "text");
	char *bytes = OK(mmap(NULL, 4, PROT_WRITE, MAP_SHARED, fd, 0));

	close(fd);
	OK(utimensat(AT_FDCWD, "file", (struct timespec[]){ { 1 }, { 1 } }, 0));
	CHECK_EQ(status_of("file").st_mtime, 1);
	bytes[0] = 'n';
	OK(munmap(bytes, 4));
	CHECK(status_of("file").st_mtime > 1);
	CHECK_STR(read_file("file"), "next");
}

TEST(keeping_the_owner_still_moves_the_change_time)
{
	int fd = create_file("file", "");
	struct timespec made = status_of("file").st_ctim, now;

	do
		OK(clock_gettime(CLOCK_REALTIME_COARSE, &now));
	while (!is_later(now, made));
	OK(fchown(fd, 0, 0));
	CHECK(is_later(status_of("file").st_ctim, made));
}

TEST(new_files_belong_to_their_maker)
{
	OK(chmod(".", 0777));
	umask(0);
	OK(setegid(34));
	OK(seteuid(12));
	close(OK(open("file", O_WRONLY | O_CREAT, 04755)));
	OK(mkdir("directory", 0755));
	OK(symlink("file", "link"));
	CHECK_EQ(status_of("file").st_mode, S_IFREG | 04755);
	CHECK_EQ(status_of("file").st_uid, 12);
	CHECK_EQ(status_of("directory").st_gid, 34);
	CHECK_EQ(status_of("link").st_uid, 12);
}

TEST(only_a_privileged_writer_keeps_the_set_id_bits)
{
	int fd = create_file("file", "");

	OK(fchmod(fd, 06777));
	CHECK_EQ(write(fd, "a", 1), 1);
	OK(ftruncate(fd, 0));
	CHECK_EQ(status_of("file").st_mode, S_IFREG | 06777);
	OK(seteuid(12));
	CHECK_EQ(write(fd, "a", 1), 1);
	CHECK_EQ(status_of("file").st_mode, S_IFREG | 0777);
}

TEST(a_writer_in_the_group_keeps_set_gid_on_a_file_that_the_group_cannot_run)
{
	int fd = create_file("file", "");

	OK(fchown(fd, 11, 34));
	OK(fchmod(fd, 06660));
	OK(setegid(34));
	OK(seteuid(12));
	CHECK_EQ(write(fd, "a", 1), 1);
	OK(ftruncate(fd, 0));
	CHECK_EQ(status_of("file").st_mode, S_IFREG | 02660);
}

TEST(a_write_does_not_undo_a_chown_or_a_chmod_that_takes_set_uid)
{
	static char block[256 << 10];
	int fd = create_file("file", "");

	for (int round = 0; round < 40; round++) {
		int begun[2];

		OK(fchown(fd, 11, 11));
		OK(fchmod(fd, 04755));
		OK(pipe(begun));

		pid_t writer = OK(fork());

		if (!writer) {
			close(begun[1]);
			for (int i = 0; i < 10; i++)
				CHECK_EQ(pwrite(fd, block, sizeof(block), 0), sizeof(block));
			_exit(0);
		}
		close(begun[1]);
		CHECK_EQ(read(begun[0], block, 1), 0);
		close(begun[0]);
		OK(round % 2 ? fchown(fd, 12, 12) : fchmod(fd, 0755));
		CHECK_EQ(reap(writer), 0);
		CHECK_EQ(status_of("file").st_mode, S_IFREG | 0755);
	}
}

TEST(a_fifo_that_is_open_to_append_takes_a_sendfile)
{
	int source = create_file("file", "abc");

	OK(mkfifo("fifo", 0600));

	int fifo = OK(open("fifo", O_RDWR | O_APPEND));

	CHECK_EQ(sendfile(fifo, source, &(off_t){ 0 }, 3), 3);
}

TEST(a_missing_attribute_is_found_once_it_is_set)
{
	char value[8] = "";

	close(create_file("file", ""));
	CHECK_ERRNO(getxattr("file", "user.key", value, sizeof(value)), ENODATA);
	OK(setxattr("file", "user.key", "value", 5, 0));
	CHECK_ERRNO(getxattr("file", "user.key", value, 4), ERANGE);
	CHECK_EQ(getxattr("file", "user.key", value, sizeof(value)), 5);
	CHECK_STR(value, "value");
	OK(removexattr("file", "user.key"));
	CHECK_ERRNO(getxattr("file", "user.key", NULL, 0), ENODATA);
}

TEST(each_end_of_a_volumes_fifo_waits_for_the_other)
{
	char text[8] = "";

	OK(mkfifo("fifo", 0600));
	CHECK_ERRNO(open("fifo", O_WRONLY | O_NONBLOCK), ENXIO);

	pid_t writer = SPAWN(CHECK_EQ(write(OK(open("fifo", O_WRONLY)), "one", 3), 3));
	int fd = OK(open("fifo", O_RDONLY));

	CHECK_EQ(read(fd, text, sizeof(text)), 3);
	CHECK_EQ(read(fd, text, sizeof(text)), 0);
	CHECK_EQ(reap(writer), 0);
	close(fd);

	pid_t reader = SPAWN(CHECK_EQ(read(OK(open("fifo", O_RDONLY)), text, sizeof(text)), 3));

	fd = OK(open("fifo", O_WRONLY));
	CHECK_EQ(write(fd, "two", 3), 3);
	CHECK_EQ(reap(reader), 0);
	signal(SIGPIPE, SIG_IGN);
	CHECK_ERRNO(write(fd, "x", 1), EPIPE);
}

TEST(a_volumes_fifo_carries_more_than_it_holds)
{
	static char bytes[1 << 20];
	size_t total = 0;

	OK(mkfifo("fifo", 0600));

	pid_t writer = SPAWN(
		CHECK_EQ(write(OK(open("fifo", O_WRONLY)), bytes, sizeof(bytes)), sizeof(bytes)));
	int fd = OK(open("fifo", O_RDONLY));

	for (ssize_t size; (size = OK(read(fd, bytes, sizeof(bytes))));)
		total += size;
	CHECK_EQ(total, sizeof(bytes));
	CHECK_EQ(reap(writer), 0);
}
