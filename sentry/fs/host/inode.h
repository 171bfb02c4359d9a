/* The inodes of a host file system. Private to this folder. */
#pragma once

#include <string.h>

#include "gofer/client/client.h"
#include "sentry/fs/host/host.h"

struct host_fs {
	struct filesystem fs;
	struct filesystem_type type;
	struct hash_table inodes;
	bool root_changed; /* no lookup ever refreshes the root, so catching up has to */
	struct list link;
};

struct host_inode {
	struct inode inode;
	struct hash_link by_number;
	bool hashed;	     /* until its last name is gone, and its number may be reused */
	bool fresh;	     /* inode.attr is what the host would say */
	gofer_handle handle; /* see gofer_entry */
	uint64_t serial;
	char *link_text; /* or NULL if it is not known */
	enum {
		XATTRS_UNKNOWN,
		XATTRS_NONE,
		XATTRS_SOME
	} xattrs;

	struct mutex mode_lock; /* see writing.c */

	/* watch.c */
	int watch;
	struct hash_link by_watch;
	uint64_t changed_at; /* the host_moment() of its last event */
	unsigned own_work;   /* how many guest calls are changing its content or attributes */
	bool closed;	     /* by a guest writer, since its last IN_CLOSE_WRITE */

	/* names.c */
	struct host_names *names; /* all that the directory holds, or NULL */
	uint32_t lone_requests;	  /* about files in it, since it was last listed */
	uint32_t names_seen;	  /* by the last attempt to list it */

	/* file.c */
	struct host_fd *reader; /* shared by all who only read */
	bool never_cached;
	struct list reader_link, open_files;
};

extern const struct inode_ops host_inode_ops;
extern struct list host_file_systems;

static inline struct host_inode *host_inode_of(struct inode *inode)
{
	return container_of(inode, struct host_inode, inode);
}

static inline struct host_fs *host_fs_of(struct filesystem *fs)
{
	return container_of(fs, struct host_fs, fs);
}

static inline bool host_inode_is_watched(const struct host_inode *inode)
{
	return inode->watch != GOFER_UNWATCHED;
}

/* Finds or makes the inode, and takes over the entry's handle. A reference, or an error pointer. */
struct inode *host_inode_get(struct filesystem *fs, const struct gofer_entry *entry);
/*
 * The same for a file that a request has made, given host_inode_serial() from before the request.
 * An older inode with its number is of a file whose removal has yet to be heard of.
 */
struct inode *host_inode_get_new(struct filesystem *fs, const struct gofer_entry *entry,
				 uint64_t serial);
uint64_t host_inode_serial(void);
/* Its attributes are no longer fresh. */
void host_inode_doubt(struct host_inode *inode);
void host_inode_update(struct host_inode *inode, const struct gofer_attributes *attributes);
/* One of its names is gone. Takes over `pin`, which may be GOFER_NO_HANDLE. */
void host_inode_unlinked(struct host_inode *inode, gofer_handle pin);

/* Returns 0 or -errno. */
int host_fstat(int fd, struct gofer_attributes *attributes);
struct attributes host_attributes(const struct gofer_attributes *attributes);

static inline struct iovec host_string(const char *string)
{
	return (struct iovec){ (void *)string, strlen(string) + 1 };
}

/*
 * May block. Makes a request about a file, after filling in `target`, which is in the body, and the
 * first part of the data. Gives -ESTALE if the host has taken the name away.
 */
long host_call_on(struct dentry *dentry, struct gofer_target *target, struct gofer_call *call);
