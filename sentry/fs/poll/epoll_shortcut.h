/*
 * Event loops change their watches several times for each message. While one task alone can see an
 * epoll, nothing can tell when between two of its stops a change is made. So its stub may answer
 * those that are sure to succeed, and the sentry makes them at the next stop. Nothing here blocks.
 */
#pragma once

#include "base/compiler.h"

struct task;

struct epoll_shortcut {
	bool open;
	int epoll_fd;
	unsigned applied;	    /* of the changes in the backlog */
	uint64_t changes, removals; /* the epoll's and the descriptor table's, as last seen */
};

/* After an epoll_ctl() that succeeded: the stub may make the next one for this descriptor. */
void epoll_shortcut_learn(struct task *task, int epoll_fd, int fd);

/* Before a task with an open shortcut runs, and after it has stopped. */
void epoll_shortcut_review(struct task *task);
void epoll_shortcut_settle(struct task *task);

/* Before one of its files is given to another task. It may be running. */
void epoll_shortcut_revoke(struct task *task);
