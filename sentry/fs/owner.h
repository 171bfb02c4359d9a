/* Who is signalled for an open file: F_SETOWN, F_SETSIG and O_ASYNC. Nothing here blocks. */
#pragma once

#include "sentry/fs/file.h"

/* F_SETOWN_EX and F_GETOWN_EX. Setting returns 0 or -errno. */
int file_owner_set(struct task *task, struct file *file, struct f_owner_ex who);
struct f_owner_ex file_owner_get(const struct file *file);
/* F_SETOWN and F_GETOWN, where a negative id is a process group. */
int file_owner_set_id(struct task *task, struct file *file, int id);
int file_owner_get_id(const struct file *file);
/* Makes the task's process the owner, unless there is one. Returns 0 or -ENOMEM. */
int file_owner_claim(struct task *task, struct file *file);

/* F_SETSIG and F_GETSIG. */
int file_owner_set_signal(struct file *file, int signo);
int file_owner_get_signal(const struct file *file);

/* Sets or clears O_ASYNC, for a file that announces its events. Returns 0 or -ENOMEM. */
int file_owner_set_async(struct file *file, int fd, bool enabled);

/* Sends SIGIO or its replacement. `reason` is an si_code, POLL_IN and so on. */
void file_owner_signal(struct file *file, int fd, int reason);
/* Sends SIGURG, for out-of-band data. */
void file_owner_signal_urgent(struct file *file);

void file_owner_release(struct file *file);
