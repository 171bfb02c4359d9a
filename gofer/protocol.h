/*
 * What the sentry may ask of the gofer.
 *
 * A request is a header, the handles that the sentry has finished with, a body of fixed size and
 * any data. A reply is a result, any data and at most one descriptor. Names in data end with a NUL.
 * gofer/lane.h says how they travel.
 */
#pragma once

#include <limits.h>

#include "base/compiler.h"

#define GOFER_LANES 15
#define GOFER_BODY_MAX 256
#define GOFER_DATA_MAX (66UL << 10) /* the largest extended attribute, and two names */
#define GOFER_RELEASES_MAX 64

/* Names a directory or a pinned file. Each time that one is received it must be released. */
typedef uint64_t gofer_handle;
#define GOFER_NO_HANDLE 0

enum gofer_op {
	GOFER_NOTHING, /* carries releases alone */
	GOFER_HELLO, /* -> gofer_terms, and the inotify descriptor for every directory handed out */
	GOFER_ATTACH,	   /* gofer_attach -> gofer_entry */
	GOFER_WALK,	   /* gofer_target, names -> gofer_walked */
	GOFER_LIST,	   /* gofer_list, an empty name -> gofer_listed, records */
	GOFER_STAT,	   /* gofer_target, name -> gofer_attributes */
	GOFER_STATFS,	   /* gofer_target, name -> struct statfs */
	GOFER_READLINK,	   /* gofer_target, name -> the link's text */
	GOFER_OPEN,	   /* gofer_open, name -> gofer_attributes, descriptor */
	GOFER_CREATE,	   /* gofer_create, name, link text -> gofer_entry, descriptor if opened */
	GOFER_LINK,	   /* gofer_move, name, new name -> gofer_attributes */
	GOFER_RENAME,	   /* gofer_move, name, new name -> gofer_handle of a pinned victim */
	GOFER_REMOVE,	   /* gofer_remove, name -> gofer_handle of a pinned victim */
	GOFER_SETATTR,	   /* gofer_setattr, name -> gofer_attributes */
	GOFER_SYNC,	   /* gofer_sync, name */
	GOFER_GETXATTR,	   /* gofer_xattr, name, key -> the value */
	GOFER_LISTXATTR,   /* gofer_xattr, name -> the keys */
	GOFER_SETXATTR,	   /* gofer_xattr, name, key, value */
	GOFER_REMOVEXATTR, /* gofer_xattr, name, key */
	GOFER_HOST_TEXT,   /* gofer_host_text -> the next piece, short at the end */
	GOFER_STUB_FACTS,  /* gofer_stub -> gofer_stub_facts */
	GOFER_STUB_PAGES,  /* gofer_stub_pages -> a byte of GOFER_PAGE_* for each */
	GOFER_EXEC,	   /* gofer_target, name if it has a handle, path, arguments if any */
	GOFER_LIMIT_REACHED, /* the sentry has begun to refuse writes */
	GOFER_POOL_FILE,     /* gofer_pool -> the descriptor of a new file; ENOENT with no pool */

	GOFER_SOCKET_FIRST = 32, /* sixteen numbers for the socket operations */
	GOFER_OP_LIMIT = 48
};

struct gofer_request_header {
	uint16_t op;
	uint16_t releases;
	int32_t cpu; /* where the sentry's thread is waiting */
};

#define GOFER_REQUEST_MAX                                                                  \
	(sizeof(struct gofer_request_header) + GOFER_RELEASES_MAX * sizeof(gofer_handle) + \
	 GOFER_BODY_MAX + GOFER_DATA_MAX)

#define GOFER_ARGUMENTS_MAX 1000

struct gofer_terms {
	uint64_t write_limit; /* in bytes, or 0 for none */
	uint64_t report_execs;
};

struct gofer_time {
	int64_t seconds;
	int64_t nanoseconds;
};

struct gofer_attributes {
	uint64_t device, inode, represented_device;
	uint64_t birth; /* in nanoseconds, or 0; tells apart the users of one inode number */
	uint64_t size, blocks;
	struct gofer_time accessed, modified, changed;
	uint32_t mode, links, uid, gid, block_size;
	uint32_t flags; /* STATX_ATTR_* */
};

/* The file that the first name in the data has in `handle`, or for an empty name `handle`'s own. */
struct gofer_target {
	gofer_handle handle;
	uint64_t inode; /* if not 0, a name that now means another file gives ESTALE */
};

#define GOFER_UNWATCHED (-1)

struct gofer_entry {
	struct gofer_attributes attributes;
	gofer_handle handle; /* for a directory, an export or a file without a name */
	int32_t watch;	     /* of a directory or an export, set before the attributes were read */
	uint32_t empty;	     /* a directory just made still held nothing once it was watched */
};

