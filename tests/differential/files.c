/* Names, attributes and contents, as three users, with the sequence's directory as the root. */
#include <dirent.h>
#include <limits.h>
#include <linux/openat2.h>
#include <sys/xattr.h>

#include "tests/differential/sequence.h"

enum {
	OLD_TIME_MAX = 1000,
	LISTED_MAX = 16
};

static int proc_fds;

static void prepare(unsigned long seed)
{
	proc_fds = own(open("/proc/self/fd", O_PATH));
	if (chroot(".") || mkdir("a", 0777) || close(creat("b", 0666)))
		abort();
}

static const char *any_path(void)
{
	static char too_long[NAME_MAX + 2];

	if (!ONE_IN(6))
		return ONE_OF((const char *)"a", "b", "c", "d", "a", "b", "c", "a/a", "a/b", "c/a",
			      "/a", "/b");
	memset(too_long, 'n', NAME_MAX + 1);
	return ONE_OF((const char *)"", ".", "..", "/", "a/", "b/", "c/", "d/", "a/.", "c/.",
		      "a/..", "../b", "a/a/a", "a//b/", "c/../b", too_long, BAD_POINTER);
}

static int any_directory(void)
{
	return ONE_IN(5) ? any_fd() : AT_FDCWD;
}

/* What a sticky directory that all may write forbids is a setting of the host. */
static int any_mode(void)
{
	return ONE_OF(0777, 0777, 0755, 0666, 0644, 0700, 0070, 0, 01775, 02777, 06755, 02666);
}

static int any_id(void)
{
	return ONE_OF(0, 1000, 1001, -1);
}

static int any_at_flags(void)
{
	return MAYBE(AT_SYMLINK_NOFOLLOW, 3) | MAYBE(AT_EMPTY_PATH, 5) | MAYBE(1, 40);
}

static int any_open_flags(void)
{
	return ONE_OF(O_RDONLY, O_WRONLY, O_RDWR, O_RDWR) | O_NONBLOCK |
	       ONE_OF(0, 0, 0, O_CREAT, O_CREAT, O_CREAT | O_EXCL, O_DIRECTORY, O_PATH, O_TMPFILE) |
	       MAYBE(O_CREAT, 30) | MAYBE(O_TRUNC, 6) | MAYBE(O_APPEND, 6) | MAYBE(O_NOFOLLOW, 6) |
	       MAYBE(O_NOATIME, 20);
}

static void do_open(void)
{
	keep(CALL(openat, "dsoo", any_directory(), any_path(), any_open_flags(), any_mode()));
}

/* No ".." and so no links: a rename anywhere on the host makes such a walk give EAGAIN. */
static void do_open_restricted(void)
{
	struct open_how how = {
		.flags = ONE_OF(O_RDONLY | O_NONBLOCK, O_PATH, O_PATH | O_NOFOLLOW),
		.resolve = RESOLVE_NO_SYMLINKS |
			   ONE_OF(0, RESOLVE_BENEATH, RESOLVE_IN_ROOT, RESOLVE_NO_XDEV),
	};
	int fd = any_directory();
	const char *path = any_path();

	if (path != BAD_POINTER && strstr(path, ".."))
		return;
	keep(CALL(openat2, "dspl", fd, path, &how, sizeof(how)));
	note(" flags %#llo resolve %#llx", how.flags, how.resolve);
}

/* Whether a user may link another's file is a setting of the host. */
static bool may_link(void)
{
	return geteuid() == 0;
}

static void do_reopen(void)
{
	char name[] = { (char)('0' + any_fd()), 0 }, target[PATH_MAX];
	long length = readlinkat(proc_fds, name, target, sizeof(target) - 1);

	/* An O_TMPFILE is named for its inode number. */
	target[max(length, 0L)] = '\0';
	note("\n%s is %.*s", name, (int)strcspn(target, "#"), target);
	if (may_link() && ONE_IN(3))
		CALL(linkat, "dsdsx", proc_fds, name, AT_FDCWD, any_path(), AT_SYMLINK_FOLLOW);
	else
		keep(CALL(openat, "dso", proc_fds, name, ONE_OF(O_RDONLY, O_RDWR) | O_NONBLOCK));
}

