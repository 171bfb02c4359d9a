/* Making, removing, renaming and listing names. */
#include <dirent.h>
#include <fcntl.h>
#include <sys/sysmacros.h>

#include "tests/guest/files.h"

static int rename_with(const char *from, const char *to, unsigned flags)
{
	return renameat2(AT_FDCWD, from, AT_FDCWD, to, flags);
}

FILE_TEST(existing_name_wins_over_missing_permission)
{
	OK(mkdir("closed", 0755));
	OK(mkdir("closed/old", 0755));
	become_nobody();
	CHECK_ERRNO(mkdir("closed/old", 0755), EEXIST);
	CHECK_ERRNO(mkdir("closed/new", 0755), EACCES);
	CHECK_ERRNO(mkdir("closed/.", 0755), EEXIST);
}

FILE_TEST(link_counts_follow_names)
{
	int fd = create_file("file", "text");

	OK(link("file", "twin"));
	CHECK_EQ(status_of("file").st_nlink, 2);
	OK(unlink("file"));
	CHECK_EQ(status_of("twin").st_nlink, 1);
	OK(unlink("twin"));
	CHECK_EQ(status_of_fd(fd).st_nlink, 0);
	CHECK_STR(read_file(proc_path_of(fd)), "text");
	CHECK_ERRNO(linkat(AT_FDCWD, proc_path_of(fd), AT_FDCWD, "back", AT_SYMLINK_FOLLOW),
		    ENOENT);
}

TEST(tmpfs_directory_counts_its_subdirectories)
{
	enter_tmpfs();
	OK(mkdir("a", 0755));
	OK(mkdir("b", 0755));
	CHECK_EQ(status_of(".").st_nlink, 4);
	OK(rename("b", "a/b"));
	CHECK_EQ(status_of(".").st_nlink, 3);
	CHECK_EQ(status_of("a").st_nlink, 3);
	OK(rmdir("a/b"));
	CHECK_EQ(status_of("a").st_nlink, 2);
}

FILE_TEST(removal_checks_the_type)
{
	create_file("file", "");
	OK(mkdir("full", 0755));
	create_file("full/file", "");
	CHECK_ERRNO(unlink("full"), EISDIR);
	CHECK_ERRNO(rmdir("file"), ENOTDIR);
	CHECK_ERRNO(rmdir("full"), ENOTEMPTY);
	CHECK_ERRNO(rmdir("full/."), EINVAL);
	CHECK_ERRNO(link("full", "twin"), EPERM);
}

FILE_TEST(sticky_directory_protects_others_files)
{
	OK(chmod(".", 01777));
	create_file("theirs", "");
	become_nobody();
	create_file("ours", "");
	CHECK_ERRNO(unlink("theirs"), EPERM);
	CHECK_ERRNO(rename("ours", "theirs"), EPERM);
	OK(unlink("ours"));
}

FILE_TEST(set_gid_directory_hands_down_its_group)
{
	OK(chown(".", 0, 42));
	OK(chmod(".", 02777));
	become_nobody();
	OK(mkdir("directory", 0755));
	OK(open("file", O_WRONLY | O_CREAT, 02755));
	CHECK_EQ(status_of("directory").st_gid, 42);
	CHECK(status_of("directory").st_mode & S_ISGID);
	CHECK_EQ(status_of("file").st_uid, NOBODY);
	CHECK_EQ(status_of("file").st_gid, 42);
}

FILE_TEST(rename_replaces_and_leaves_the_old_file_open)
{
	int old = create_file("target", "old");

	create_file("source", "new");
	OK(rename("source", "target"));
	CHECK_STR(read_file("target"), "new");
	CHECK_ERRNO(access("source", F_OK), ENOENT);
	CHECK_EQ(status_of_fd(old).st_nlink, 0);
	CHECK_STR(read_file(proc_path_of(old)), "old");
}

FILE_TEST(rename_refuses_impossible_shapes)
{
	create_file("file", "");
	OK(mkdir("a", 0755));
	OK(mkdir("a/b", 0755));
	OK(mkdir("empty", 0755));
	CHECK_ERRNO(rename("a", "a/b/c"), EINVAL);
	CHECK_ERRNO(rename("a/b", "a"), ENOTEMPTY);
	CHECK_ERRNO(rename("empty", "a"), ENOTEMPTY);
	CHECK_ERRNO(rename("file", "empty"), EISDIR);
	CHECK_ERRNO(rename("empty", "file"), ENOTDIR);
	CHECK_ERRNO(rename("file", "new/"), ENOTDIR);
	CHECK_ERRNO(rename("file", "/dev/file"), EXDEV);
	CHECK_ERRNO(rename_with("a", "empty", RENAME_NOREPLACE), EEXIST);
	OK(rename("a", "empty"));
	OK(access("empty/b", F_OK));
}

FILE_TEST(rename_into_a_removed_directory_finds_no_place)
{
	OK(mkdir("a", 0755));
	OK(mkdir("a/b", 0755));

	int removed = OK(open("a/b", O_RDONLY));

	OK(rmdir("a/b"));
	CHECK_ERRNO(renameat(AT_FDCWD, "a", removed, "a"), ENOENT);
}

FILE_TEST(rename_between_links_of_one_file_does_nothing)
{
	create_file("a", "");
	OK(link("a", "b"));
	OK(rename("a", "b"));
	CHECK_EQ(status_of("a").st_nlink, 2);
}

