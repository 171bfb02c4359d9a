/* An open file: what a descriptor names, shared by dup() and fork(). */
#pragma once

#include <dirent.h>
#include <poll.h>

#include "base/host_fd.h"
#include "sentry/fs/path.h"
#include "sentry/mm/usercopy.h"
#include "sentry/task/wait.h"

struct file;

/* The C library defines O_LARGEFILE as 0, but Linux shows this bit. */
#define LINUX_O_LARGEFILE 0100000

/* One read or write. */
struct file_io {
	struct guest_iov *iov;
	off_t offset; /* where a seekable file is read or written; the operation advances it */
	bool nonblock, append;
	bool at_position; /* `offset` is the file's position, not one that the caller chose */
};

/* One getdents. */
struct listing {
	off_t position; /* where to go on from; 0 is the start */
	/* Private. */
	char *buffer;
	size_t size, used;
	bool old_format, full;
};

/*
 * Adds an entry of `type` (DT_*) and moves the position to `next`. Returns false, having done
 * neither, when there is no room.
 */
bool listing_add(struct listing *listing, const char *name, uint64_t number, unsigned type,
		 off_t next);
/* Adds "." and ".." if they are due, at 0 and 1. If it returns true, the position is 2 or more. */
bool listing_add_dots(struct listing *listing, struct file *directory);
#define LISTING_FIRST 2

/* A missing operation gives the errno that Linux gives. All may block but the last five. */
struct file_ops {
	/*
	 * It has a position, and pread() works. The VFS serialises the users of the position, and
	 * for a regular file applies RLIMIT_FSIZE and clears set-id bits; the file system sets
	 * mtime. An appending write leaves io->offset at the new end.
	 */
	bool seekable;
	/* It may be read ahead of time and closed late, to no effect. See forecast.c. */
	bool foreseeable;

	ssize_t (*read)(struct task *task, struct file *file, struct file_io *io);
	ssize_t (*write)(struct task *task, struct file *file, struct file_io *io);
	/* -ENOTTY for a request that it does not know. */
	long (*ioctl)(struct task *task, struct file *file, unsigned request, guest_addr argument);
	/* A reference to the host file behind a mapping, with no more rights than `file` has. */
	struct host_fd *(*map)(struct task *task, struct file *file, bool shared);
	/* Returns the new position, for the VFS to store. The default is file_seek_by_size(). */
	off_t (*seek)(struct task *task, struct file *file, off_t offset, int whence);
	/* Calls listing_add() from listing->position on, "." and ".." included. */
	int (*list)(struct task *task, struct file *file, struct listing *listing);
	/* Without it fsync() succeeds on an in-memory file system, and elsewhere gives EINVAL. */
	int (*sync)(struct task *task, struct file *file, bool data_only);
	int (*allocate)(struct task *task, struct file *file, int mode, off_t offset, off_t length);
	/* The commands that the VFS does not know: pipe sizes and seals. */
	long (*fcntl)(struct task *task, struct file *file, int command, uint64_t argument);

	/* The host file or socket whose bytes these are, for sendfile(), or NULL. A reference. */
	struct host_fd *(*host_fd)(struct file *file);
	/* Appends its own lines of /proc/PID/fdinfo. */
	void (*describe)(struct file *file, struct text *text);
	/* The poll events that hold now. */
	unsigned (*poll)(struct file *file);
	/* The one queue on which changes to them are announced. It lasts as long as the file. */
	struct waitq *(*poll_queue)(struct file *file);
	void (*release)(struct file *file);
};

struct file {
	struct ref ref;
	const struct file_ops *ops;
	void *private;
	int flags; /* O_* */
	off_t position;
	bool readable, writable;
	struct path path;
	struct inode *inode; /* the path's; a reference */
	/* Woken as the last reference goes, before `release`. Each waiter must remove itself. */
	struct waitq closing;

	/* The VFS's own. */
	struct mutex position_lock;
	struct file_owner *owner;
	bool opened;  /* `release` is due */
	bool counted; /* among the inode's readers or writers */
	bool created; /* opening it made it */
	bool to_run;  /* opened by execve() */
	struct list dying;
};