static void do_make(void)
{
	if (ONE_IN(3))
		CALL(mknodat, "dsod", any_directory(), any_path(),
		     ONE_OF(S_IFREG, 0, S_IFIFO, S_IFSOCK, S_IFDIR, S_IFLNK) | any_mode(), 0);
	else if (ONE_IN(2))
		CALL(symlinkat, "sds", any_path(), any_directory(), any_path());
	else
		CALL(mkdirat, "dso", any_directory(), any_path(), any_mode());
}

static void do_remove(void)
{
	CALL(unlinkat, "dsx", any_directory(), any_path(), MAYBE(AT_REMOVEDIR, 2) | MAYBE(1, 40));
}

static void do_rename(void)
{
	CALL(renameat2, "dsdsx", any_directory(), any_path(), any_directory(), any_path(),
	     MAYBE(RENAME_NOREPLACE, 5) | MAYBE(RENAME_EXCHANGE, 5));
}

static void do_link(void)
{
	if (may_link())
		CALL(linkat, "dsdsx", any_directory(), any_path(), any_directory(), any_path(),
		     MAYBE(AT_SYMLINK_FOLLOW, 3));
}

static void do_readlink(void)
{
	char target[PATH_MAX];

	note_data(target, CALL(readlinkat, "dspd", any_directory(), any_path(), target,
			       ONE_OF(0, 1, PATH_MAX, PATH_MAX)));
}

/* Sequences set only old times, so any other is the time of a change. */
static void do_stat(void)
{
	struct stat status;

	if (CALL(newfstatat, "dspx", any_directory(), any_path(), &status, any_at_flags()))
		return;
	note_status(&status);
	if (status.st_mtime < OLD_TIME_MAX)
		note(" modified %ld.%ld", status.st_mtime, status.st_mtim.tv_nsec);
}

static void do_access(void)
{
	CALL(faccessat2, "dsox", any_directory(), any_path(), below(8),
	     any_at_flags() | MAYBE(AT_EACCESS, 2));
}

static void do_chmod(void)
{
	int fd = any_fd();

	if (ONE_IN(3))
		CALL(fchmod, "do", fd, any_mode() | (is_directory(fd) ? MAYBE(S_ISGID, 2) : 0));
	else
		CALL(fchmodat, "dso", any_directory(), any_path(), any_mode());
}

static void do_chown(void)
{
	if (ONE_IN(3))
		CALL(fchown, "ddd", any_fd(), any_id(), any_id());
	else
		CALL(fchownat, "dsddx", any_directory(), any_path(), any_id(), any_id(),
		     any_at_flags());
}

static void do_set_times(void)
{
	struct timespec times[2];

	for (int i = 0; i < 2; i++)
		times[i] = (struct timespec){ below(OLD_TIME_MAX),
					      ONE_OF(0, 7, 7, UTIME_NOW, UTIME_OMIT, 1000000000) };
	CALL(utimensat, "dspx", any_directory(), ONE_IN(8) ? NULL : any_path(),
	     ONE_IN(5) ? NULL : times, any_at_flags());
	note(" nanoseconds %ld %ld", times[0].tv_nsec, times[1].tv_nsec);
}

/* Whether truncating to the same size changes the times depends on the file system. */
static void do_truncate_by_name(void)
{
	const char *path = any_path();
	long size = any_offset();
	struct stat status;

	if (stat(path, &status) || !S_ISREG(status.st_mode) || status.st_size != size)
		CALL(truncate, "sl", path, size);
}

