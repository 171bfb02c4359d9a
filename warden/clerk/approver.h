/* Putting a question to a command of the user's. */
#pragma once

#include "base/clock.h"
#include "warden/desk.h"
#include "warden/event.h"

/* Blocks. ANSWER_NONE unless the command prints an answer and succeeds before the deadline, and
 * before `cancel` is readable. */
enum answer approver_ask(const char *command, const struct event *event, nanoseconds deadline,
			 int cancel);
