/* Pipes, and FIFOs, which are pipes with a name. */
#pragma once

#include "base/compiler.h"

struct file;
struct task;

/* A one-way byte queue. It lasts as long as a file is open on it. */
struct pipe;

/* The most that F_SETPIPE_SZ grants without CAP_SYS_RESOURCE: /proc/sys/fs/pipe-max-size. */
#define PIPE_MAX_SIZE (1U << 20)

/* In pages, for the whole sandbox. Past the first, new pipes are small and none may grow. */
#define PIPE_PAGES_SOFT_LIMIT 16384UL
#define PIPE_PAGES_HARD_LIMIT (1UL << 18)

/* Gives the read end and the write end. `flags` are O_NONBLOCK and O_DIRECT. 0 or -errno. */
int pipe_create(struct task *task, int flags, struct file *ends[2]);

/*
 * Opens an S_IFIFO inode of any file system, once permission has been checked. The file has its
 * flags and inode; this gives it its operations. The inode's `pipe` is NULL while nothing has it
 * open. May block, for the other end. Returns 0 or -errno, and then leaves the file as it was.
 */
int fifo_open(struct task *task, struct file *file);
