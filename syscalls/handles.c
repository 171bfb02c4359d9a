/* File handles, which here identify a file but cannot open it. */
#include "sentry/fs/fd_table.h"
#include "sentry/fs/mount.h"
#include "syscalls/table.h"

#ifndef AT_HANDLE_FID
#define AT_HANDLE_FID 0x200
#endif
#ifndef AT_HANDLE_CONNECTABLE
#define AT_HANDLE_CONNECTABLE 0x002
#endif
#define HANDLE_FLAGS (AT_SYMLINK_FOLLOW | AT_EMPTY_PATH | AT_HANDLE_FID | AT_HANDLE_CONNECTABLE)

#define HANDLE_TYPE_INODE 0x81
#define HANDLE_TYPE_INVALID 0xff

struct handle {
	struct handle_header {
		uint32_t size;
		int type;
	} header;
	struct {
		uint64_t number, device;
	} identity;
};

static int put_handle(struct task *task, const struct path *path, guest_addr to,
		      guest_addr mount_id)
{
	const struct attributes *attr = &path_inode(path)->attr;
	struct handle handle = {
		.header = { sizeof(handle.identity), HANDLE_TYPE_INODE },
		.identity = { attr->number, attr->device },
	};
	struct handle_header given;

	if (get_guest(task, &given, to) < 0)
		return -EFAULT;
	if (given.size > MAX_HANDLE_SZ)
		return -EINVAL;
	if (put_guest(task, mount_id, &path->mount->id) < 0)
		return -EFAULT;
	if (given.size >= handle.header.size)
		return put_guest(task, to, &handle);
	handle.header.type = HANDLE_TYPE_INVALID;
	return put_guest(task, to, &handle.header) ?: -EOVERFLOW;
}

static long sys_name_to_handle_at(struct task *task, int dirfd, guest_addr name, guest_addr handle,
				  guest_addr mount_id, int flags)
{
	unsigned walk_flags = (flags & AT_SYMLINK_FOLLOW ? WALK_FOLLOW : 0) |
			      (flags & AT_EMPTY_PATH ? WALK_EMPTY : 0);
	scoped_path struct path path = { 0 };
	int error;

	if ((flags & ~HANDLE_FLAGS) ||
	    ((flags & AT_HANDLE_CONNECTABLE) && (flags & (AT_HANDLE_FID | AT_EMPTY_PATH))))
		return -EINVAL;
	error = path_lookup_guest(task, dirfd, name, walk_flags, &path);
	if (error)
		return error;
	return flags & AT_HANDLE_CONNECTABLE ? -EOPNOTSUPP
					     : put_handle(task, &path, handle, mount_id);
}
SYSCALL_PARTIAL(name_to_handle_at, "a handle identifies a file but cannot be opened", DIRFD, STRING,
		PTR, PTR, HEX);
