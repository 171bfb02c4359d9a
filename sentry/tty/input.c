/* Keys: flow control, signals, line editing and echo. */
#include <ctype.h>
#include <signal.h>

#include "sentry/tty/discipline.h"

#define ENDS_LINE 0x100
/* Ends a line without being part of it. No key that ends a line can have the disabled value. */
#define END_OF_FILE (ENDS_LINE | _POSIX_VDISABLE)
#define MARK_BYTE 0xff

enum erasure {
	ERASE_CHARACTER,
	ERASE_WORD,
	ERASE_LINE
};

static uint16_t cell_at(const struct discipline *line, size_t index)
{
	return line->input[index % INPUT_CELLS];
}

static size_t cells_used(const struct discipline *line)
{
	return line->write_at - line->read_at;
}

static bool is_key(const struct discipline *line, uint8_t key, int function)
{
	return key != _POSIX_VDISABLE && key == line->tty->settings.c_cc[function];
}

static bool is_extended_key(const struct discipline *line, uint8_t key, int function)
{
	return has_local_flag(line, IEXTEN) && is_key(line, key, function);
}

/* Characters past the longest line are dropped, but its end is not. */
static void store(struct discipline *line, uint16_t cell)
{
	if (cells_used(line) >= INPUT_CELLS - !(cell & ENDS_LINE))
		return;
	line->input[line->write_at++ % INPUT_CELLS] = cell;
	if (cell & ENDS_LINE)
		line->line_at = line->write_at;
}

static void echo_plain(struct discipline *line, char byte)
{
	output_echo(line, &byte, 1);
}

static bool echoes_as_caret(const struct discipline *line, uint8_t key)
{
	return has_local_flag(line, ECHOCTL) && is_control(key) && key != '\t';
}

static void echo_key(struct discipline *line, uint8_t key)
{
	if (echoes_as_caret(line, key))
		output_echo(line, (char[]){ '^', key ^ 0x40 }, 2);
	else
		echo_plain(line, key);
}

/* A printing terminal shows what was erased between a backslash and a slash. */
static void finish_erasing(struct discipline *line)
{
	if (line->erasing)
		echo_plain(line, '/');
	line->erasing = false;
}

/* How wide the tab that was at the end of the line had been. */
static unsigned last_tab_width(const struct discipline *line)
{
	unsigned columns = 0;
	size_t index = line->write_at;

	for (; index != line->line_at && cell_at(line, index - 1) != '\t'; index--) {
		uint8_t key = cell_at(line, index - 1);

		if (is_control(key))
			columns += echoes_as_caret(line, key) ? 2 : 0;
		else
			columns += !is_continuation(line, key);
	}
	if (index == line->line_at)
		columns += line->line_column;
	return TAB_WIDTH - columns % TAB_WIDTH;
}

/* The erased character is still in its cells, from write_at up to `end`. */
static void echo_erased(struct discipline *line, enum erasure erasure, size_t end)
{
	uint8_t key = cell_at(line, line->write_at);

	if (has_local_flag(line, ECHOPRT)) {
		if (!line->erasing)
			echo_plain(line, '\\');
		line->erasing = true;
		for (size_t index = line->write_at; index != end; index++)
			echo_key(line, cell_at(line, index));
	} else if (erasure == ERASE_CHARACTER && !has_local_flag(line, ECHOE)) {
		echo_key(line, line->tty->settings.c_cc[VERASE]);
	} else if (key == '\t') {
		output_echo(line, "\b\b\b\b\b\b\b\b", last_tab_width(line));
	} else if (echoes_as_caret(line, key)) {
		output_echo(line, "\b \b\b \b", 6);
	} else if (!is_control(key)) {
		output_echo(line, "\b \b", 3);
	}
}

