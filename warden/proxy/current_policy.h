/* The policy as it stands, which follows edits to its files. Safe on any thread. */
#pragma once

#include "base/cleanup.h"
#include "warden/policy/policy.h"

/* Takes over the first policy. Call it before any thread starts. */
void current_policy_init(struct policy *policy);

/* Never NULL. The policy and its rules stay as they are until they are put. */
const struct policy *current_policy_get(void);
void current_policy_put(const struct policy *policy);

DEFINE_CLEANUP(const struct policy, current_policy_put)
#define scoped_policy scoped(current_policy_put)
