/* Lays a configuration out for the sentry. Each function gives a memory file, or -1. */
#pragma once

#include "runsc-compat/config/config.h"

int describe_sandbox(const struct config *config, unsigned terminal_fds);
int describe_process(const struct process_config *process, unsigned terminal_fds);
