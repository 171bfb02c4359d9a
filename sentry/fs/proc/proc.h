/* The proc file system, as the rest of the sentry sees it. See entry.h for adding a file. */
#pragma once

struct file;

/* The leader that an open /proc/PID names. Not a reference. Or -EBADF or -ESRCH as a pointer. */
struct task *proc_directory_task(const struct file *file);
