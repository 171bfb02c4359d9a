/* Path resolution, working directories and roots. */
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <sys/stat.h>

#include "tests/guest/files.h"

static int open_resolving(int dirfd, const char *name, unsigned resolve)
{
	struct open_how how = { .flags = O_RDONLY, .resolve = resolve };

	return syscall(SYS_openat2, dirfd, name, &how, sizeof(how));
}

FILE_TEST(trailing_slash_needs_a_directory)
{
	create_file("file", "");
	OK(mkdir("directory/", 0755));
	OK(symlink("directory", "link"));
	CHECK_ERRNO(open("file/", O_RDONLY), ENOTDIR);
	CHECK_ERRNO(open("file/.", O_RDONLY), ENOTDIR);
	CHECK_ERRNO(open("new/", O_WRONLY | O_CREAT, 0644), EISDIR);
	CHECK_ERRNO(unlink("file/"), ENOTDIR);
	CHECK_ERRNO(rmdir("link/"), ENOTDIR);
	CHECK_ERRNO(symlink("file", "new/"), ENOENT);
	CHECK(S_ISLNK(status_of("link").st_mode));
	CHECK(S_ISDIR(status_of("link/").st_mode));
}

FILE_TEST(forty_links_are_followed_and_no_more)
{
	char name[16], target[16];

	create_file("0", "end");
	for (int i = 1; i <= 41; i++) {
		sprintf(name, "%d", i);
		sprintf(target, "%d", i - 1);
		OK(symlink(target, name));
	}
	CHECK_STR(read_file("40"), "end");
	CHECK_ERRNO(open("41", O_RDONLY), ELOOP);
	CHECK_ERRNO(open("1", O_RDONLY | O_NOFOLLOW), ELOOP);
}

FILE_TEST(dot_dot_after_a_link_is_the_targets_parent)
{
	OK(mkdir("a", 0755));
	OK(mkdir("a/b", 0755));
	create_file("a/file", "inner");
	create_file("file", "outer");
	OK(symlink("a/b", "link"));
	CHECK_STR(read_file("link/../file"), "inner");
	CHECK_STR(read_file("a//b/./../../file"), "outer");
}

FILE_TEST(long_names_are_refused)
{
	char name[PATH_MAX + 1] = { 0 };

	memset(name, 'n', NAME_MAX);
	create_file(name, "");
	name[NAME_MAX] = 'n';
	CHECK_ERRNO(open(name, O_RDONLY), ENAMETOOLONG);
	CHECK_ERRNO(mkdir(name, 0755), ENAMETOOLONG);
	memset(name, '/', PATH_MAX);
	CHECK_ERRNO(open(name, O_RDONLY), ENAMETOOLONG);
	CHECK_ERRNO(open("", O_RDONLY), ENOENT);
}

FILE_TEST(working_directory_follows_a_rename)
{
	OK(mkdir("before", 0755));
	OK(chdir("before"));
	OK(rename("../before", "../after"));
	CHECK_STR(basename(get_current_dir_name()), "after");
	OK(rmdir("../after"));
	CHECK_ERRNO(syscall(SYS_getcwd, (char[PATH_MAX]){ 0 }, PATH_MAX), ENOENT);
	CHECK_ERRNO(open("new", O_WRONLY | O_CREAT, 0644), ENOENT);
	OK(chdir(".."));
}

FILE_TEST(chroot_stops_dot_dot_and_absolute_links)
{
	char name[PATH_MAX];

	OK(mkdir("jail", 0755));
	create_file("jail/file", "inner");
	create_file("file", "outer");
	OK(symlink("/file", "jail/link"));
	OK(chroot("jail"));
	CHECK_STR(read_file("/../file"), "inner");
	CHECK_STR(read_file("/link"), "inner");
	OK(syscall(SYS_getcwd, name, sizeof(name)));
	CHECK(strncmp(name, "(unreachable)/", 14) == 0);
}

FILE_TEST(openat2_keeps_to_its_directory)
{
	OK(mkdir("top", 0755));
	create_file("top/file", "");
	OK(symlink("/file", "top/link"));

	int top = OK(open("top", O_PATH));

	OK(open_resolving(top, "link", RESOLVE_IN_ROOT));
	OK(open_resolving(top, "../../file", RESOLVE_IN_ROOT));
	CHECK_ERRNO(open_resolving(top, "link", RESOLVE_BENEATH), EXDEV);
	CHECK_ERRNO(open_resolving(top, "../top/file", RESOLVE_BENEATH), EXDEV);
	CHECK_ERRNO(open_resolving(top, "link", RESOLVE_NO_SYMLINKS), ELOOP);
	CHECK_ERRNO(open_resolving(top, "file", RESOLVE_BENEATH | RESOLVE_IN_ROOT), EINVAL);
}

TEST(openat2_refuses_mounts_and_magic_links)
{
	CHECK_ERRNO(open_resolving(AT_FDCWD, "/proc/version", RESOLVE_NO_XDEV), EXDEV);
	CHECK_ERRNO(open_resolving(AT_FDCWD, "/proc/self/exe", RESOLVE_NO_MAGICLINKS), ELOOP);
	OK(open_resolving(AT_FDCWD, "/proc/self/status", RESOLVE_NO_MAGICLINKS));
}

TEST(dot_dot_leaves_a_mount)
{
	CHECK_EQ(status_of("/proc/..").st_ino, status_of("/").st_ino);
	CHECK_EQ(status_of("/dev/pts/..").st_dev, status_of("/dev").st_dev);
	CHECK_ERRNO(rmdir("/dev/pts"), EBUSY);
}

FILE_TEST(search_permission_is_needed_on_the_way)
{
	OK(mkdir("private", 0700));
	create_file("private/file", "");
	become_nobody();
	CHECK_ERRNO(open("private/file", O_RDONLY), EACCES);
	CHECK_ERRNO(open("private/missing", O_RDONLY), EACCES);
	CHECK_ERRNO(chdir("private"), EACCES);
}

FILE_TEST(open_file_shows_its_present_name)
{
	int fd = create_file("old", "");

	OK(rename("old", "new"));
	CHECK_STR(basename(name_of(fd)), "new");
	OK(unlink("new"));
	CHECK_STR(basename(name_of(fd)), "new (deleted)");
}

FILE_TEST(handle_identifies_a_file_under_any_name)
{
	struct file_handle *first = calloc(1, sizeof(*first) + MAX_HANDLE_SZ);
	struct file_handle *second = calloc(1, sizeof(*second) + MAX_HANDLE_SZ);
	int mount_id;

	create_file("file", "");
	OK(link("file", "twin"));
	if (name_to_handle_at(AT_FDCWD, "file", first, &mount_id, 0) < 0 && errno != EOVERFLOW)
		test_skip("the file system has no handles");
	second->handle_bytes = first->handle_bytes;
	OK(name_to_handle_at(AT_FDCWD, "file", first, &mount_id, 0));
	OK(name_to_handle_at(AT_FDCWD, "twin", second, &mount_id, 0));
	CHECK(memcmp(first, second, sizeof(*first) + first->handle_bytes) == 0);
}
