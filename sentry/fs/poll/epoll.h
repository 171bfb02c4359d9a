/* epoll: a file that watches other files. A watch holds no reference to the file. */
#pragma once

#include <sys/epoll.h>

#include "sentry/fs/file.h"

/* For the whole sandbox: /proc/sys/fs/epoll/max_user_watches. */
#define EPOLL_WATCHES_MAX (1UL << 20)

/* Gives a reference or an error pointer. */
struct file *epoll_new(void);
bool file_is_epoll(const struct file *file);

/* As epoll_ctl(), for `target`, which is open as `fd`. Returns 0 or -errno. */
int epoll_control(struct file *file, int operation, struct file *target, int fd,
		  struct epoll_event event);

/* May block, unless the deadline is 0. Gives the count of events stored at `to`, or -errno. */
int epoll_collect(struct task *task, struct file *file, guest_addr to, int capacity,
		  nanoseconds deadline);

/* For epoll_shortcut.c. Each takes an epoll. */

/* Nothing but one descriptor leads to it. */
bool epoll_is_private(const struct file *file);
/* Counts the epoll_control() calls that succeeded. */
uint64_t epoll_changes(const struct file *file);
/* True if the next `count` additions can lack neither memory nor room. */
bool epoll_reserve(struct file *file, unsigned count);

enum epoll_standing {
	EPOLL_UNWATCHED,
	EPOLL_WATCHED,
	EPOLL_SPECIAL, /* a change may fail for other reasons than those two */
};

enum epoll_standing epoll_standing_of(struct file *file, const struct file *target, int fd);
