/* Open files on their way through a Unix socket (SCM_RIGHTS). Nothing here blocks. */
#pragma once

#include "sentry/net/protocol.h"

#define RIGHTS_MAX 253

struct rights {
	unsigned count;
	struct file *files[];
};

/* Adds the task's descriptors to `*rights`, which may be NULL. Returns 0 or -errno. */
int rights_add(struct task *task, struct rights **rights, const int *fds, size_t count);
/* Gives the task descriptors for as many of the files as fit, and lists them in `message`. */
void rights_install(struct task *task, const struct rights *rights, struct message *message);
/* Accepts NULL. */
void rights_free(struct rights *rights);

DEFINE_CLEANUP(struct rights, rights_free)
#define scoped_rights scoped(rights_free)

/* Arranges to look for sockets that only one another's queues keep open. */
void rights_collect_soon(void);
