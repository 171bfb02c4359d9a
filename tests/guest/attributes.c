/* Modes, owners, times and extended attributes. */
#include <fcntl.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>

#include "tests/guest/files.h"

FILE_TEST(only_the_owner_changes_a_mode)
{
	create_file("theirs", "");
	create_file("ours", "");
	OK(chown("ours", NOBODY, 42));
	become_nobody();
	CHECK_ERRNO(chmod("theirs", 0777), EPERM);
	OK(chmod("ours", 02755));
	CHECK_EQ(status_of("ours").st_mode, S_IFREG | 0755);
}

FILE_TEST(owner_may_give_a_file_only_to_its_own_groups)
{
	create_file("file", "");
	OK(chown("file", NOBODY, 42));
	become_nobody();
	CHECK_ERRNO(chown("file", 0, -1), EPERM);
	CHECK_ERRNO(chown("file", -1, 43), EPERM);
	OK(chown("file", NOBODY, NOBODY));
	CHECK_EQ(status_of("file").st_gid, NOBODY);
}

FILE_TEST(chown_and_writes_take_set_id_bits_away)
{
	int fd = create_file("file", "");

	OK(fchmod(fd, 06777));
	OK(fchown(fd, 0, 0));
	CHECK_EQ(status_of("file").st_mode, S_IFREG | 0777);
	OK(fchmod(fd, 06777));
	become_nobody();
	CHECK_EQ(write(fd, "x", 1), 1);
	CHECK_EQ(status_of("file").st_mode, S_IFREG | 0777);
}

FILE_TEST(times_are_set_one_by_one)
{
	int fd = create_file("file", "");

	OK(futimens(fd, (struct timespec[]){ { 1000, 1 }, { 2000, 2 } }));
	OK(utimensat(AT_FDCWD, "file", (struct timespec[]){ { 0, UTIME_OMIT }, { 3000, 3 } }, 0));
	CHECK_EQ(status_of("file").st_atim.tv_sec, 1000);
	CHECK_EQ(status_of("file").st_mtim.tv_nsec, 3);
	CHECK_ERRNO(futimens(fd, (struct timespec[]){ { 0, -1 }, { 0, 0 } }), EINVAL);
	CHECK_EQ(write(fd, "x", 1), 1);
	CHECK(status_of("file").st_mtime > 3000);
}

FILE_TEST(writer_may_touch_but_not_backdate)
{
	OK(fchmod(create_file("shared", ""), 0666));
	create_file("private", "");
	become_nobody();
	OK(utimensat(AT_FDCWD, "shared", NULL, 0));
	CHECK_ERRNO(utimensat(AT_FDCWD, "shared", (struct timespec[2]){ 0 }, 0), EPERM);
	CHECK_ERRNO(utimensat(AT_FDCWD, "private", NULL, 0), EACCES);
}

FILE_TEST(new_name_moves_the_directorys_time)
{
	OK(utimensat(AT_FDCWD, ".", (struct timespec[2]){ 0 }, 0));
	CHECK_EQ(status_of(".").st_mtime, 0);
	create_file("file", "");
	CHECK(status_of(".").st_mtime > 0);
}

FILE_TEST(access_uses_the_real_user)
{
	OK(fchmod(create_file("file", ""), 0600));
	CHECK_ERRNO(access("file", X_OK), EACCES);
	OK(setresuid(NOBODY, 0, 0));
	CHECK_ERRNO(access("file", R_OK), EACCES);
	OK(syscall(SYS_faccessat2, AT_FDCWD, "file", R_OK | W_OK, AT_EACCESS));
}

FILE_TEST(truncate_needs_a_writable_regular_file)
{
	create_file("file", "text");
	CHECK_ERRNO(ftruncate(OK(open("file", O_RDONLY)), 0), EINVAL);
	CHECK_ERRNO(truncate(".", 0), EISDIR);
	CHECK_ERRNO(truncate("file", -1), EINVAL);
	OK(truncate("file", 2));
	CHECK_STR(read_file("file"), "te");
	OK(open("file", O_RDONLY | O_TRUNC));
	CHECK_EQ(status_of("file").st_size, 0);
}

