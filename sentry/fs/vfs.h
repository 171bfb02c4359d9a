/*
 * Operations on files by name, with all of Linux's checks. Every one may block, and gives -errno
 * on failure. Names are in the sentry's memory, and relative to `dirfd` or AT_FDCWD.
 */
#pragma once

#include "sentry/fs/file.h"

/* The only flags that go with O_PATH. */
#define OPEN_PATH_FLAGS (O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

/* Gives -EINVAL for flags that contradict one another. */
int vfs_check_open_flags(int flags);
/* As openat2(), with WALK_* flags for its `resolve`. Gives a reference or an error pointer. */
struct file *vfs_open(struct task *task, int dirfd, const char *name, int flags, mode_t mode,
		      unsigned walk_flags);
/* Opens a file that is already found. */
struct file *vfs_open_path(struct task *task, const struct path *path, int flags);
/* Opens a file from file_allocate_blank() at `path`, with no check of permissions. */
int vfs_open_unchecked(struct task *task, struct file *file, const struct path *path);
/* Opens a program for reading if the task may run it. `walk_flags`: WALK_FOLLOW, WALK_EMPTY. */
struct file *vfs_open_exec(struct task *task, int dirfd, const char *name, unsigned walk_flags);

/*
 * Makes a file, device node, FIFO or socket node, as the type in `mode` says, after applying the
 * umask. `result`, unless it is NULL, receives the new path.
 */
int vfs_mknod(struct task *task, int dirfd, const char *name, mode_t mode, dev_t rdev,
	      struct path *result);
int vfs_mkdir(struct task *task, int dirfd, const char *name, mode_t mode);
int vfs_symlink(struct task *task, const char *target, int dirfd, const char *name);
int vfs_link(struct task *task, const struct path *source, int dirfd, const char *name);
int vfs_unlink(struct task *task, int dirfd, const char *name);
int vfs_rmdir(struct task *task, int dirfd, const char *name);
int vfs_rename(struct task *task, int old_dirfd, const char *old_name, int new_dirfd,
	       const char *new_name, unsigned flags);

/* Brings path_inode(path)->attr up to date. */
int vfs_refresh(struct task *task, const struct path *path);
int vfs_stat(struct task *task, const struct path *path, struct stat *stat);
/* Returns the length stored, with no terminator. */
ssize_t vfs_readlink(struct task *task, const struct path *path, char *buffer, size_t size);
int vfs_statfs(struct task *task, const struct path *path, struct statfs *result);

int vfs_chmod(struct task *task, const struct path *path, mode_t mode);
/* -1 leaves an id as it is. */
int vfs_chown(struct task *task, const struct path *path, uid_t uid, gid_t gid);
/* `times` is utimensat()'s pair, or NULL. */
int vfs_utimes(struct task *task, const struct path *path, const struct timespec *times);
int vfs_truncate(struct task *task, const struct path *path, off_t size);
int vfs_ftruncate(struct task *task, struct file *file, off_t size);

mode_t vfs_bits_lost_by_write(const struct task *task, const struct attributes *attr);
/* Takes away the set-id bits and file capabilities, as a write by this task must. */
int vfs_drop_privileges(struct task *task, const struct path *path);

#define XATTR_CAPABILITIES "security.capability"

/* As the syscalls. A NULL `value` removes the attribute. */
ssize_t vfs_get_xattr(struct task *task, const struct path *path, const char *name, void *value,
		      size_t size);
int vfs_set_xattr(struct task *task, const struct path *path, const char *name, const void *value,
		  size_t size, int flags);
ssize_t vfs_list_xattrs(struct task *task, const struct path *path, char *names, size_t size);
