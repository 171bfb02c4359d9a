/* A task's changes to its own credentials. Each returns 0 or -errno unless it says otherwise. */
#pragma once

#include "sentry/task/task.h"

/* Users and groups follow the same rules. */
enum id_kind {
	USER_IDS,
	GROUP_IDS
};

/* As setuid(), setreuid(), setresuid() and setfsuid(). The last returns the previous id. */
int task_set_id(struct task *task, enum id_kind kind, uint32_t id);
int task_set_two_ids(struct task *task, enum id_kind kind, uint32_t real, uint32_t effective);
int task_set_three_ids(struct task *task, enum id_kind kind, uint32_t real, uint32_t effective,
		       uint32_t saved);
uint32_t task_set_fs_id(struct task *task, enum id_kind kind, uint32_t id);

/* As capset(). */
int task_set_capabilities(struct task *task, capability_set effective, capability_set permitted,
			  capability_set inheritable);
int task_drop_from_bounding_set(struct task *task, uint64_t capability);
int task_set_ambient_set(struct task *task, capability_set ambient);
int task_set_securebits(struct task *task, uint64_t bits);
int task_set_keep_capabilities(struct task *task, bool keep);