FILE_TEST(statx_agrees_with_stat)
{
	struct statx extended;
	int fd = create_file("file", "text");

	OK(statx(fd, "", AT_EMPTY_PATH, STATX_BASIC_STATS, &extended));
	CHECK_EQ(extended.stx_mask & STATX_BASIC_STATS, STATX_BASIC_STATS);
	CHECK_EQ(extended.stx_ino, status_of("file").st_ino);
	CHECK_EQ(extended.stx_size, 4);
	CHECK_ERRNO(statx(fd, "", 0, STATX_BASIC_STATS, &extended), ENOENT);
}

TEST(read_only_mount_refuses_changes)
{
	struct statvfs mount;

	OK(statvfs("/sys", &mount));
	CHECK(mount.f_flag & ST_RDONLY);
	CHECK_ERRNO(mkdir("/sys/new", 0755), EROFS);
	CHECK_ERRNO(mkdir("/sys/devices", 0755), EEXIST);
	CHECK_ERRNO(chmod("/sys/devices", 0700), EROFS);
	CHECK_ERRNO(unlink("/sys/missing"), EROFS);
}

FILE_TEST(user_attributes_are_stored_and_listed)
{
	int fd = create_file("file", "");
	char buffer[256] = { 0 };

	if (fsetxattr(fd, "user.color", "red", 3, XATTR_CREATE) < 0 && errno == EOPNOTSUPP)
		test_skip("the file system has no user attributes");
	CHECK_ERRNO(setxattr("file", "user.color", "", 0, XATTR_CREATE), EEXIST);
	CHECK_ERRNO(setxattr("file", "user.size", "", 0, XATTR_REPLACE), ENODATA);
	CHECK_EQ(getxattr("file", "user.color", NULL, 0), 3);
	CHECK_ERRNO(getxattr("file", "user.color", buffer, 2), ERANGE);
	CHECK_EQ(lgetxattr("file", "user.color", buffer, sizeof(buffer)), 3);
	CHECK_STR(buffer, "red");
	CHECK(memmem(buffer, OK(flistxattr(fd, buffer, sizeof(buffer))), "user.color", 11));
	OK(removexattr("file", "user.color"));
	CHECK_ERRNO(fremovexattr(fd, "user.color"), ENODATA);
}

FILE_TEST(attribute_namespaces_have_their_own_rules)
{
	create_file("file", "");
	OK(symlink("file", "link"));
	CHECK_ERRNO(lsetxattr("link", "user.a", "", 0, 0), EPERM);
	CHECK_ERRNO(lgetxattr("link", "user.a", NULL, 0), ENODATA);
	CHECK_ERRNO(setxattr("file", "trusted.a", "", 0, 0), EPERM);
	CHECK_ERRNO(setxattr("file", "unknown.a", "", 0, 0), EOPNOTSUPP);
	CHECK_ERRNO(setxattr("file", "", "", 0, 0), ERANGE);
	CHECK_ERRNO(setxattr("file", "security.capability", "bad", 3, 0), EINVAL);
}

TEST(write_takes_file_capabilities_away)
{
	const unsigned net_raw[5] = { 0x02000001, 1 << 13 };

	enter_tmpfs();

	int fd = create_file("file", "");

	OK(fsetxattr(fd, "security.capability", net_raw, sizeof(net_raw), 0));
	CHECK_EQ(write(fd, "x", 1), 1);
	CHECK_ERRNO(fgetxattr(fd, "security.capability", NULL, 0), ENODATA);
}

FILE_TEST(unknown_attribute_namespace_needs_rights_first)
{
	create_file("file", "");
	become_nobody();
	CHECK_ERRNO(setxattr("file", "other.name", "", 0, 0), EACCES);
	CHECK_ERRNO(getxattr("file", "other.name", NULL, 0), EOPNOTSUPP);
}
