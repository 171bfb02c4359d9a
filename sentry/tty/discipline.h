/*
 * The line discipline of a pseudo-terminal: what happens to keys on their way to a program, and to
 * its output on the way to the screen. Nothing here blocks or wakes anyone.
 */
#pragma once

#include "base/ring.h"
#include "sentry/tty/terminal.h"

/* One cell stays free for the end of a line, so a line has at most 4095 characters. */
#define INPUT_CELLS 4096
/* How many keys may wait for room in the input, and how much output may wait for the master. */
#define DISCIPLINE_BACKLOG (16UL << 10)

struct discipline {
	struct tty *tty;

	struct ring keys; /* not looked at yet */
	/* Characters, some marked as ending a line. The indexes count up, and are masked on use. */
	uint16_t input[INPUT_CELLS];
	size_t read_at, line_at, write_at; /* line_at starts the line that is being edited */
	bool literal_next, erasing;

	struct ring output;
	unsigned column, line_column; /* of the cursor, and of the start of the edited line */
	size_t echoes_at; /* where the echoes of this batch of keys start, for a signal to drop them
			   */
	bool stopped, stopped_by_program;
	size_t released; /* while stopped, how much of the output came before the stop */

	uint8_t news; /* TIOCPKT_* that the master has not read */
};

static inline bool has_local_flag(const struct discipline *line, tcflag_t flags)
{
	return line->tty->settings.c_lflag & flags;
}

static inline bool has_input_flag(const struct discipline *line, tcflag_t flags)
{
	return line->tty->settings.c_iflag & flags;
}

/* Whether the byte continues a character, and so takes no column. */
static inline bool is_continuation(const struct discipline *line, uint8_t byte)
{
	return has_input_flag(line, IUTF8) && (byte & 0xc0) == 0x80;
}

static inline bool is_control(uint8_t byte)
{
	return byte < ' ' || byte == 0x7f;
}

/* With EXTPROC, the master does the editing. */
static inline bool edits_lines(const struct discipline *line)
{
	return has_local_flag(line, ICANON) && !has_local_flag(line, EXTPROC);
}

/* input.c */

/* Takes in waiting keys for as long as there is room. True if it took any. */
bool input_process(struct discipline *line);
/* What FIONREAD reports. */
size_t input_count(const struct discipline *line);
/* How many cells reads would find, ends of file too. */
size_t input_ready(const struct discipline *line);
/* Moves out what is ready, one line at most. Returns the count or -EFAULT. */
ssize_t input_read(struct discipline *line, struct guest_iov *to);
void input_flush(struct discipline *line);
/* Call when ICANON or EXTPROC has changed. */
void input_change_mode(struct discipline *line);

/* output.c */

#define TAB_WIDTH 8

/* How many more bytes a program may write now. */
size_t output_room(const struct discipline *line);
/* How many the master may read. */
size_t output_count(const struct discipline *line);
/* Returns false if there is no memory. */
bool output_write(struct discipline *line, const uint8_t *bytes, size_t size);
/* The same for an echo, which is dropped if nobody is reading. */
void output_echo(struct discipline *line, const char *bytes, size_t size);
void output_consume(struct discipline *line, size_t size);
void output_flush(struct discipline *line);
void output_stop(struct discipline *line);
/* Does nothing while `stopped_by_program`. */
void output_start(struct discipline *line);