static void erase_characters(struct discipline *line, enum erasure erasure)
{
	bool in_word = false;

	while (line->write_at != line->line_at) {
		size_t end = line->write_at, start = end - 1;

		while (start != line->line_at && is_continuation(line, cell_at(line, start)))
			start--;

		uint8_t key = cell_at(line, start);
		bool of_word = isalnum(key) || key == '_' || key >= 0xc0;

		if (is_continuation(line, key) || (erasure == ERASE_WORD && in_word && !of_word))
			return;
		in_word = of_word;
		line->write_at = start;
		if (has_local_flag(line, ECHO))
			echo_erased(line, erasure, end);
		if (erasure == ERASE_CHARACTER)
			return;
	}
}

static void erase(struct discipline *line, enum erasure erasure)
{
	const tcflag_t visibly = ECHOK | ECHOKE | ECHOE;
	const struct termios2 *settings = &line->tty->settings;

	if (line->write_at == line->line_at)
		return;
	if (erasure == ERASE_LINE && has_local_flag(line, ECHO) &&
	    (settings->c_lflag & visibly) != visibly) {
		line->write_at = line->line_at;
		finish_erasing(line);
		echo_key(line, settings->c_cc[VKILL]);
		if (has_local_flag(line, ECHOK))
			echo_plain(line, '\n');
		return;
	}
	erase_characters(line, erasure);
	if (line->write_at == line->line_at && has_local_flag(line, ECHO))
		finish_erasing(line);
}

static void reprint(struct discipline *line, uint8_t key)
{
	finish_erasing(line);
	echo_key(line, key);
	echo_plain(line, '\n');
	for (size_t index = line->line_at; index != line->write_at; index++)
		echo_key(line, cell_at(line, index));
}

static void quote_next(struct discipline *line)
{
	line->literal_next = true;
	if (!has_local_flag(line, ECHO))
		return;
	finish_erasing(line);
	if (has_local_flag(line, ECHOCTL))
		output_echo(line, "^\b", 2);
}

/* `mark` is ENDS_LINE or 0. */
static void type_key(struct discipline *line, uint8_t key, uint16_t mark)
{
	if (has_local_flag(line, ECHO)) {
		finish_erasing(line);
		if (line->write_at == line->line_at)
			line->line_column = line->column;
		echo_key(line, key);
	}
	if (key == MARK_BYTE && has_input_flag(line, PARMRK))
		store(line, key);
	store(line, key | mark);
}

static void type_newline(struct discipline *line)
{
	bool canonical = has_local_flag(line, ICANON);

	if (has_local_flag(line, canonical ? ECHO | ECHONL : ECHO))
		echo_plain(line, '\n');
	store(line, canonical ? '\n' | ENDS_LINE : '\n');
}

static void edit_line(struct discipline *line, uint8_t key)
{
	if (is_key(line, key, VERASE))
		erase(line, ERASE_CHARACTER);
	else if (is_extended_key(line, key, VWERASE))
		erase(line, ERASE_WORD);
	else if (is_key(line, key, VKILL))
		erase(line, ERASE_LINE);
	else if (is_extended_key(line, key, VLNEXT))
		quote_next(line);
	else if (is_extended_key(line, key, VREPRINT) && has_local_flag(line, ECHO))
		reprint(line, key);
	else if (key == '\n')
		type_newline(line);
	else if (is_key(line, key, VEOF))
		store(line, END_OF_FILE);
	else if (is_key(line, key, VEOL) || is_extended_key(line, key, VEOL2))
		type_key(line, key, ENDS_LINE);
	else
		type_key(line, key, 0);
}

static void discard_input(struct discipline *line)
{
	line->read_at = line->line_at = line->write_at = 0;
	line->literal_next = line->erasing = false;
	line->news |= TIOCPKT_FLUSHREAD;
}

static bool control_flow(struct discipline *line, uint8_t key)
{
	if (!has_input_flag(line, IXON))
		return false;
	if (is_key(line, key, VSTART))
		output_start(line);
	else if (is_key(line, key, VSTOP))
		output_stop(line);
	else
		return false;
	return true;
}

