#pragma once

#include "runsc-compat/config/config.h"

/*
 * Gives the gofer a host tmpfs for each of the sentry's that has a size: only the host can stop a
 * mapping from filling more. A host that refuses loses nothing else.
 */
void pools_create(const struct config *config);
