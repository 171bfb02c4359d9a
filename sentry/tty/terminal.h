/* What the parts of the terminal code share. */
#pragma once

#include <asm/termbits.h>
#include <sys/ioctl.h>

#include "sentry/fs/file.h"
#include "sentry/tty/tty.h"

struct process_group;
struct session;

/* The unit of VTIME. */
#define NS_PER_VTIME (NS_PER_SECOND / 10)

/* What differs between a pseudo-terminal and one of the host's. All may block but the last three.
 */
struct tty_driver {
	ssize_t (*read)(struct task *task, struct tty *tty, struct file_io *io);
	ssize_t (*write)(struct task *task, struct tty *tty, struct file_io *io);
	/* Optional. Brings `settings` and `window` up to date. Does not block. */
	void (*refresh)(struct tty *tty);
	/* `when` is TCSANOW, TCSADRAIN or TCSAFLUSH. */
	int (*configure)(struct tty *tty, const struct termios2 *settings, int when);
	int (*resize)(struct tty *tty, const struct winsize *window);
	/* The requests about queues: FIONREAD, TIOCOUTQ, TCFLSH and TCXONC. */
	long (*control)(struct task *task, struct tty *tty, unsigned request, guest_addr argument);

	unsigned (*poll)(struct tty *tty);
	/* Optional. `open_files` has changed. */
	void (*users_changed)(struct tty *tty);
	void (*release)(struct tty *tty);
};

struct tty {
	struct ref ref;
	const struct tty_driver *driver;
	struct waitq *changed; /* the driver's */
	unsigned index;
	struct inode *node; /* /dev/pts/INDEX */

	struct termios2 settings;
	struct winsize window;

	struct session *session;	  /* which it controls, and which holds a reference */
	struct process_group *foreground; /* counted */

	unsigned open_files;
	uint64_t hang_ups; /* a file that was opened before the latest is dead */
	bool disconnected; /* its other side is gone for good */
	bool locked;	   /* TIOCSPTLCK */
	bool exclusive;	   /* TIOCEXCL */
};

/* tty.c */

/* Prepares a zeroed terminal, with one reference, and gives it its node. 0 or -errno. */
int tty_init(struct tty *tty, const struct tty_driver *driver, struct waitq *changed, uid_t uid,
	     gid_t gid);
/* Completes the opening of a file on the terminal's node. Returns 0 or -errno. */
int tty_open(struct task *task, struct tty *tty, struct file *file);
/* May block. A new file on the terminal's node, with no check of its mode, or an error pointer. */
struct file *tty_open_node(struct task *task, struct tty *tty, int flags);
/* Kills every file that is open on it, and takes it from its session. */
void tty_hang_up(struct tty *tty);
/* Hangs up for good, and removes its node. */
void tty_disconnect(struct tty *tty);

static inline void tty_refresh(struct tty *tty)
{
	if (tty->driver->refresh)
		tty->driver->refresh(tty);
}

/* ioctl.c */

/* May block. The requests that both sides of a terminal share. */
long tty_ioctl(struct task *task, struct tty *tty, struct file *file, unsigned request,
	       guest_addr argument);

/* job_control.c */

/*
 * Whether the task may read (SIGTTIN) or change (SIGTTOU) the terminal. Returns 0 or -EIO, or
 * raises the signal and returns -ERESTARTSYS.
 */
int job_control_check(struct task *task, struct tty *tty, int signal);
void job_control_signal(struct tty *tty, int signal);
/* As a file is opened without O_NOCTTY: a leader with no terminal takes one that has no session. */
void job_control_offer(struct task *task, struct tty *tty);
void job_control_hang_up(struct tty *tty);
/* -ENOTTY for a request that is not about job control. A master answers any process. */
long job_control_ioctl(struct task *task, struct tty *tty, struct file *file, unsigned request,
		       guest_addr argument);

/* devpts.c */

/* Gives the terminal an index and a node. Returns 0, -ENOSPC or -ENOMEM. */
int devpts_add(struct tty *tty, uid_t uid, gid_t gid);
/* Takes the node's name away. Harmless if it is gone. */
void devpts_hide(struct tty *tty);
/* Also frees the index. */
void devpts_remove(struct tty *tty);
/* May block. A file on the terminal's node, for tty_open() to complete, or an error pointer. */
struct file *devpts_new_file(struct tty *tty, int flags);
