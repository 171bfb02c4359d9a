/* A sandbox made of the host's own files, as a policy shapes it. Functions return 0 or -1. */
#pragma once

#include "runsc-compat/config/config.h"
#include "warden/policy/policy.h"

/* Fills in the mounts, the namespaces, the command and the policy. `operands` ends with NULL. */
int do_describe(struct config *config, const struct policy *policy, char **operands);

/* Its parts. */
int do_describe_mounts(struct config *config, const struct policy *policy);
int do_describe_command(struct process_config *process, const struct policy *policy,
			char **operands);
