/* Telling of what the policy refused. Safe on any thread. */
#pragma once

#include "warden/event.h"

/*
 * Records the event as a denial, and shows the user its `detail`: each line once, and only so many
 * to one reader, so that a guest cannot flood the terminal. Returns -EACCES.
 */
int refusal_report(struct event event);
