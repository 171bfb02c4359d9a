/* Telling stubs the answers to repeated path lookups, and taking back those that become untrue. */
#pragma once

#include <stdint.h>

struct inode;
struct task;

/* May block. The task's syscall has just given 0, ENOENT or EINVAL, and may have been a lookup. */
void answers_offer(struct task *task);

/* Call these before the change can be known to any guest. */

/* The name with this dentry_hash() may now mean something else. */
void answers_withdraw_name(uint64_t hash);
/* Its mode or owner has changed, or changes to it may go unheard. */
void answers_withdraw_inode(const struct inode *inode);
/* Anything that stat() reports of it may have. */
void answers_withdraw_status(const struct inode *inode);
void answers_withdraw_all(void);

/* The task is about to run for the first time, or with other credentials, root or shortcuts. */
void answers_review_task(const struct task *task);
/* Some task may be nearer to its RLIMIT_NOFILE than its table's capacity said. */
void answers_review_descriptors(void);
