/* Starting picket-sentry with nothing in reach but its sockets. Both return -1 on failure. */
#pragma once

#include "runsc-compat/sandbox/launch.h"

/* Gives a descriptor of the program. */
int sentry_find_program(void);

/* For the gofer. `lanes` are the sentry's ends. Gives its pid. */
pid_t sentry_start(const struct launch *launch, const int *lanes);
