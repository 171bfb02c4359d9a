/*
 * The sandbox's one tree of mounts. It is built at boot and a guest cannot change it, as in a
 * container without CAP_SYS_ADMIN, so mounts are neither counted nor freed.
 */
#pragma once

#include <sys/statvfs.h>

#include "sentry/fs/path.h"

/* These have the values of both MS_* and ST_*, but for MOUNT_RELATIME and the last. */
enum {
	MOUNT_READ_ONLY = ST_RDONLY,
	MOUNT_NO_SUID = ST_NOSUID,
	MOUNT_NO_DEVICES = ST_NODEV,
	MOUNT_NO_EXEC = ST_NOEXEC,
	MOUNT_NO_ATIME = ST_NOATIME,
	MOUNT_NO_DIRECTORY_ATIME = ST_NODIRATIME,
	MOUNT_RELATIME = ST_RELATIME,
	MOUNT_NO_SYMLINKS = 0x2000,
};

struct mount {
	int id;
	unsigned flags; /* MOUNT_*; boot code may change them */
	struct dentry *root;
	struct path point; /* what it covers; empty for the first, and for unnamed files' */
	char *source;
	struct list link;
};

static inline int mount_check_writable(const struct mount *mount)
{
	return mount->flags & MOUNT_READ_ONLY ? -EROFS : 0;
}

/* Enters a type under its name, at file scope: `FILESYSTEM_TYPE(tmpfs_type);`. */
#define FILESYSTEM_TYPE(type)                                  \
	static const struct filesystem_type *const link_##type \
		__attribute__((used, section("filesystem_types"))) = &type

/* NULL if there is none, or past the last. */
const struct filesystem_type *filesystem_type_find(const char *name);
const struct filesystem_type *filesystem_type_at(size_t index);

/*
 * A stand-in task for boot code to give to the functions here and in vfs.h. It has root's
 * credentials, a umask of 0, and no memory or descriptors. Valid after mount_set_root().
 */
struct task *vfs_boot_task(void);

/*
 * For boot. All may block, and return 0 or -errno. `target` is an absolute path in the sandbox; if
 * it is missing it is made, with its parents, where the file system allows.
 */
int mount_set_root(struct filesystem *fs, const char *source, unsigned flags);
int mount_filesystem(struct filesystem *fs, const char *source, const char *target, unsigned flags);
/* -ENODEV for an unknown type. */
int mount_new(const char *type, const char *source, const char *target, unsigned flags,
	      const char *options);
int mount_bind(const char *source, const char *target, unsigned flags);
/* As runc's readonlyPaths and maskedPaths: a missing `target` is not an error. */
int mount_make_read_only(const char *target);
int mount_mask(const char *target);

/* The sandbox's root directory. Not a reference. */
const struct path *mount_root(void);
/* The mount that covers `point`, or NULL. */
struct mount *mount_lookup(const struct path *point);
/* The mount of files that have no place in the tree, such as pipes. */
struct mount *mount_of_unnamed(void);
/* May block. */
void mount_sync_all(struct task *task);

/* The text of /proc/PID/mounts and /proc/PID/mountinfo, for a process with this root. */
void mount_show_mounts(const struct path *root, struct text *text);
void mount_show_mountinfo(const struct path *root, struct text *text);
