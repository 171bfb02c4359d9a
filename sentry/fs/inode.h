/*
 * Inodes and the file systems that hold them.
 *
 * The VFS checks permissions, read-only mounts, name lengths, types and existence before it calls
 * an operation, and afterwards updates the dentries and raises inotify events. A file system
 * embeds `struct inode` and `struct filesystem` in its own structures.
 */
#pragma once

#include <sys/stat.h>
#include <sys/statfs.h>

#include "base/cleanup.h"
#include "base/ref.h"
#include "base/text.h"
#include "sentry/task/wait.h"

struct cred;
struct dentry;
struct file;
struct file_ops;
struct filesystem;
struct inode;
struct path;

#define MODE_PERMISSIONS 07777
#define FILE_SIZE_MAX INT64_MAX

/* What stat() reports. */
struct attributes {
	mode_t mode;
	uid_t uid;
	gid_t gid;
	uint32_t links, block_size;
	dev_t device, rdev;
	uint64_t number, blocks; /* blocks of 512 bytes */
	off_t size;
	struct timespec atime, mtime, ctime, btime; /* btime is zero if unknown */
};

enum {
	CHANGE_MODE = 1 << 0,
	CHANGE_UID = 1 << 1,
	CHANGE_GID = 1 << 2,
	CHANGE_SIZE = 1 << 3,
	CHANGE_ATIME = 1 << 4,
	CHANGE_MTIME = 1 << 5,
};

struct attribute_change {
	unsigned mask; /* CHANGE_*; with none, as for chown(-1, -1), only ctime moves */
	mode_t mode;   /* permission bits */
	uid_t uid;
	gid_t gid;
	off_t size;
	struct timespec atime, mtime; /* tv_nsec may be UTIME_NOW */
	struct file *file;	      /* the open file through which it is asked, or NULL */
};

/* A file of any type to be made. The umask and a set-gid directory are already accounted for. */
struct inode_request {
	mode_t mode; /* with the type */
	uid_t uid;
	gid_t gid;
	dev_t rdev;
	const char *target; /* of a symbolic link */
	/*
	 * For O_CREAT and O_TMPFILE, else NULL. It has flags but no inode yet. A file system that
	 * opens it in the same step sets its `ops`; otherwise `open` follows.
	 */
	struct file *file;
};

/*
 * A missing operation gives the errno that Linux gives. All may block but `release`. Those that
 * change a directory run with its `lock` held.
 */
struct inode_ops {
	/*
	 * Finds a name that is not cached, or is stale, and returns dentry_add()'s result or an
	 * error. -ENOENT is a miss that is not to be cached. `rest` is what the walk will ask for
	 * next ("" or "b/../c"): only a hint.
	 */
	struct dentry *(*lookup)(struct task *task, struct dentry *directory, const char *name,
				 const char *rest);
	/* Returns a reference. `name` is NULL for O_TMPFILE. -EEXIST makes open() look again. */
	struct inode *(*create)(struct task *task, struct dentry *directory, const char *name,
				const struct inode_request *request);
	int (*link)(struct task *task, struct dentry *source, struct dentry *directory,
		    const char *name);
	/* Both unlink and rmdir. The directory is victim->parent. */
	int (*remove)(struct task *task, struct dentry *victim);
	/* `target` is the positive dentry now at `name`, or NULL. `flags` are renameat2's. */
	int (*rename)(struct task *task, struct dentry *source, struct dentry *directory,
		      const char *name, struct dentry *target, unsigned flags);

	/* Stores up to `size` bytes, with no terminator, and returns how many. */
	ssize_t (*readlink)(struct task *task, struct dentry *link, char *buffer, size_t size);
	/* Makes a link magic, as in /proc: it leads straight to `target`, a new reference. */
	int (*follow)(struct task *task, struct dentry *link, struct path *target);

	/*
	 * Completes a file whose path, inode and flags are set and whose `ops` are the inode's
	 * `file_ops`; it may replace them. If it fails, `release` is not called. O_TRUNC is done
	 * afterwards with `change`, unless this does it and clears the flag.
	 */
	int (*open)(struct task *task, struct file *file);
	/* Brings inode->attr up to date, before stat() and SEEK_END use it. */
	int (*refresh)(struct task *task, struct dentry *dentry);
	/* Carries out the change and updates inode->attr, perhaps with inode_apply_change(). */
	int (*change)(struct task *task, struct dentry *dentry,
		      const struct attribute_change *change);
	/* Replaces inode_check_mode(), which it may call. Must not block. */
	int (*permission)(struct task *task, const struct cred *cred, struct inode *inode,
			  int access);

	/* As the syscalls: a `size` of 0 asks for the length. A NULL `value` removes. */
	ssize_t (*get_xattr)(struct task *task, struct dentry *dentry, const char *name,
			     void *value, size_t size);
	int (*set_xattr)(struct task *task, struct dentry *dentry, const char *name,
			 const void *value, size_t size, int flags);
	ssize_t (*list_xattrs)(struct task *task, struct dentry *dentry, char *names, size_t size);

	/* A guest is about to watch it: from now on, pass outside changes to notify.h. */
	int (*watch)(struct task *task, struct dentry *dentry);
	/*
	 * A reference to a host descriptor on which the VFS mirrors the guests' locks, or NULL for
	 * no mirror. It is opened for reading, and for writing too if `writable`. No other inode's
	 * locks may be on the same open file.
	 */
	struct host_fd *(*lock_descriptor)(struct task *task, struct file *file, bool writable);

	/* Frees the inode. Without it, free() does. */
	void (*release)(struct inode *inode);
};

