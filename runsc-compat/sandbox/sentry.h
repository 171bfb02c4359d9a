/* Starting picket-sentry with nothing in reach but its sockets. Both return -1 on failure. */
#pragma once

#include "gofer/server/tripwire.h"
#include "runsc-compat/sandbox/launch.h"

/* Gives a descriptor of the program. */
int sentry_find_program(void);

/* For the gofer. `lanes` and `tripwire` are the sentry's ends. Gives its pid. */
pid_t sentry_start(const struct launch *launch, const int *lanes,
		   const struct gofer_tripwire *tripwire);
