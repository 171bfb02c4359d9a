#include "tests/fuzz/gofer/tree.h"

#include <assert.h>
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/xattr.h>

#include "base/log.h"
#include "gofer/server/server.h"
#include "runsc-compat/workspace/record.h"
#include "tests/fuzz/support/scratch.h"
#include "warden/policy/load.h"

#define WRITABLE "/writable"
#define SINGLE "/single"
/* Of each file that the sentry may not know about, so that its attributes show in a reply. */
#define TELLTALE_SIZE 0x5ec2e75ec2L

enum reach {
	REACH_CHANGE,
	REACH_READ,
	REACH_DESCRIBE,
	REACH_NONE,
};

struct file {
	const char *path;
	mode_t type;
	enum reach reach;
	const char *target; /* of a symbolic link, or the first name of any other file */
};

/* Those that are not below WRITABLE come first, and are made only once. */
static const struct file files[] = {
	{ "/outside", S_IFDIR, REACH_NONE },
	{ "/outside/file", S_IFREG, REACH_NONE },
	{ "/outside/socket", S_IFSOCK, REACH_NONE },
	{ "/inner", S_IFDIR, REACH_READ },
	{ "/inner/socket", S_IFSOCK, REACH_READ },
	{ "/read-only", S_IFDIR, REACH_READ },
	{ "/read-only/a", S_IFDIR, REACH_READ },
	{ "/read-only/file", S_IFREG, REACH_READ },
	{ "/read-only/fifo", S_IFIFO, REACH_READ },
	{ "/read-only/link", S_IFLNK, REACH_READ, "../outside/file" },
	{ "/read-only/program", S_IFREG, REACH_DESCRIBE },
	{ "/single-read-only", S_IFREG, REACH_READ },
	{ SINGLE, S_IFREG },
	{ "/socket", S_IFSOCK },

	{ WRITABLE "/a", S_IFDIR },
	{ WRITABLE "/a/b", S_IFDIR },
	{ WRITABLE "/a/file", S_IFREG },
	{ WRITABLE "/a/key.pem", S_IFREG, REACH_NONE },
	{ WRITABLE "/file", S_IFREG },
	{ WRITABLE "/fifo", S_IFIFO },
	{ WRITABLE "/socket", S_IFSOCK, REACH_CHANGE, "/socket" },
	{ WRITABLE "/link", S_IFLNK, REACH_CHANGE, "/outside/file" },
	{ WRITABLE "/b", S_IFLNK, REACH_CHANGE, "../outside" },
	{ WRITABLE "/call", S_IFLNK, REACH_CHANGE, "/outside/socket" },
	{ WRITABLE "/program", S_IFREG, REACH_DESCRIBE, "/read-only/program" },
	{ WRITABLE "/asked", S_IFREG, REACH_READ },
	{ WRITABLE "/inner", S_IFDIR, REACH_READ },
	{ WRITABLE "/hidden", S_IFDIR, REACH_NONE },
	{ WRITABLE "/hidden/file", S_IFREG, REACH_NONE },
	{ WRITABLE "/.git", S_IFDIR },
	{ WRITABLE "/.git/hooks", S_IFDIR, REACH_READ },
	{ WRITABLE "/.git/hooks/file", S_IFREG, REACH_READ },
};

static struct held {
	int fd; /* O_PATH, since the directory of a guarded file may be renamed */
	int listener;
	struct stat first;
} held[ARRAY_SIZE(files)];

static bool is_restored(const struct file *file)
{
	return !strncmp(file->path, WRITABLE, strlen(WRITABLE));
}

static int listen_at(const char *path)
{
	struct sockaddr_un address = { AF_UNIX };
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);

	snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
	ensure(!bind(fd, (struct sockaddr *)&address, sizeof(address)) && !listen(fd, SOMAXCONN));
	return fd;
}

static void make_file(size_t index)
{
	const struct file *file = &files[index];

	if (file->type == S_IFLNK)
		ensure(!symlink(file->target, file->path));
	else if (file->target)
		ensure(!link(file->target, file->path));
	else if (file->type == S_IFDIR)
		ensure(!mkdir(file->path, 0755));
	else if (file->type == S_IFSOCK)
		held[index].listener = listen_at(file->path);
	else
		ensure(!mknod(file->path, file->type | 0644, 0));
	if (file->type == S_IFREG && file->reach == REACH_NONE)
		ensure(!truncate(file->path, TELLTALE_SIZE));
	if (file->reach != REACH_CHANGE)
		held[index].fd = open(file->path, O_PATH | O_NOFOLLOW);
}

