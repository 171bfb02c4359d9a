/* Output processing and flow control. */
#include "sentry/tty/discipline.h"

#define ECHO_BACKLOG (DISCIPLINE_BACKLOG + INPUT_CELLS)
/* Linux passes this much straight to the master's own buffer, where a flush cannot reach it. */
#define OUTPUT_DELIVERED (INPUT_CELLS - 1)

size_t output_room(const struct discipline *line)
{
	if (line->stopped || line->output.length >= DISCIPLINE_BACKLOG)
		return 0;
	return DISCIPLINE_BACKLOG - line->output.length;
}

size_t output_count(const struct discipline *line)
{
	return line->stopped ? min(line->released, line->output.length) : line->output.length;
}

static void emit(struct discipline *line, uint8_t byte)
{
	ring_append(&line->output, &byte, 1);
}

static void emit_newline(struct discipline *line, tcflag_t flags)
{
	if (flags & (ONLRET | ONLCR))
		line->column = 0;
	if (flags & ONLCR)
		emit(line, '\r');
	line->line_column = line->column;
	emit(line, '\n');
}

static void emit_return(struct discipline *line, tcflag_t flags)
{
	if ((flags & ONOCR) && !line->column)
		return;
	if (!(flags & OCRNL) || (flags & ONLRET))
		line->line_column = line->column = 0;
	emit(line, flags & OCRNL ? '\n' : '\r');
}

static void emit_tab(struct discipline *line, tcflag_t flags)
{
	unsigned spaces = TAB_WIDTH - line->column % TAB_WIDTH;

	line->column += spaces;
	if ((flags & TABDLY) == XTABS)
		ring_append(&line->output, "        ", spaces);
	else
		emit(line, '\t');
}

static void emit_processed(struct discipline *line, uint8_t byte, tcflag_t flags)
{
	switch (byte) {
	case '\n':
		emit_newline(line, flags);
		break;
	case '\r':
		emit_return(line, flags);
		break;
	case '\t':
		emit_tab(line, flags);
		break;
	case '\b':
		line->column -= line->column > 0;
		emit(line, byte);
		break;
	default:
		line->column += !is_control(byte) && !is_continuation(line, byte);
		emit(line, (flags & OLCUC) && byte >= 'a' && byte <= 'z' ? byte - 'a' + 'A' : byte);
	}
}

bool output_write(struct discipline *line, const uint8_t *bytes, size_t size)
{
	tcflag_t flags = line->tty->settings.c_oflag;

	if (!(flags & OPOST))
		return ring_append(&line->output, bytes, size);
	if (!ring_reserve(&line->output, size * ((flags & TABDLY) == XTABS ? TAB_WIDTH : 2)))
		return false;
	for (size_t index = 0; index < size; index++)
		emit_processed(line, bytes[index], flags);
	return true;
}

void output_echo(struct discipline *line, const char *bytes, size_t size)
{
	if (line->output.length < ECHO_BACKLOG)
		output_write(line, (const uint8_t *)bytes, size);
}

void output_consume(struct discipline *line, size_t size)
{
	ring_consume(&line->output, size);
	line->released -= min(line->released, size);
}

void output_flush(struct discipline *line)
{
	ring_truncate(&line->output, min_t(size_t, output_count(line), OUTPUT_DELIVERED));
	line->news |= TIOCPKT_FLUSHWRITE;
}

void output_stop(struct discipline *line)
{
	if (line->stopped)
		return;
	line->stopped = true;
	line->released = line->output.length;
	line->news = (line->news & ~TIOCPKT_START) | TIOCPKT_STOP;
}

void output_start(struct discipline *line)
{
	if (!line->stopped || line->stopped_by_program)
		return;
	line->stopped = false;
	line->news = (line->news & ~TIOCPKT_STOP) | TIOCPKT_START;
}
