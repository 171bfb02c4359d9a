/* Process groups and sessions. Each keeps its id from reuse for as long as it is referenced. */
#pragma once

#include <sys/types.h>

#include "base/cleanup.h"
#include "base/list.h"
#include "base/ref.h"

struct process;
struct task;

struct session {
	struct ref ref;
	pid_t id;
	struct tty *tty; /* the terminal code sets and clears it, and owns any reference */
};

struct process_group {
	struct ref ref;
	pid_t id;
	struct session *session; /* counted */
	struct list members;	 /* zombies too; see for_each_member() */
};

/* Gives no reference, and NULL unless the group has a member. */
struct process_group *process_group_find(pid_t id);

static inline struct process_group *process_group_get(struct process_group *group)
{
	ref_get(&group->ref);
	return group;
}

static inline struct session *session_get(struct session *session)
{
	ref_get(&session->ref);
	return session;
}

/* These accept NULL. */
void process_group_put(struct process_group *group);
void session_put(struct session *session);

/* True if no member has a parent in another group of the same session. */
bool process_group_orphaned(const struct process_group *group);

/* setsid() and setpgid(). Return 0 or -errno. */
int process_start_session(struct process *process);
int process_set_group(struct task *task, pid_t pid, pid_t group_id);

/* Moves the process into `group`, or with NULL into none. */
void process_join_group(struct process *process, struct process_group *group);
