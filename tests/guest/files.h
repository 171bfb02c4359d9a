/* What the tests of files share. */
#pragma once

#include <grp.h>
#include <limits.h>
#include <sys/stat.h>

#include "tests/guest/harness.h"

#define NOBODY 65534

static inline void enter_tmpfs(void)
{
	char name[] = "/tmp/files-XXXXXX";

	CHECK(mkdtemp(name));
	OK(chdir(name));
}

/* A test that is run twice, in a directory that all may write: on the host, and on a tmpfs. */
#define FILE_TEST(name)               \
	static void name(void);       \
	TEST(name##_on_host)          \
	{                             \
		OK(chmod(".", 0777)); \
		name();               \
	}                             \
	TEST(name##_on_tmpfs)         \
	{                             \
		enter_tmpfs();        \
		OK(chmod(".", 0777)); \
		name();               \
	}                             \
	static void name(void)

static inline void become_nobody(void)
{
	OK(setgroups(0, NULL));
	OK(setgid(NOBODY));
	OK(setuid(NOBODY));
}

/* Does not follow a link. */
static inline struct stat status_of(const char *path)
{
	struct stat status;

	OK(lstat(path, &status));
	return status;
}

static inline struct stat status_of_fd(int fd)
{
	struct stat status;

	OK(fstat(fd, &status));
	return status;
}

/* These two give a buffer that the next call reuses. */
static inline const char *proc_path_of(int fd)
{
	static char path[32];

	sprintf(path, "/proc/self/fd/%d", fd);
	return path;
}

static inline const char *name_of(int fd)
{
	static char name[PATH_MAX];

	name[OK(readlink(proc_path_of(fd), name, sizeof(name) - 1))] = '\0';
	return name;
}
