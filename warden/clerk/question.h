/* Questions for the user. Each waits for its answer on a thread of its own. */
#pragma once

#include "warden/event.h"

struct question_settings {
	const char *sandbox;  /* its name, or NULL */
	const char *approver; /* a command that answers them all, or NULL */
	unsigned seconds;
};

/* Returns 0, or -1 and a failure. */
int questions_init(const struct question_settings *settings);

/* Copies the event, and takes over the socket on which the asker waits. */
void question_raise(const struct event *event, int asker);

/* Refuses those that are still open, and waits until they are recorded. */
void questions_finish(void);
