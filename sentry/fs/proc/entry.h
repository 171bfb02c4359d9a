/*
 * Generated files in /proc and /sys. A module declares its own, anywhere in the sentry, and nothing
 * is done about them until a guest looks. The directories on the way come into being by themselves.
 *
 *	PROC_FILE(tcp, "/proc/net/tcp", .show = show_tcp);
 *	PROC_FILE(backlog, "/proc/sys/net/core/somaxconn", PROC_NUMBER(&backlog_limit, 0, INT_MAX));
 *	PROC_FILE(limit, "/proc/sys/fs/nr_open", .fixed = "1048576\n");
 */
#pragma once

#include <sys/types.h>

#include "base/text.h"

struct task;

/* One of `show`, `fixed`, `number` and `link` is set; with none, it is an empty directory. */
struct proc_entry {
	const char *path; /* a component that ends with '#' is there once for each CPU */
	/* May block. Runs for a read at offset 0, or the first read. Returns 0 or -errno. */
	int (*show)(struct task *task, const struct proc_entry *entry, struct text *text);
	/* May block. `text` is one write, terminated and without its newline. Returns 0 or -errno.
	 */
	int (*store)(struct task *task, const struct proc_entry *entry, const char *text);
	const char *fixed;
	const char *link;
	long *number, minimum, maximum; /* readable and writable */
	const void *argument;		/* for `show` and `store` */
	unsigned cpu; /* what the '#' stands for, in the copy that they are given */
	mode_t mode;  /* 0 for 0644 if it can be written, else 0444; S_IFLNK shows a link */
};

#define PROC_NUMBER(variable, least, most) \
	.number = (variable), .minimum = (least), .maximum = (most)

/* A read-only number that is a constant of the sentry's. */
#define PROC_CONSTANT(value) .show = proc_show_constant, .maximum = (value)
int proc_show_constant(struct task *task, const struct proc_entry *entry, struct text *text);

/* A whole array of entries. */
#define PROC_TABLE(table)                                                                 \
	static const struct proc_table proc_table_##table = { table, ARRAY_SIZE(table) }; \
	static const struct proc_table *const proc_link_##table                           \
		__attribute__((used, section("proc_tables"))) = &proc_table_##table

#define PROC_FILE(name, ...)                                                      \
	static const struct proc_entry proc_entry_##name[] = { { __VA_ARGS__ } }; \
	PROC_TABLE(proc_entry_##name)

struct proc_table {
	const struct proc_entry *entries;
	size_t count;
};

/*
 * Sets a sysctl such as "kernel.shmmax" for the container's configuration. May block. Returns 0,
 * -ENOENT, -EPERM if it cannot be changed, or -EINVAL.
 */
int proc_set_sysctl(struct task *task, const char *name, const char *value);
