/*
 * The file system that lives in memory. A small file's bytes are in the sentry's heap; a file moves
 * to a host memfd when it grows large or is mapped. Mount options: size, nr_blocks, nr_inodes,
 * mode, uid and gid. It holds every kind of inode, device nodes too, so it also serves as /dev.
 */
#pragma once

#include "sentry/mm/usercopy.h"

struct file;
struct filesystem_type;

extern const struct filesystem_type tmpfs_type;

/* May block. A file with no name in any directory, as memfd_create() makes. Or an error pointer. */
struct file *tmpfs_create_memfd(struct task *task, const char *name, unsigned flags);

/* F_ADD_SEALS and F_GET_SEALS, on a file of any kind. */
long tmpfs_add_seals(struct file *file, unsigned seals);
long tmpfs_get_seals(struct file *file);