/*
 * These make an open file outside the tree of names, or give an error pointer, in which case
 * `release` is not called. `flags` has the access mode and perhaps O_NONBLOCK.
 */
/* Shown as "anon_inode:NAME", for a `name` such as "[eventfd]". */
struct file *file_new_anonymous(const char *name, const struct file_ops *ops, void *private,
				int flags);
/*
 * Takes a reference of its own to `inode`. Shown as `label`, such as "/memfd:x (deleted)", or if
 * that is NULL as "pipe:[N]" or "socket:[N]".
 */
struct file *file_new_unnamed(struct inode *inode, const char *label, const struct file_ops *ops,
			      void *private, int flags);
/* The same at a path that exists, with no permission check and no `open` operation. */
struct file *file_new_at(const struct path *path, const struct file_ops *ops, void *private,
			 int flags);

/* The VFS's own: a file that is not open yet, or an error pointer; and giving it its path. */
struct file *file_allocate_blank(int flags);
void file_set_path(struct file *file, const struct path *path);

/* Accepts NULL. Files that a `release` drops are released after it, so chains do not recurse. */
void file_put(struct file *file);

static inline struct file *file_get(struct file *file)
{
	ref_get(&file->ref);
	return file;
}

DEFINE_CLEANUP(struct file, file_put)
#define scoped_file scoped(file_put)

/* How many files are open in the sandbox, and how many may be. */
size_t file_count(void);
#define FILE_COUNT_MAX (1UL << 20)

/* Returns how many of `size` bytes RLIMIT_FSIZE lets be written there, or -EFBIG. */
ssize_t file_limit_write(struct task *task, off_t offset, size_t size);

/* For `offset` below: use the file's position, and advance it. */
#define AT_POSITION ((off_t)-1)

/* Whether the file can be read or written there at all. Returns 0 or -errno. */
int file_check_transfer(const struct file *file, off_t offset, bool writes);
/* May block. As preadv2() and pwritev2(), with every check; `flags` are RWF_*. */
ssize_t file_read(struct task *task, struct file *file, struct guest_iov *to, off_t offset,
		  int flags);
ssize_t file_write(struct task *task, struct file *file, struct guest_iov *from, off_t offset,
		   int flags);
/* May block. The same with the sentry's own memory. */
ssize_t file_read_buffer(struct task *task, struct file *file, void *to, size_t size, off_t offset);
ssize_t file_write_buffer(struct task *task, struct file *file, const void *from, size_t size,
			  off_t offset);
/* May block. As copy_file_range(). */
ssize_t file_copy_range(struct task *task, struct file *in, off_t in_offset, struct file *out,
			off_t out_offset, size_t size);
/* May block. As getdents64(), or getdents() with `old_format`. */
ssize_t file_list(struct task *task, struct file *file, guest_addr to, size_t size,
		  bool old_format);
/* May block. As lseek(), fsync() and fallocate(). */
off_t file_seek(struct task *task, struct file *file, off_t offset, int whence);
int file_sync(struct task *task, struct file *file, bool data_only);
int file_allocate(struct task *task, struct file *file, int mode, off_t offset, off_t length);

/* May block. How many pages between two offsets of an in-memory file are not holes, or -errno. */
long file_count_resident(struct task *task, struct file *file, off_t start, off_t end);

/* `seek` operations: by inode->attr.size, with no holes; and one that stays where it is. */
off_t file_seek_by_size(struct task *task, struct file *file, off_t offset, int whence);
off_t file_seek_nowhere(struct task *task, struct file *file, off_t offset, int whence);

#define POLL_ALWAYS_READY (POLLIN | POLLOUT | POLLRDNORM | POLLWRNORM)

static inline unsigned file_poll(struct file *file)
{
	return file->ops->poll ? file->ops->poll(file) : POLL_ALWAYS_READY;
}

bool file_read_sets_atime(const struct file *file);
/* Updates an in-memory file's atime as its mount asks. Reads do this by themselves. */
void file_accessed(struct file *file);

/* The `file_ops` of a directory in an in-memory file system. */
extern const struct file_ops memory_directory_ops;
