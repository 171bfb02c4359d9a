/* The descriptors that a guest process starts with, and its terminal. */
#pragma once

#include <termios.h>

#include "runsc-compat/config/config.h"

struct stdio {
	int fds[CONTROL_GUEST_FDS_MAX];
	size_t count;
	unsigned terminal_fds; /* a bit for each of 0, 1 and 2 that is `terminal` */
	int terminal;	       /* an open of our own, or -1 */
	bool new_terminal;     /* made for this process, whose stand-in is to lead its session */
	bool restore_settings;
	struct termios settings;
};

struct stdio_request {
	const char *console_socket;
	const char *preserved_fds; /* how many from 3 up to pass on, or NULL */
	bool detached;
};

/* Returns 0 or -1. */
int stdio_prepare(struct stdio *stdio, const struct process_config *process,
		  const struct stdio_request *request);

/* Once the sentry has the descriptors: lets go of those that only the guest should hold open. */
void stdio_handed_over(struct stdio *stdio);

/* Puts the caller's terminal back as it was, whatever the guest made of it. */
void stdio_restore(const struct stdio *stdio);

/*
 * For the gofer, or an exec's proxy: starts a session, in which the host signals us about a new
 * terminal, and keeps no standard descriptor but the log. Returns 0 or -1.
 */
int stdio_become_stand_in(const struct stdio *stdio, int log_fd);
