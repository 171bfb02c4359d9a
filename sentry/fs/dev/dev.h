/* The character devices that every sandbox has. None of them is a host device. */
#pragma once

#define MEMORY_MAJOR 1
enum {
	NULL_MINOR = 3,
	ZERO_MINOR = 5,
	FULL_MINOR = 7,
	RANDOM_MINOR = 8,
	URANDOM_MINOR = 9
};

#define TERMINAL_MAJOR 5
enum {
	TTY_MINOR,
	CONSOLE_MINOR,
	PTMX_MINOR
};

#define PTS_MAJOR 136

/*
 * For boot. Makes the standard nodes and links (fd, stdin, stdout, stderr, ptmx) in /dev, and
 * leaves alone those that exist. May block. Returns 0 or -errno.
 */
int devices_populate(void);
