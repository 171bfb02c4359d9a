/* Command-line flags, by table. As in Go, -name is --name, and a switch takes =true or =false. */
#pragma once

#include "host/arena.h"

#define FLAGS_MAX 64

/* One of `on`, `list` and `text` is set. */
struct flag {
	const char *name; /* NULL ends a table */
	bool *on;
	struct strings *list; /* for a flag that may be repeated */
	const char **text;
	const char *argument; /* its name in the help */
	const char *help;     /* NULL for a flag that is only accepted */
	const char *implied;  /* the text if none is given; then one needs its "=" */
	char letter;
};

/*
 * Reads the flags that follow (*argv)[0], and leaves only the operands. With `stop_at_operand`,
 * everything from the first operand on is one. Returns 0 or -1.
 */
int flags_parse(const struct flag *flags, bool stop_at_operand, int *argc, char ***argv);
void flags_print_help(const struct flag *flags);

/* A whole number within the bounds, with k, m, g or t for powers of 1024. Returns 0 or -1. */
int flags_number(const char *what, const char *text, int64_t least, int64_t most, int64_t *number);
