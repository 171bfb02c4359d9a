/* Knowing with no syscall that the host has changed nothing. See gofer/server/tripwire.h. */
#pragma once

#include <stdbool.h>

/* Takes over the socket to the gofer. */
void host_tripwire_init(int socket);
/* False once it is known not to. */
bool host_tripwire_may_work(void);

/* These two may set it again, and so may block. */
void host_tripwire_note_walk(void);
/* A lookup has come to the sentry although its answer is in the table of names. */
void host_tripwire_note_needless_trip(void);
