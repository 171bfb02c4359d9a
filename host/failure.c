#include "host/failure.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/log.h"

enum {
	MESSAGE_MAX = 900
};

static char message[MESSAGE_MAX];

void failure_record(const char *format, ...)
{
	va_list arguments;

	if (message[0])
		return;
	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
}

void failure_record_errno(const char *format, ...)
{
	const char *reason = strerror(errno);
	char subject[MESSAGE_MAX / 2];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(subject, sizeof(subject), format, arguments);
	va_end(arguments);
	failure_record("%s: %c%s", subject, tolower(reason[0]), reason + 1);
}

const char *failure_message(void)
{
	return message[0] ? message : NULL;
}

void failure_clear(void)
{
	message[0] = '\0';
}

void failure_to_warning(void)
{
	log_warning("%s", message);
	failure_clear();
}