FILE_TEST(exchange_swaps_a_file_and_a_directory)
{
	const char *long_name = "a name that is too long to be kept inside its entry";

	create_file("file", "text");
	OK(mkdir(long_name, 0755));
	OK(chdir(long_name));
	create_file("inner", "deep");
	OK(chdir(".."));
	OK(rename_with("file", long_name, RENAME_EXCHANGE));
	CHECK_STR(read_file(long_name), "text");
	CHECK_STR(read_file("file/inner"), "deep");
	CHECK_ERRNO(rename_with("file", "file/inner", RENAME_EXCHANGE), EINVAL);
	CHECK_ERRNO(rename_with("file", "missing", RENAME_EXCHANGE), ENOENT);
}

TEST(whiteout_takes_the_place_of_the_source)
{
	enter_tmpfs();
	create_file("file", "text");
	OK(rename_with("file", "moved", RENAME_WHITEOUT));
	CHECK(S_ISCHR(status_of("file").st_mode));
	CHECK_EQ(status_of("file").st_rdev, 0);
	CHECK_STR(read_file("moved"), "text");
}

FILE_TEST(mknod_checks_type_and_capability)
{
	OK(mknod("plain", 0644, 0));
	OK(mkfifo("fifo", 0644));
	CHECK(S_ISREG(status_of("plain").st_mode));
	CHECK(S_ISFIFO(status_of("fifo").st_mode));
	CHECK_ERRNO(mknod("directory", S_IFDIR | 0755, 0), EPERM);
	CHECK_ERRNO(mknod("link", S_IFLNK | 0755, 0), EINVAL);
	become_nobody();
	CHECK_ERRNO(mknod("null", S_IFCHR | 0666, makedev(1, 3)), EPERM);
}

FILE_TEST(listing_while_removing_sees_each_name_once)
{
	enum {
		COUNT = 300
	};
	int fd = OK(open(".", O_RDONLY)), removed = 0;
	char buffer[512] __attribute__((aligned(8)));
	ssize_t size;

	for (int i = 0; i < COUNT; i++) {
		sprintf(buffer, "file-%d", i);
		close(create_file(buffer, ""));
	}
	while ((size = OK(getdents64(fd, buffer, sizeof(buffer)))) > 0) {
		for (struct dirent64 *entry = (void *)buffer; (char *)entry < buffer + size;
		     entry = (void *)((char *)entry + entry->d_reclen)) {
			if (entry->d_type == DT_REG)
				removed += OK(unlink(entry->d_name)) == 0;
		}
	}
	CHECK_EQ(removed, COUNT);
}

FILE_TEST(listing_resumes_from_a_told_position)
{
	char name[NAME_MAX + 1];

	for (int i = 0; i < 5; i++)
		create_file((char[]){ 'a' + i, 0 }, "");

	DIR *directory = opendir(".");

	for (int i = 0; i < 4; i++)
		CHECK(readdir(directory));

	long position = telldir(directory);

	strcpy(name, readdir(directory)->d_name);
	rewinddir(directory);
	seekdir(directory, position);
	CHECK_STR(readdir(directory)->d_name, name);
}

FILE_TEST(listing_reports_bad_use)
{
	char buffer[256];

	OK(mkdir("gone", 0755));

	int gone = OK(open("gone", O_RDONLY));

	CHECK_ERRNO(getdents64(gone, buffer, 1), EINVAL);
	CHECK_ERRNO(getdents64(create_file("file", ""), buffer, sizeof(buffer)), ENOTDIR);
	CHECK_ERRNO(read(gone, buffer, 1), EISDIR);
	OK(rmdir("gone"));
	CHECK_ERRNO(getdents64(gone, buffer, sizeof(buffer)), ENOENT);
}

FILE_TEST(racing_creators_agree_on_one_winner)
{
	enum {
		RACERS = 4,
		ROUNDS = 50
	};
	pid_t racers[RACERS];
	int wins = 0;

	for (int i = 0; i < RACERS; i++) {
		racers[i] = SPAWN({
			for (int round = 0; round < ROUNDS; round++) {
				char name[16];

				sprintf(name, "%d", round);
				wins += open(name, O_WRONLY | O_CREAT | O_EXCL, 0644) >= 0;
				OK(access(name, F_OK));
			}
			_exit(wins);
		});
	}
	for (int i = 0; i < RACERS; i++)
		wins += reap(racers[i]);
	CHECK_EQ(wins, ROUNDS);
}

FILE_TEST(bad_name_is_reported_when_the_walk_reaches_it)
{
	const char *bad = (const char *)8;

	create_file("file", "");
	CHECK_ERRNO(syscall(SYS_mknod, bad, S_IFDIR, 0), EPERM);
	CHECK_ERRNO(syscall(SYS_mknod, bad, S_IFIFO, 0), EFAULT);
	CHECK_ERRNO(syscall(SYS_symlink, "", bad), ENOENT);
	CHECK_ERRNO(syscall(SYS_rename, "file/old", bad), ENOTDIR);
	CHECK_ERRNO(syscall(SYS_rename, "file", bad), EFAULT);
}

FILE_TEST(trailing_slash_and_other_mount_come_before_rights)
{
	OK(mkdir("closed", 0755));
	become_nobody();
	CHECK_ERRNO(mkfifo("closed/new/", 0644), ENOENT);
	CHECK_ERRNO(link("/dev/null", "closed/new"), EXDEV);
	CHECK_ERRNO(link("/dev/null", "/usr/new"), EROFS);
	CHECK_ERRNO(mkfifo("closed/new", 0644), EACCES);
}
