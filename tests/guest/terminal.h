/* Helpers for the tests of terminals. */
#pragma once

#include <pty.h>
#include <termios.h>

#include "tests/guest/streams.h"

struct terminal {
	int master, slave;
};

static inline struct terminal make_terminal(void)
{
	struct terminal terminal;

	OK(openpty(&terminal.master, &terminal.slave, NULL, NULL, NULL));
	return terminal;
}

/* Runs the statements on the terminal's settings, which they know as `settings`. */
#define CONFIGURE(fd, ...)                             \
	do {                                           \
		struct termios settings;               \
		OK(tcgetattr(fd, &settings));          \
		__VA_ARGS__;                           \
		OK(tcsetattr(fd, TCSANOW, &settings)); \
	} while (0)

/* Linux passes bytes on in the background, so they may come in pieces. */
static inline void expect_screen(int master, const char *expected)
{
	char screen[256] = "";

	for (size_t done = 0; done < strlen(expected) && !strncmp(screen, expected, done);)
		done += OK(read(master, screen + done, sizeof(screen) - 1 - done));
	CHECK_STR(screen, expected);
}
