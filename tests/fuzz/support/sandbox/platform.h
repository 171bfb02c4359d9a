/* A platform with no stubs: a function of the test plays every guest thread. */
#pragma once

#include "platform/platform.h"

struct task;

/* Runs on the task's server, in place of guest code. Leaves `event` alone to have the stub die. */
typedef void guest_player(struct task *task, struct user_regs_struct *regs,
			  struct platform_event *event);

void test_platform_init(guest_player *player);

/* Makes the host refuse the `count`th new thread or change of mappings from now; 0 for none. */
void test_platform_fail_after(unsigned count);

/* Whether the sentry has asked for the thread back since it last entered guest code. */
bool test_platform_wants_back(struct platform_thread *thread);
