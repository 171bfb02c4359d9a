/* The entries of /proc/PID and /proc/PID/task/TID. */
#pragma once

#include "sentry/fs/proc/node.h"

/* Who is looking at which task. The caller holds a reference to `target`. */
struct task_view {
	struct task *reader, *target;
	const struct proc_node *node;
};

struct task_entry {
	const char *name; /* NULL ends a directory's array */
	mode_t mode;
	bool guarded; /* only for those who may inspect the task */

	/* A generated file, or the text of a link. Both may block, and return 0 or -errno. */
	int (*show)(const struct task_view *view, struct text *text);
	int (*store)(const struct task_view *view, const char *text);
	/* Or a file whose text never changes. */
	const char *fixed;
	/* Or a file of another kind, whose `private` is the exec_count at which it was opened. */
	const struct file_ops *file_ops;
	/* A magic link: where it leads, NULL or an error pointer. Not a reference. */
	const struct path *(*leads_to)(const struct task_view *view);

	/* A directory has one of these. */
	const struct task_entry *children;
	const struct task_entry *each_descriptor, *each_thread;
	const char *tree; /* a directory of the fixed tree */
};

extern const struct task_entry proc_process_directory;

/* The task that a node belongs to, or NULL once it has been reaped. Not a reference. */
struct task *proc_node_task(const struct proc_node *node);

/* That of the thread under task/, and else of its whole process. */
struct usage proc_view_usage(const struct task_view *view);

/* Groups of entries, each in a file of its own. */

int proc_show_stat(const struct task_view *view, struct text *text);
int proc_show_statm(const struct task_view *view, struct text *text);
int proc_show_status(const struct task_view *view, struct text *text);

int proc_show_cmdline(const struct task_view *view, struct text *text);
int proc_show_environ(const struct task_view *view, struct text *text);
int proc_show_auxv(const struct task_view *view, struct text *text);
int proc_show_maps(const struct task_view *view, struct text *text);
int proc_show_smaps(const struct task_view *view, struct text *text);
extern const struct file_ops proc_memory_ops;

extern const struct task_entry proc_namespace_links[];
