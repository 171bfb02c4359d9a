/*
 * Advisory locks. A lock's owner is a descriptor table for a POSIX lock, and an open file for an
 * OFD lock or flock().
 */
#pragma once

#include "sentry/fs/file.h"

/* May block. F_GETLK, F_SETLK and F_SETLKW, and their F_OFD_ forms, on the file open at `fd`. */
int locks_fcntl(struct task *task, struct file *file, int fd, int command, struct flock *request);
/* May block. As flock(), for an `operation` that is valid. */
int locks_flock(struct task *task, struct file *file, int operation);

/* Releases all that `owner` holds on the inode. */
void locks_drop_owner(struct inode *inode, const void *owner);

/* The text of /proc/locks. */
void locks_show(struct text *text);
