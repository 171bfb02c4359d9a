/* Asking on the user's terminal, one question at a time. */
#pragma once

#include <termios.h>

#include "warden/desk.h"

struct prompt {
	int terminal, interrupts; /* to poll while it is shown; else -1 */
	unsigned code;
	struct termios settings;
};

#define PROMPT_HIDDEN ((struct prompt){ -1, -1 })

/* Takes over a pidfd of the sentry. Until then no prompt is shown. */
void prompt_set_sentry(int pidfd);

/* Never waits for the terminal: false if it is in use, or is not ours to ask on. */
bool prompt_show(struct prompt *prompt, const char *question);
/* Once either descriptor is readable. */
enum answer prompt_read(const struct prompt *prompt);
/* Harmless on one that is hidden. */
void prompt_hide(struct prompt *prompt, const char *outcome);
