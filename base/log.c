#include "base/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum {
	MESSAGE_MAX = 1024,
	ESCAPE_MAX = 6,
	FRAME_MAX = 128
};

static int log_fd = STDERR_FILENO;
static enum log_level log_threshold = LOG_LEVEL_WARNING;
static bool log_json;

void log_configure(int fd, enum log_level level, bool json)
{
	log_fd = fd;
	log_threshold = level;
	log_json = json;
}

bool log_enabled(enum log_level level)
{
	return level <= log_threshold;
}

/* The length of the printable UTF-8 character at `text`, or 0 if there is none. */
static int printable_length(const unsigned char *text)
{
	int length = text[0] < 0xe0 ? 2 : text[0] < 0xf0 ? 3 : 4;

	if (text[0] < 0x80)
		return text[0] >= ' ' && text[0] != 0x7f;
	/* U+0080 to U+009F are control characters too. */
	if (text[0] < 0xc2 || text[0] > 0xf4 || (text[0] == 0xc2 && text[1] < 0xa0))
		return 0;
	for (int i = 1; i < length; i++)
		if ((text[i] & 0xc0) != 0x80)
			return 0;
	return length;
}

static char *append_escaped(char *out, const char *message)
{
	for (const unsigned char *in = (const unsigned char *)message; *in;) {
		int length = printable_length(in);

		if (!length)
			out += sprintf(out, log_json ? "\\u%04x" : "\\x%02x", *in++);
		else if (log_json && (*in == '"' || *in == '\\'))
			*out++ = '\\';
		while (length--)
			*out++ = (char)*in++;
	}
	return out;
}

/* By arithmetic, since even gmtime() opens the time zone file, which no jail allows. */
static char *append_time(char *out)
{
	time_t now = time(NULL);
	/* Counted from 1 March of year 0, a leap day is the last day of its year. */
	long days = now / 86400 + 719468, seconds = now % 86400;
	long era_day = days % 146097;
	long era_year = (era_day - era_day / 1460 + era_day / 36524 - era_day / 146096) / 365;
	long year_day = era_day - (365 * era_year + era_year / 4 - era_year / 100);
	long month = (5 * year_day + 2) / 153;

	return out + sprintf(out, "%04ld-%02ld-%02ldT%02ld:%02ld:%02ldZ",
			     days / 146097 * 400 + era_year + (month >= 10), (month + 2) % 12 + 1,
			     year_day - (153 * month + 2) / 5 + 1, seconds / 3600,
			     seconds / 60 % 60, seconds % 60);
}

void log_message(enum log_level level, const char *format, ...)
{
	static const char *const names[] = { "trace", "error", "warning", "debug" };

	if (!log_enabled(level))
		return;

	char message[MESSAGE_MAX], line[MESSAGE_MAX * ESCAPE_MAX + FRAME_MAX], *end = line;
	int saved_errno = errno;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);

	if (log_json) {
		end += sprintf(end, "{\"level\":\"%s\",\"msg\":\"", names[level - LOG_LEVEL_TRACE]);
		end = append_escaped(end, message);
		end += sprintf(end, "\",\"time\":\"");
		end = append_time(end);
		end += sprintf(end, "\"}");
	} else {
		end += sprintf(end, "picket: ");
		if (level > LOG_LEVEL_ERROR)
			end += sprintf(end, "%s: ", names[level - LOG_LEVEL_TRACE]);
		end = append_escaped(end, message);
	}
	*end++ = '\n';
	while (write(log_fd, line, end - line) < 0 && errno == EINTR)
		;
	errno = saved_errno;
}

void log_broken_invariant(const char *file, int line, const char *condition)
{
	log_error("internal error at %s:%d: %s does not hold", file, line, condition);
	__builtin_trap();
}
