/* What the queues' file system and their messages share. */
#pragma once

#include "sentry/ipc/mqueue.h"

/* The C library's helper thread gets this many bytes of its own back for SIGEV_THREAD. */
#define MQUEUE_COOKIE_SIZE 32

/* Who is to hear, once, of a message that arrives in an empty queue. */
struct mqueue_registration {
	struct process *process; /* counted; NULL if there is none */
	struct file *through;	 /* closing it ends the registration; not a reference */
	struct sigevent event;
	uint64_t exec_count; /* the process's, when it registered */
	struct file *socket; /* counted; for SIGEV_THREAD, with the cookie */
	char cookie[MQUEUE_COOKIE_SIZE];
};

struct mqueue {
	struct inode inode;
	struct list messages; /* highest priority first, then oldest */
	long count, count_limit, size_limit;
	size_t bytes;
	struct list receivers; /* tasks that wait for a message, oldest first */
	struct waitq changed;
	struct mqueue_registration registration;
	struct list link; /* on the list of all queues */
	uid_t payer;	  /* whose RLIMIT_MSGQUEUE it counts against */
};

static inline struct mqueue *mqueue_of(struct inode *inode)
{
	return container_of(inode, struct mqueue, inode);
}

extern const struct file_ops mqueue_file_ops;

void mqueue_discard_messages(struct mqueue *queue);
