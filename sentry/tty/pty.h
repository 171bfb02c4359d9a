/* A pseudo-terminal. Its master is a file of its own kind; its slave is a `struct tty`. */
#pragma once

#include "sentry/tty/discipline.h"

/* How much each side may read and write. A side is woken when one of its levels rises. */
struct pty_levels {
	size_t input, output_room;
	size_t output, key_room;
};

struct pty {
	struct tty tty;
	struct discipline line;
	struct waitq slave_changed, master_changed;
	struct pty_levels levels;
	bool abandoned;	     /* the slave has been open, and is not now */
	bool packet_mode;    /* TIOCPKT */
	bool master_stopped; /* tcflow() on the master */
};

/* A locked pseudo-terminal that belongs to the task, or an error pointer. */
struct pty *pty_new(const struct task *task);

/* Takes in waiting keys, and tells both sides what they may now do. */
void pty_settle(struct pty *pty);

/*
 * May block. Called with the outcome of each step of a write; `burst` starts at 0. Bytes that the
 * discipline discards never fill it, so a long write of them must pause for signals and for other
 * tasks. Returns `step`, or -ERESTARTSYS.
 */
ssize_t pty_pace(struct task *task, size_t *burst, ssize_t step);

/* Whether a master in packet mode has a change of state to read. */
static inline bool pty_has_news(const struct pty *pty)
{
	return pty->packet_mode && pty->line.news;
}

/* How many more keys the master may write now. */
static inline size_t pty_key_room(const struct pty *pty)
{
	return pty->master_stopped ? 0 : DISCIPLINE_BACKLOG - pty->line.keys.length;
}
