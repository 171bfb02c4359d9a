/* Open files of a host file system. Private to this folder. */
#pragma once

#include "sentry/fs/host/inode.h"

/* May block. The inode operations. */
int host_open(struct task *task, struct file *file);
struct host_fd *host_lock_descriptor(struct task *task, struct file *file, bool writable);

/* May block. The part of host_open() for a FIFO. */
int host_fifo_open(struct task *task, struct file *file);

/* May block. Has the gofer open it afresh. Returns a reference or an error pointer. */
struct host_fd *host_request_descriptor(struct dentry *dentry, uint64_t flags);

/* What the gofer is to open it with. */
int host_open_flags(const struct file *file);
/* Gives a file its operations, and a reference of its own to `fd`. Returns 0 or -ENOMEM. */
int host_file_attach(struct file *file, struct host_inode *inode, struct host_fd *fd);

/* For an inode that is open or has a reader. Returns 0 or -errno. */
int host_file_refresh(struct host_inode *inode);
/* May block. */
int host_file_truncate(struct task *task, struct file *file, off_t size);

/* Takes the inode's read-only descriptor out of the cache. */
void host_reader_forget(struct host_inode *inode);