struct gofer_attach {
	uint64_t export;
};

#define GOFER_WALK_MAX 12

/* A walk ends at the first name that is not a directory's. */
struct gofer_walked {
	uint32_t count;
	int32_t error; /* for the name after the last entry, or 0 if it was not looked up */
	struct gofer_entry entries[GOFER_WALK_MAX];
	char link[]; /* the text of a last entry that is a symbolic link */
};

struct gofer_list {
	gofer_handle directory;
	int64_t position; /* 0, or the last reply's */
	uint64_t names_only;
};

/* Records follow one another at multiples of 8 bytes. "." and ".." are left out. */
struct gofer_list_record {
	struct gofer_attributes attributes; /* only the type and inode if `links` is 0 */
	char name[];
};

static inline size_t gofer_list_record_size(size_t name_length)
{
	return align_up(sizeof(struct gofer_list_record) + name_length + 1, 8);
}

struct gofer_listed {
	int64_t position;
	uint32_t count;
	uint16_t finished;
	uint16_t filtered; /* names were left out, and asking for one is to be heard of */
};

/* Opens a regular file, or a FIFO without waiting for its other end. */
struct gofer_open {
	struct gofer_target target;
	uint64_t flags; /* an access mode, O_TRUNC and GOFER_OPEN_TO_RUN */
};

/* GOFER_EXEC follows, so that is when to ask the user. */
#define GOFER_OPEN_TO_RUN (1UL << 32)
/* As the result: each open of this file is to be a request. */
#define GOFER_DO_NOT_CACHE 1

/* Makes a file of any type. It never exists before; a regular one without a name is O_TMPFILE's. */
struct gofer_create {
	gofer_handle directory;
	uint64_t represented_device;
	uint32_t mode, uid, gid;
	uint32_t flags; /* a regular file's access mode */
};

/* The removed file is still in use: give it a handle, since it is about to have no name. */
#define GOFER_PIN_VICTIM (1U << 31)

struct gofer_move {
	struct gofer_target from;
	gofer_handle to;
	uint64_t flags; /* RENAME_NOREPLACE, RENAME_EXCHANGE, GOFER_PIN_VICTIM */
};

struct gofer_remove {
	gofer_handle directory;
	uint64_t flags; /* AT_REMOVEDIR, GOFER_PIN_VICTIM */
};

enum {
	GOFER_SET_OWNER = 1 << 0, /* an id of -1 stays */
	GOFER_SET_MODE = 1 << 1,
	GOFER_SET_SIZE = 1 << 2,
	GOFER_SET_TIMES = 1 << 3, /* UTIME_NOW and UTIME_OMIT apply */
};

struct gofer_setattr {
	struct gofer_target target;
	uint32_t which, mode, uid, gid;
	int64_t size;
	struct gofer_time accessed, modified;
};

struct gofer_sync {
	struct gofer_target target;
	uint64_t whole_file_system;
};

struct gofer_xattr {
	struct gofer_target target;
	uint32_t size;	/* room for the answer; with none, the result is the size needed */
	uint32_t flags; /* XATTR_CREATE, XATTR_REPLACE */
};

/* The host tmpfs that holds the pages of one of the sentry's. */
struct gofer_pool {
	uint64_t mount; /* its place among the sandbox's mounts */
};

/* The files of the host's /proc that any container can read, and one of its cgroup. */
enum gofer_text {
	GOFER_TEXT_CPUINFO,
	GOFER_TEXT_LOADAVG,
	GOFER_TEXT_MEMINFO,
	GOFER_TEXT_STAT,
	GOFER_TEXT_VMSTAT,
	GOFER_TEXT_MEMORY_IN_USE, /* by the sandbox's cgroup, in bytes; EIO if it has none */
};

struct gofer_host_text {
	uint32_t which, offset;
};

struct gofer_stub {
	int64_t pid; /* in the sentry's pid namespace */
};

struct gofer_stub_facts {
	uint64_t resident_kib, peak_resident_kib, anonymous_kib, file_kib, shared_kib, swapped_kib;
	uint64_t minor_faults, major_faults, voluntary_switches, forced_switches;
	uint64_t running; /* on a CPU, or waiting for one */
};

#define GOFER_STUB_PAGES_MAX 65536

struct gofer_stub_pages {
	struct gofer_stub stub;
	uint64_t first_page, count;
};

/* The top byte of an entry in Linux's pagemap. */
enum {
	GOFER_PAGE_EXCLUSIVE = 0x01,
	GOFER_PAGE_FILE_OR_SHARED = 0x20,
	GOFER_PAGE_SWAPPED = 0x40,
	GOFER_PAGE_PRESENT = 0x80,
};