static void do_allocate(void)
{
	CALL(fallocate, "dxll", any_fd(),
	     ONE_OF(0, FALLOC_FL_KEEP_SIZE, FALLOC_FL_KEEP_SIZE | FALLOC_FL_PUNCH_HOLE,
		    FALLOC_FL_PUNCH_HOLE),
	     any_offset(), any_size());
}

static void do_copy_range(void)
{
	long from = labs(any_offset()), to = labs(any_offset());

	CALL(copy_file_range, "dpdplx", any_fd(), MAYBE(&from, 2), any_fd(), MAYBE(&to, 2),
	     any_size(), MAYBE(1, 20));
	note(" offsets %ld %ld", from, to);
}

static void do_change_directory(void)
{
	char name[PATH_MAX];

	if (ONE_IN(2))
		CALL(chdir, "s", ONE_IN(2) ? "/" : any_path());
	else
		CALL(fchdir, "d", any_fd());
	if (CALL(getcwd, "pd", name, ONE_OF(2, PATH_MAX, PATH_MAX)) > 0)
		note(" %s", name);
}

/* Sorted, since the order is the file system's. */
static void do_list(void)
{
	char entries[PAGE], names[LISTED_MAX][16];
	int fd = any_fd(), count = 0;

	lseek(fd, 0, SEEK_SET);

	long size = CALL(getdents64, "dpd", fd, entries, ONE_IN(10) ? 8 : PAGE);

	for (long at = 0; at < size && count < LISTED_MAX; count++) {
		struct dirent64 *entry = (void *)(entries + at);

		snprintf(names[count], sizeof(*names), "%.8s:%d", entry->d_name, entry->d_type);
		at += entry->d_reclen;
	}
	qsort(names, count, sizeof(*names), (int (*)(const void *, const void *))strcmp);
	for (int i = 0; i < count; i++)
		note(" %s", names[i]);
	lseek(fd, 0, SEEK_SET);
}

static void do_attribute(void)
{
	const char *name = ONE_OF((const char *)"user.a", "user.a", "user.b", "user.", "",
				  "other.a", "trusted.a");
	long size = ONE_OF(0, 3, 20);
	char value[64];

	switch (below(5)) {
	case 0:
		CALL(lsetxattr, "ssplx", any_path(), name, any_data(), size, below(3));
		break;
	case 1:
		CALL(fsetxattr, "dsplx", any_fd(), name, any_data(), size, below(3));
		break;
	case 2:
		note_data(value, min(size, CALL(getxattr, "sspl", any_path(), name, value, size)));
		break;
	case 3:
		CALL(flistxattr, "dpl", any_fd(), value, size);
		break;
	default:
		CALL(removexattr, "ss", any_path(), name);
	}
}

static void do_become(void)
{
	CALL(setresuid, "ddd", -1, 0, -1);
	CALL(setresgid, "ddd", -1, any_id(), -1);
	CALL(setresuid, "ddd", -1, any_id(), -1);
	CALL(umask, "o", ONE_OF(0, 0, 022, 077));
}

static const struct action actions[] = {
	{ 14, do_open },      { 2, do_open_restricted },
	{ 3, do_reopen },     { 2, do_close },
	{ 10, do_make },      { 7, do_remove },
	{ 8, do_rename },     { 3, do_link },
	{ 2, do_readlink },   { 8, do_stat },
	{ 5, do_fstat },      { 3, do_access },
	{ 3, do_chmod },      { 3, do_chown },
	{ 3, do_set_times },  { 2, do_truncate_by_name },
	{ 2, do_allocate },   { 2, do_truncate },
	{ 3, do_read },	      { 4, do_write },
	{ 2, do_vectored },   { 3, do_positioned },
	{ 2, do_seek },	      { 2, do_sendfile },
	{ 2, do_copy_range }, { 2, do_change_directory },
	{ 3, do_list },	      { 6, do_attribute },
	{ 2, do_become },     { 0 },
};

const struct family host_files = { "host_files", "/work", prepare, actions };
const struct family tmpfs_files = { "tmpfs_files", "/tmp", prepare, actions };
