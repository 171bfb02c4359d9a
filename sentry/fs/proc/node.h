/*
 * The inodes of proc, sysfs and cgroup2. Each is made by a lookup and lives as long as its dentry
 * is cached. One that belongs to a task holds no reference to it, so the cache keeps no dead
 * process in memory: it knows the task by number and time of birth.
 */
#pragma once

#include "sentry/fs/file.h"
#include "sentry/fs/proc/entry.h"
#include "sentry/task/task.h"

#define DIRECTORY_MODE (S_IFDIR | 0555)
#define LINK_MODE (S_IFLNK | 0777)

struct proc_node {
	struct inode inode;
	/* The content of a generated file, or the text of a link. Both may block. */
	int (*show)(struct task *reader, struct proc_node *node, struct text *text);
	int (*store)(struct task *writer, struct proc_node *node, const char *text);

	/* In the fixed tree: an entry at or below the node, and the node's share of its path. */
	struct proc_entry entry;
	size_t path_length;

	/* In a task's directory, where `tid` is not 0. */
	pid_t tid;
	nanoseconds start_time;
	bool one_thread; /* it is under task/ */
	const struct task_entry *kind;
	int fd; /* for the entries of fd/ and fdinfo/; otherwise -1 */

	size_t tasks_added; /* to the root or a task/, since the last sweep of ended ones */
};

static inline struct proc_node *proc_node_of(const struct inode *inode)
{
	return container_of(inode, struct proc_node, inode);
}

/* NULL without memory. */
struct proc_node *proc_node_new(struct filesystem *fs, const struct inode_ops *ops,
				const struct file_ops *file_ops, mode_t mode, uint64_t number);
/* Ends a lookup. Takes over `node`, which may be NULL for want of memory. */
struct dentry *proc_node_found(struct dentry *directory, const char *name, struct proc_node *node);

/* Operations that go through `show` and `store`. */
extern const struct file_ops proc_generated_ops;
int proc_node_open(struct task *task, struct file *file);
ssize_t proc_node_readlink(struct task *task, struct dentry *link, char *buffer, size_t size);

/* A name that is a decimal number in its shortest form, or -1. */
int proc_parse_name(const char *name);
/* listing_add() for such a name, after `prefix`. */
bool proc_list_number(struct listing *listing, const char *prefix, int name, uint64_t number,
		      unsigned type, off_t next);
/* What was written to a file that holds a number. Returns 0 or -EINVAL. */
int proc_parse_number(const char *text, long minimum, long maximum, long *result);
/* As "0-3,8". */
void proc_print_cpu_list(struct text *text, const cpu_set_t *cpus);
/* As "00000001,0000000f". */
void proc_print_cpu_mask(struct text *text, const cpu_set_t *cpus);

/* The fixed tree, made of every PROC_TABLE. */

/* The directory that holds the entries under `path`. NULL without memory. */
struct proc_node *proc_tree_directory(struct filesystem *fs, const char *path);
struct dentry *proc_tree_lookup(struct task *task, struct dentry *directory, const char *name,
				const char *rest);
/* Uses the positions below PROC_TREE_END. Returns 0. */
int proc_tree_list(struct task *task, struct file *directory, struct listing *listing);
#define PROC_TREE_END (1L << 24)

/* A file system whose root is the directory at `path`, or an error pointer. */
struct filesystem *proc_tree_mount(const struct filesystem_type *type,
				   const struct filesystem_ops *ops, const char *path);
