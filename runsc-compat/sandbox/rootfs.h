/*
 * The gofer's view of the host's files. Each export is a mount of its own, read-only on the host if
 * it is to the guest. Functions return 0 or -1, and are called in this order.
 */
#pragma once

#include "runsc-compat/config/config.h"

struct rootfs {
	const struct config *config;
	int *trees; /* for each mount that is an export */
	int stage;  /* what becomes the gofer's root; -1 without a mount namespace */
};

/* Takes hold of every source, with the access of the user who started the container. */
int rootfs_open(struct rootfs *rootfs, const struct config *config);
/* Makes the mount points, and hands the exports to the server. */
int rootfs_assemble(struct rootfs *rootfs);
/* Leaves the rest of the host behind. */
int rootfs_enter(struct rootfs *rootfs);

/* Gives a new file system that is attached nowhere, or -1 and errno. */
int detached_filesystem(const char *type, unsigned attributes);
