/* Files that live on the host: the gofer's exports, and descriptors that the sandbox inherited. */
#pragma once

#include "base/host_fd.h"
#include "gofer/protocol.h"

struct file;
struct file_io;
struct inode;
struct superblock;
struct task;

/*
 * May block. A file system for the gofer's export with this number, or an error pointer. Its root
 * is a directory or a single file.
 */
struct superblock *host_fs_create(unsigned export);

/*
 * Wraps an inherited descriptor, which is taken over: a pipe, socket, terminal, device or regular
 * file, blocking or not. Its host flags are never changed. Returns the file or an error pointer.
 * It can be reopened through /proc/PID/fd, and belongs to `uid` and `gid` if it is a pipe.
 */
struct file *host_file_import(int fd, uint32_t uid, uint32_t gid);

/* The host descriptor behind a file of either kind, or NULL for any other file. Borrowed. */
struct host_fd *host_file_descriptor(struct file *file);

/*
 * How to name a host file to the gofer: fills `target`, and `name` (NAME_MAX + 1 bytes)
 * with the string that goes first in the data. Returns 0, or -EXDEV if it is not a host file.
 */
int host_inode_target(struct inode *inode, struct gofer_target *target, char *name);
