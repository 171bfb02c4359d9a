/*
 * The tree of mounts is fixed at boot. These calls fail as they do in a container without
 * CAP_SYS_ADMIN, even for a guest that was given that capability.
 */
#include "syscalls/table.h"

#define REFUSED(call, ...)                             \
	static long sys_##call(struct task *task, ...) \
	{                                              \
		log_unsupported(#call);                \
		return -EPERM;                         \
	}                                              \
	SYSCALL_PARTIAL(call, "always EPERM", __VA_ARGS__)

REFUSED(mount, STRING, STRING, STRING, HEX, PTR);
REFUSED(umount2, STRING, HEX);
REFUSED(pivot_root, STRING, STRING);
REFUSED(open_tree, DIRFD, STRING, HEX);
REFUSED(move_mount, DIRFD, STRING, DIRFD, STRING, HEX);
REFUSED(mount_setattr, DIRFD, STRING, AT_FLAGS, PTR, SIZE);
REFUSED(fsopen, STRING, HEX);
REFUSED(fsconfig, FD, UINT, STRING, PTR, INT);
REFUSED(fsmount, FD, HEX, HEX);
REFUSED(fspick, DIRFD, STRING, HEX);
REFUSED(open_by_handle_at, FD, PTR, OPEN_FLAGS);
