/*
 * Terminals, as the rest of the sentry sees them: pseudo-terminals, which live wholly here, and
 * terminals of the host, whose line discipline is the host's and whose job control is ours.
 *
 * A session's `tty` belongs to this module: it is set, cleared and counted only here.
 */
#pragma once

#include <sys/types.h>

#include "base/cleanup.h"

struct file;
struct process;
struct task;
struct tty;

/* /proc/sys/kernel/pty/max. */
#define TTY_COUNT_MAX 4096

/*
 * Opens a new terminal, /dev/pts/N, on top of `host`, a file that wraps a host terminal, whose
 * descriptor is `host_number`. Takes a reference of its own to `host`. The node belongs to `owner`.
 * One that is opened before any process exists is also /dev/console. May block. Returns a
 * read-write file or an error pointer.
 */
struct file *tty_open_host(struct task *task, struct file *host, int host_number, uid_t owner);

/* The terminal that a file is open on, or NULL. It lasts as long as the file, or a reference. */
struct tty *tty_of_file(struct file *file);
struct tty *tty_get(struct tty *tty);
void tty_put(struct tty *tty);

DEFINE_CLEANUP(struct tty, tty_put)
#define scoped_tty scoped(tty_put)

/* Makes a terminal that controls no session control that of `leader`, in the foreground. */
void tty_attach(struct tty *tty, struct process *leader);

/* Call as a session's leader exits, while it is still in its session. */
void tty_leader_exited(struct process *leader);

/* As vhangup(). */
void tty_hang_up_controlling(struct task *task);

/*
 * Passes on a signal that the host's terminal raised. SIGHUP hangs the terminal up; SIGINT,
 * SIGQUIT, SIGTSTP and SIGWINCH go to the foreground process group.
 */
void tty_host_signal(struct tty *tty, int signal);

/* For /proc/PID/stat. The group is 0 if there is none. */
dev_t tty_device(const struct tty *tty);
pid_t tty_foreground_group(const struct tty *tty);