static bool raise_signal(struct discipline *line, uint8_t key)
{
	int signal = is_key(line, key, VINTR)	? SIGINT
		     : is_key(line, key, VQUIT) ? SIGQUIT
		     : is_key(line, key, VSUSP) ? SIGTSTP
						: 0;

	if (!signal || !has_local_flag(line, ISIG))
		return false;
	job_control_signal(line->tty, signal);
	if (!has_local_flag(line, NOFLSH)) {
		discard_input(line);
		ring_truncate(&line->output, line->echoes_at);
		output_flush(line);
	}
	if (has_input_flag(line, IXON))
		output_start(line);
	if (has_local_flag(line, ECHO))
		echo_key(line, key);
	return true;
}

static void translate_key(struct discipline *line, uint8_t typed)
{
	uint8_t key = typed;

	if (typed == '\r' && has_input_flag(line, IGNCR))
		return;
	if (typed == '\r' && has_input_flag(line, ICRNL))
		key = '\n';
	else if (typed == '\n' && has_input_flag(line, INLCR))
		key = '\r';

	if (has_local_flag(line, ICANON))
		edit_line(line, key);
	else if (key == '\n' && typed != key)
		type_newline(line);
	else
		type_key(line, key, 0);
}

static void receive_key(struct discipline *line, uint8_t key)
{
	bool literal = line->literal_next;

	line->literal_next = false;
	if (has_input_flag(line, ISTRIP))
		key &= 0x7f;
	if (has_input_flag(line, IUCLC) && has_local_flag(line, IEXTEN))
		key = tolower(key);
	if (has_local_flag(line, EXTPROC)) {
		store(line, key);
		return;
	}
	if (!literal && (control_flow(line, key) || raise_signal(line, key)))
		return;
	if (has_input_flag(line, IXON) && has_input_flag(line, IXANY))
		output_start(line);
	if (literal)
		type_key(line, key, 0);
	else
		translate_key(line, key);
}

/* A line that fills the input by itself must still be able to be edited and ended. */
static bool has_room(const struct discipline *line)
{
	return cells_used(line) < INPUT_CELLS - 1 ||
	       (edits_lines(line) && line->line_at == line->read_at);
}

bool input_process(struct discipline *line)
{
	size_t waiting = line->keys.length;
	uint8_t key;

	line->echoes_at = line->output.length;
	while (has_room(line) && ring_take(&line->keys, &key, 1))
		receive_key(line, key);
	return line->keys.length < waiting;
}

static size_t ready_end(const struct discipline *line)
{
	return edits_lines(line) ? line->line_at : line->write_at;
}

size_t input_ready(const struct discipline *line)
{
	return ready_end(line) - line->read_at;
}

size_t input_count(const struct discipline *line)
{
	size_t count = 0;

	for (size_t index = line->read_at; index != ready_end(line); index++)
		count += cell_at(line, index) != END_OF_FILE;
	return count;
}

ssize_t input_read(struct discipline *line, struct guest_iov *to)
{
	uint8_t bytes[INPUT_CELLS];
	size_t count = 0, index = line->read_at;

	while (index != ready_end(line)) {
		uint16_t cell = cell_at(line, index);

		/* An end of file straight after a full read only ended that line. */
		if (cell != END_OF_FILE && count == to->left)
			break;
		index++;
		if (cell != END_OF_FILE)
			bytes[count++] = cell;
		if (cell & ENDS_LINE)
			break;
	}
	line->read_at = index;
	if (!edits_lines(line))
		line->line_at = index;
	if (has_local_flag(line, ICANON) && has_local_flag(line, EXTPROC) && count == 1 &&
	    is_key(line, bytes[0], VEOF))
		return 0;
	return count ? guest_iov_write(to, bytes, count) : 0;
}

void input_flush(struct discipline *line)
{
	ring_release(&line->keys);
	discard_input(line);
}

/* What was typed without editing becomes one line, ready to be read. */
void input_change_mode(struct discipline *line)
{
	for (size_t index = line->read_at; index != line->write_at; index++)
		line->input[index % INPUT_CELLS] &= ~ENDS_LINE;
	line->line_at = line->read_at;
	if (edits_lines(line) && cells_used(line)) {
		line->input[(line->write_at - 1) % INPUT_CELLS] |= ENDS_LINE;
		line->line_at = line->write_at;
	}
	line->literal_next = line->erasing = false;
}
