/* Files that live on the host: the gofer's exports, and descriptors that the sandbox inherited. */
#pragma once

#include "gofer/protocol.h"
#include "sentry/fs/file.h"

/*
 * May block. A file system for the gofer's export with this number, or an error pointer. Its root
 * is a directory or a single file. `type_name`, which is copied, is what /proc/mounts shows.
 */
struct filesystem *host_fs_create(unsigned export, const char *type_name);

/*
 * Wraps an inherited descriptor, which is taken over: a pipe, socket, terminal, device or regular
 * file, blocking or not. Its host flags are never changed. Returns the file or an error pointer.
 * It can be reopened through /proc/PID/fd, and seems to belong to `uid` and `gid`.
 */
struct file *host_file_import(struct task *task, int fd, uid_t uid, gid_t gid);

/*
 * How to name a file to the gofer: fills `target`, and `name` (NAME_MAX + 1 bytes) with the string
 * that goes first in the data. Returns 0, -EXDEV if it is no host file, or -ESTALE.
 */
int host_dentry_target(struct dentry *dentry, struct gofer_target *target, char *name);
