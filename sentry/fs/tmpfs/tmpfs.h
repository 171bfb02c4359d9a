/*
 * The file system that lives in memory, "tmpfs". Mount options: size, nr_blocks, nr_inodes, mode,
 * uid and gid. It holds every kind of inode, device nodes too, so it also serves as /dev.
 */
#pragma once

#include <sys/mman.h>

#include "sentry/fs/file.h"

#ifndef MFD_NOEXEC_SEAL
#define MFD_NOEXEC_SEAL 0x8U
#define MFD_EXEC 0x10U
#endif

extern const struct filesystem_type tmpfs_type;

/* For an instance that is still empty, and is number `mount` among the sandbox's mounts. */
void tmpfs_use_pool(struct filesystem *fs, size_t mount);

/* May block. A file with no name in any directory, as memfd_create() makes. Or an error pointer. */
struct file *tmpfs_create_memfd(struct task *task, const char *name, unsigned flags);
