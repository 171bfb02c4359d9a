/* Messages for people. Each is one line, written whole, with control characters escaped. */
#pragma once

#include "base/compiler.h"

enum log_level {
	LOG_LEVEL_TRACE = -1, /* asked for by name, and so never filtered */
	LOG_LEVEL_ERROR,
	LOG_LEVEL_WARNING,
	LOG_LEVEL_DEBUG,
};

/* The default is warnings and errors, as text, on standard error. */
void log_configure(int fd, enum log_level level, bool json);
bool log_enabled(enum log_level level);
printf_like(2) void log_message(enum log_level level, const char *format, ...);

#define log_error(...) log_message(LOG_LEVEL_ERROR, __VA_ARGS__)
#define log_warning(...) log_message(LOG_LEVEL_WARNING, __VA_ARGS__)
#define log_debug(...) log_message(LOG_LEVEL_DEBUG, __VA_ARGS__)

/* Notes, once for each place in the code, that a guest asked for something that Picket lacks. */
#define log_unsupported(format, ...)                                      \
	do {                                                              \
		static bool logged_;                                      \
		if (!logged_)                                             \
			log_debug("unsupported: " format, ##__VA_ARGS__); \
		logged_ = true;                                           \
	} while (0)

_Noreturn void log_broken_invariant(const char *file, int line, const char *condition);

/* For Picket's own logic, in every build. Never for anything that a guest controls. */
#define ensure(condition) \
	(likely(condition) ? (void)0 : log_broken_invariant(__FILE__, __LINE__, #condition))