struct inode {
	struct ref ref;
	struct filesystem *fs;
	const struct inode_ops *ops;
	const struct file_ops *file_ops; /* what a file opened on it starts with, or NULL */
	struct attributes attr;
	bool opens_itself; /* a FIFO, device or socket that `ops` opens like a regular file */

	struct pipe *pipe;	 /* of a FIFO while it is open; the pipe code's own */
	void *socket;		 /* bound here; the Unix socket code's own */
	unsigned seals;		 /* F_SEAL_*; the memory code's own, as are the next three */
	uint64_t shared_writers; /* shared mappings that may write */
	int proven_prot;	 /* the PROT_* that the host has already agreed to map */
	struct code_history *code_history;

	/* The VFS's own. */
	struct mutex lock;
	struct dentry *dentry; /* of a directory; not a reference */
	uint64_t changed_at;   /* a directory's last dentry_epoch() */
	long writers;	       /* files open for writing; negative while it is being run */
	long readers;	       /* files open only for reading */
	bool linkable;	       /* made by O_TMPFILE without O_EXCL, and not yet linked */
	bool has_capabilities; /* a guest has set security.capability */
	bool aliased;	       /* a directory that has had two dentries at once */
	struct inode_locks *locks;
	struct list leases;
	struct list watches;
};

/* Every operation is optional. */
struct filesystem_ops {
	/* May block. Catches up with outside changes, once in each walk that enters it. */
	void (*catch_up)(struct task *task, struct filesystem *fs);
	/* Whether a cached name still means the same. If not, `lookup` is asked again. */
	bool (*is_current)(struct task *task, struct dentry *dentry);
	/* Whether sentry/fs/answers.h hears of every change to this directory and its names. */
	bool (*tells_of_changes)(struct inode *directory);
	/* Whether it hears of every change to what stat() has just reported of this file. */
	bool (*tells_of_status)(struct dentry *dentry);
	/* May block. `result` already has the type's magic, the block size and the name length. */
	int (*statfs)(struct task *task, struct dentry *dentry, struct statfs *result);
	/* May block. For sync() and syncfs(). */
	int (*sync)(struct task *task, struct filesystem *fs);
	/* Appends its options for /proc/mounts, each after a comma. */
	void (*show_options)(struct filesystem *fs, struct text *text);
};

struct filesystem_type {
	const char *name;
	unsigned long magic;
	/*
	 * The dentries are the directories: each stays until it is removed, and there is no
	 * `lookup`. The VFS keeps link counts and directory times, and where a directory has
	 * `create` it does link, remove and rename itself, calling those operations, if present,
	 * only for their consent. `create` returns an inode as inode_init() left its link count.
	 */
	bool in_memory;
	/* Making a name gives ENOENT, as in Linux's procfs, where the lookup fails first. */
	bool misses_are_final;
	/* May block. Makes an instance from comma-separated options ("" for none), or an error. */
	struct filesystem *(*create)(const char *options);
};

/* A guest cannot unmount, so a file system lasts as long as the sentry. */
struct filesystem {
	const struct filesystem_type *type;
	const struct filesystem_ops *ops;
	struct dentry *root;
	dev_t device;
	uint64_t last_number;
};

/* Gives it a device number of its own. `ops` may be NULL. */
void filesystem_init(struct filesystem *fs, const struct filesystem_type *type,
		     const struct filesystem_ops *ops);
/* Takes a reference of its own to `root`, which need not be a directory. Returns 0 or -ENOMEM. */
int filesystem_set_root(struct filesystem *fs, struct inode *root);

/*
 * Prepares a zeroed inode: one reference, a fresh number, root's, the present time, and one link
 * (two for a directory). `ops` may be NULL.
 */
void inode_init(struct inode *inode, struct filesystem *fs, const struct inode_ops *ops,
		mode_t mode);
/* The same for a bare inode, which it allocates. NULL without memory. */
struct inode *inode_new(struct filesystem *fs, const struct inode_ops *ops, mode_t mode);
/* The task's own inode for a pipe (S_IFIFO | 0600) or a socket (S_IFSOCK | 0777), or NULL. */
struct inode *inode_new_pseudo(struct task *task, mode_t mode);
/* The one inode of all anonymous files. Not a reference. */
struct inode *inode_of_anonymous(void);
/* Accepts NULL. */
void inode_put(struct inode *inode);

static inline struct inode *inode_get(struct inode *inode)
{
	ref_get(&inode->ref);
	return inode;
}

DEFINE_CLEANUP(struct inode, inode_put)
#define scoped_inode scoped(inode_put)

static inline bool inode_is_directory(const struct inode *inode)
{
	return S_ISDIR(inode->attr.mode);
}

static inline bool inode_is_regular(const struct inode *inode)
{
	return S_ISREG(inode->attr.mode);
}

/* The time for a timestamp. */
struct timespec inode_now(void);
/* Sets mtime and ctime, as a write does. */
void inode_touch(struct inode *inode);
/* Stores a change, its size included, in inode->attr. */
void inode_apply_change(struct inode *inode, const struct attribute_change *change);
/* A `change` operation for inodes that are nothing but their attributes. It ignores the size. */
int inode_change_in_memory(struct task *task, struct dentry *dentry,
			   const struct attribute_change *change);

/* `access` is a set of R_OK, W_OK and X_OK. These return 0 or -EACCES. */
int inode_check_mode(const struct cred *cred, const struct inode *inode, int access);
int inode_permission(struct task *task, struct inode *inode, int access);
/* The owner, or a holder of CAP_FOWNER. */
bool inode_is_owned(const struct cred *cred, const struct inode *inode);

/* Keeps writers away from a running program. Returns 0, or -ETXTBSY if there is one. */
int inode_deny_write(struct inode *inode);
void inode_allow_write(struct inode *inode);