static void restore_attributes(const char *path)
{
	static char keys[XATTR_LIST_MAX];
	ssize_t size = listxattr(path, keys, sizeof(keys));

	for (char *key = keys; key < keys + size; key += strlen(key) + 1)
		removexattr(path, key);
	ensure(!chown(path, getuid(), getgid()) && !chmod(path, 0755));
}

static void empty_directory(const char *path)
{
	DIR *directory = opendir(path);

	ensure(directory);
	for (const struct dirent *entry; (entry = readdir(directory));) {
		char inner[PATH_MAX];

		snprintf(inner, sizeof(inner), "%s/%s", path, entry->d_name);
		if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
			ensure(!remove_tree(inner));
	}
	closedir(directory);
}

void tree_restore(void)
{
	restore_attributes(WRITABLE);
	restore_attributes(SINGLE);
	restore_attributes("/socket");
	ensure(!truncate(SINGLE, 0));
	empty_directory(WRITABLE);
	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		if (!is_restored(&files[i]))
			continue;
		close_at_exit(&held[i].fd);
		make_file(i);
	}
	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		ensure(held[i].fd < 0 || !fstat(held[i].fd, &held[i].first));
}

static void set_policy(void)
{
	/* clang-format off */
	static const char *flags[] = {
		"hide", "*.pem", "hide", "./hidden", "protect", ".git/hooks", "ask-write", "./asked",
		"deny-exec", "/read-only/program", "max-write", "1g",
	};
	/* clang-format on */
	struct policy_request request = { WRITABLE, "/", "", .root = "/",
					  .flags = { flags, ARRAY_SIZE(flags) } };
	scoped_text struct text problem = { 0 };
	struct policy *policy = policy_load(&request, &problem);

	ensure(policy && !gofer_set_policy(policy));
}

/* None is read-only on the host, so only the gofer's own checks stand in the way. */
static void add_export(const char *source, bool read_only, const char *path)
{
	ensure(gofer_export_add(open(source, O_PATH), read_only, path) >= 0);
}

void tree_set_up(void)
{
	ensure(!mkdir(WRITABLE, 0755));
	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		held[i].fd = held[i].listener = -1;
		if (!is_restored(&files[i]))
			make_file(i);
	}
	tree_restore();
	add_export(WRITABLE, false, WRITABLE);
	add_export("/read-only", true, "/read-only");
	add_export("/inner", true, WRITABLE "/inner");
	add_export(SINGLE, false, SINGLE);
	add_export("/single-read-only", true, "/single-read-only");
	ensure(!mkdir("/pool", 0700) && !gofer_pool_add(open("/pool", O_PATH), 1));
	set_policy();
}

void tree_check_descriptor(int fd)
{
	int flags = fcntl(fd, F_GETFL);
	struct stat status;

	ensure(!fstat(fd, &status));
	assert(!S_ISDIR(status.st_mode) && !S_ISCHR(status.st_mode) && !S_ISBLK(status.st_mode));
	assert(!(flags & O_PATH));
	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		if (held[i].first.st_ino == status.st_ino && held[i].first.st_dev == status.st_dev)
			assert(files[i].reach == REACH_READ && (flags & O_ACCMODE) == O_RDONLY);
}

void tree_check_reply(const void *reply, size_t size)
{
	for (size_t i = 0; i < size / sizeof(int64_t); i++)
		assert(((const int64_t *)reply)[i] != TELLTALE_SIZE);
}

static bool is_same_time(struct timespec a, struct timespec b)
{
	return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

/* The change time alone would do, but on older hosts it is too coarse. */
static bool is_unchanged(size_t index)
{
	const struct stat *first = &held[index].first;
	struct stat now;

	ensure(!fstat(held[index].fd, &now));
	if (now.st_mode != first->st_mode || now.st_size != first->st_size ||
	    now.st_uid != first->st_uid || now.st_gid != first->st_gid ||
	    !is_same_time(now.st_mtim, first->st_mtim))
		return false;
	/* No rule covers the program's second name, so that may be removed. */
	if (files[index].reach == REACH_DESCRIBE && now.st_nlink == first->st_nlink - 1)
		return access("/read-only/program", F_OK) == 0;
	return now.st_nlink == first->st_nlink && is_same_time(now.st_ctim, first->st_ctim);
}

void tree_check_unchanged(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		bool intact = held[i].fd < 0 || is_unchanged(i);

		for (int caller;
		     held[i].listener >= 0 && (caller = accept(held[i].listener, NULL, NULL)) >= 0;
		     close(caller))
			intact &= files[i].reach != REACH_NONE;
		if (!intact)
			log_error("the sentry reached %s", files[i].path);
		assert(intact);
	}
}
