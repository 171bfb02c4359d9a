/*
 * A counted host descriptor. Whoever uses one with the kernel lock dropped holds a reference, so
 * that its number cannot come to mean another file meanwhile.
 */
#pragma once

#include "base/cleanup.h"
#include "base/ref.h"

struct host_fd {
	struct ref ref;
	int number;
};

/* Takes over `number`, closing it if there is no memory. */
struct host_fd *host_fd_adopt(int number);
/* Accepts NULL. */
void host_fd_put(struct host_fd *fd);

static inline struct host_fd *host_fd_get(struct host_fd *fd)
{
	ref_get(&fd->ref);
	return fd;
}

DEFINE_CLEANUP(struct host_fd, host_fd_put)
#define scoped_host_fd scoped(host_fd_put)
