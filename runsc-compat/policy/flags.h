/* The policy on the command line. Functions record a failure and give NULL or -1. */
#pragma once

#include "host/flags.h"
#include "runsc-compat/config/config.h"
#include "warden/policy/load.h"

/* Adds a flag for each setting, and gives how many. Each `text` is NULL until it is given. */
size_t policy_flags(struct flag *into);

/* What those flags ask for, in the current directory. */
int policy_request_from_flags(struct policy_request *request);
/* The policy that results, which lasts as long as the command. Logs its warnings. */
struct policy *policy_from_flags(void);

/* Sets config->policy from --policy or the container's annotation, if it has either. */
int policy_for_container(struct config *config);

/* Prints it as a policy file. */
int policy_show(const struct policy *policy);

/*
 * For --learn: drafts the rules that a run needed from its journal, and writes them to `path`, or
 * for "-" to standard error.
 */
int policy_write_draft(int journal, const char *path);
