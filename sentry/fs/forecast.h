/* Answers prepared for the calls that usually follow an open(), so that the stub can give them. */
#pragma once

#include "platform/shortcuts.h"

struct task;

/* What a task did with the last file of a kind that it opened. */
struct file_habit {
	bool skips_stat;
	uint32_t bytes_read; /* from the start; FORECAST_CONTENT_MAX for all */
};

struct forecast_history {
	int fd;
	bool following;	  /* `fd` is the file that the task opened last */
	bool just_opened; /* by the present syscall */
	struct file_habit with_files, with_directories;
};

/* The present syscall has opened `fd`. */
void forecast_follow(struct task *task, int fd);
/* May block. After a syscall, as the last thing before the guest runs again. */
void forecast_make(struct task *task);
/* Before anything else, once the guest has stopped: carries out what the stub has answered. */
void forecast_settle(struct task *task, const struct forecast_use *use);
