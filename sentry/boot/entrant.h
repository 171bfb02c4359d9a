/* An entrant is a process that was started from outside: the first, or one of `picket exec`. */
#pragma once

#include <sys/types.h>

#include "sentry/boot/request.h"

struct tty;

/*
 * May block. Makes pid 1, answers the request and takes it over. When that process ends, the sentry
 * does, with its status. Returns 0 or -1.
 */
int entrant_create_init(struct request *request, const struct boot_sandbox *sandbox);
void entrant_start_init(void);
/* Whether pid 1 has no program, and only holds the sandbox open. */
bool entrant_init_is_idle(void);

/* May block. Runs a CONTROL_EXEC, which is taken over. Hanging up on it kills the process. */
void entrant_exec(struct request *request);

/* The host terminal of the entrant with this pid, or NULL. Not a reference. */
struct tty *entrant_terminal(pid_t pid);
