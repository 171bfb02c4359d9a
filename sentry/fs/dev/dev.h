/* The character devices that every sandbox has. None of them is a host device. */
#pragma once

struct task;

/* Registers null, zero, full, random, urandom, the terminals and the devpts file system. */
void devices_init(void);

/*
 * Makes the standard nodes and links (fd, stdin, stdout, stderr, ptmx) in the /dev that `task`
 * sees, and leaves alone those that exist. May block. Returns 0 or -errno.
 */
int devices_populate(struct task *task);
