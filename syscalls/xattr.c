/* Extended attributes. Each call comes three times: by name, by name without following, by file. */
#include <linux/limits.h>
#include <sys/xattr.h>

#include "sentry/fs/fd_table.h"
#include "sentry/fs/vfs.h"
#include "syscalls/table.h"

/* The file that a call is about. */
struct subject {
	enum {
		BY_NAME,
		BY_LINK,
		BY_FILE
	} kind;
	uint64_t argument; /* a path or a descriptor */
};

static int find(struct task *task, struct subject subject, struct path *path)
{
	scoped_file struct file *file = NULL;

	if (subject.kind != BY_FILE)
		return path_lookup_guest(task, AT_FDCWD, subject.argument,
					 subject.kind == BY_NAME ? WALK_FOLLOW : 0, path);
	file = fd_get(task->files, subject.argument);
	if (!file)
		return -EBADF;
	*path = path_get(&file->path);
	return 0;
}

static int get_name(struct task *task, char *to, guest_addr from)
{
	ssize_t length = copy_string_from_guest(task, to, from, XATTR_NAME_MAX + 1);

	if (length == 0 || length == -ENAMETOOLONG)
		return -ERANGE;
	return length < 0 ? length : 0;
}

/* Reads a value, or with a NULL `name` the list of names. */
static long fetch(struct task *task, struct subject subject, const char *name, guest_addr to,
		  size_t size)
{
	size_t room = min_t(size_t, size, XATTR_SIZE_MAX);
	scoped_free char *buffer = malloc(room + 1);
	scoped_path struct path path = { 0 };
	ssize_t length = buffer ? find(task, subject, &path) : -ENOMEM;

	if (length < 0)
		return length;
	length = name ? vfs_get_xattr(task, &path, name, buffer, room)
		      : vfs_list_xattrs(task, &path, buffer, room);
	if (length == -ERANGE && room == XATTR_SIZE_MAX)
		return -E2BIG;
	if (length <= 0 || room == 0)
		return length;
	return copy_to_guest(task, to, buffer, length) ?: length;
}

static long get_attribute(struct task *task, struct subject subject, guest_addr key, guest_addr to,
			  size_t size)
{
	char name[XATTR_NAME_MAX + 1];

	return get_name(task, name, key) ?: fetch(task, subject, name, to, size);
}

static long set_attribute(struct task *task, struct subject subject, guest_addr key,
			  guest_addr from, size_t size, int flags)
{
	scoped_path struct path path = { 0 };
	scoped_free char *value = NULL;
	char name[XATTR_NAME_MAX + 1];
	int error = flags & ~(XATTR_CREATE | XATTR_REPLACE) ? -EINVAL : get_name(task, name, key);

	if (error)
		return error;
	if (size > XATTR_SIZE_MAX)
		return -E2BIG;
	value = malloc(size + 1);
	if (!value)
		return -ENOMEM;
	error = copy_from_guest(task, value, from, size) ?: find(task, subject, &path);
	return error ?: vfs_set_xattr(task, &path, name, value, size, flags);
}

static long remove_attribute(struct task *task, struct subject subject, guest_addr key)
{
	scoped_path struct path path = { 0 };
	char name[XATTR_NAME_MAX + 1];
	int error = get_name(task, name, key) ?: find(task, subject, &path);

	return error ?: vfs_set_xattr(task, &path, name, NULL, 0, 0);
}

#define LACKS "access control lists"

#define XATTR_CALLS(prefix, kind, shown_as)                                                     \
	static long sys_##prefix##getxattr(struct task *task, uint64_t file, guest_addr key,    \
					   guest_addr to, size_t size)                          \
	{                                                                                       \
		return get_attribute(task, (struct subject){ kind, file }, key, to, size);      \
	}                                                                                       \
	SYSCALL_PARTIAL(prefix##getxattr, LACKS, shown_as, STRING, PTR, SIZE);                  \
	static long sys_##prefix##setxattr(struct task *task, uint64_t file, guest_addr key,    \
					   guest_addr from, size_t size, int flags)             \
	{                                                                                       \
		return set_attribute(task, (struct subject){ kind, file }, key, from, size,     \
				     flags);                                                    \
	}                                                                                       \
	SYSCALL_PARTIAL(prefix##setxattr, LACKS, shown_as, STRING, BYTES_IN, SIZE, HEX);        \
	static long sys_##prefix##listxattr(struct task *task, uint64_t file, guest_addr to,    \
					    size_t size)                                        \
	{                                                                                       \
		return fetch(task, (struct subject){ kind, file }, NULL, to, size);             \
	}                                                                                       \
	SYSCALL(prefix##listxattr, shown_as, PTR, SIZE);                                        \
	static long sys_##prefix##removexattr(struct task *task, uint64_t file, guest_addr key) \
	{                                                                                       \
		return remove_attribute(task, (struct subject){ kind, file }, key);             \
	}                                                                                       \
	SYSCALL(prefix##removexattr, shown_as, STRING)

XATTR_CALLS(, BY_NAME, STRING);
XATTR_CALLS(l, BY_LINK, STRING);
XATTR_CALLS(f, BY_FILE, FD);
