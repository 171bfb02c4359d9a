#include "syscalls/strace.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>

#include "base/text.h"
#include "sentry/task/run.h"

enum {
	STRING_SHOWN = 256,
	BYTES_SHOWN = 32,
	STRINGS_SHOWN = 8
};

struct flag {
	uint64_t value;
	const char *name;
};

#define FLAG(name)          \
	{                   \
		name, #name \
	}

/* A flag that contains another comes before it. */
static const struct flag open_flags[] = {
	FLAG(O_WRONLY),	 FLAG(O_RDWR),	  FLAG(O_CREAT),     FLAG(O_EXCL),     FLAG(O_NOCTTY),
	FLAG(O_TRUNC),	 FLAG(O_APPEND),  FLAG(O_NONBLOCK),  FLAG(O_SYNC),     FLAG(O_DSYNC),
	FLAG(O_DIRECT),	 FLAG(O_TMPFILE), FLAG(O_DIRECTORY), FLAG(O_NOFOLLOW), FLAG(O_NOATIME),
	FLAG(O_CLOEXEC), FLAG(O_PATH),	  { 0, "O_RDONLY" },
};

static const struct flag at_flags[] = {
	FLAG(AT_SYMLINK_NOFOLLOW), FLAG(AT_REMOVEDIR),	FLAG(AT_SYMLINK_FOLLOW),
	FLAG(AT_NO_AUTOMOUNT),	   FLAG(AT_EMPTY_PATH), { 0, "0" },
};

static const struct flag protections[] = { FLAG(PROT_READ), FLAG(PROT_WRITE), FLAG(PROT_EXEC),
					   FLAG(PROT_NONE) };

static const struct flag map_flags[] = {
	FLAG(MAP_SHARED),    FLAG(MAP_PRIVATE),	  FLAG(MAP_FIXED),     FLAG(MAP_ANONYMOUS),
	FLAG(MAP_32BIT),     FLAG(MAP_GROWSDOWN), FLAG(MAP_DENYWRITE), FLAG(MAP_LOCKED),
	FLAG(MAP_NORESERVE), FLAG(MAP_POPULATE),  FLAG(MAP_STACK),     FLAG(MAP_FIXED_NOREPLACE),
	{ 0, "0" },
};

static const struct flag clone_flags[] = {
	FLAG(CLONE_VM),
	FLAG(CLONE_FS),
	FLAG(CLONE_FILES),
	FLAG(CLONE_SIGHAND),
	FLAG(CLONE_PIDFD),
	FLAG(CLONE_VFORK),
	FLAG(CLONE_PARENT),
	FLAG(CLONE_THREAD),
	FLAG(CLONE_SYSVSEM),
	FLAG(CLONE_SETTLS),
	FLAG(CLONE_PARENT_SETTID),
	FLAG(CLONE_CHILD_CLEARTID),
	FLAG(CLONE_CHILD_SETTID),
	FLAG(SIGCHLD),
	{ 0, "0" },
};

/* A table ends with the name for no flag at all. */
static void print_flags(struct text *line, const struct flag *flag, uint64_t value)
{
	const char *separator = "";

	for (; flag->value; flag++) {
		if ((value & flag->value) != flag->value)
			continue;
		text_printf(line, "%s%s", separator, flag->name);
		value &= ~flag->value;
		separator = "|";
	}
	if (value)
		text_printf(line, "%s%#" PRIx64, separator, value);
	else if (!*separator)
		text_printf(line, "%s", flag->name);
}

static void print_pointer(struct text *line, guest_addr address)
{
	if (address)
		text_printf(line, "%#" PRIx64, address);
	else
		text_printf(line, "NULL");
}

static void print_quoted(struct text *line, const char *bytes, size_t length, bool cut)
{
	text_printf(line, "\"");
	for (size_t i = 0; i < length; i++) {
		unsigned char byte = bytes[i];

		if (byte == '\n')
			text_printf(line, "\\n");
		else if (byte == '"' || byte == '\\')
			text_printf(line, "\\%c", byte);
		else
			text_printf(line, byte >= ' ' && byte <= '~' ? "%c" : "\\x%02x", byte);
	}
	text_printf(line, cut ? "\"..." : "\"");
}

static void print_string(struct text *line, struct task *task, guest_addr address)
{
	char string[STRING_SHOWN];
	ssize_t length = copy_string_from_guest(task, string, address, sizeof(string));

	if (length == -EFAULT)
		print_pointer(line, address);
	else
		print_quoted(line, string, length < 0 ? sizeof(string) - 1 : (size_t)length,
			     length < 0);
}

static void print_strings(struct text *line, struct task *task, guest_addr vector)
{
	guest_addr string;

	text_printf(line, "[");
	for (unsigned i = 0; !get_guest(task, &string, vector + i * sizeof(string)) && string;
	     i++) {
		text_printf(line, "%s%s", i ? ", " : "", i == STRINGS_SHOWN ? "..." : "");
		if (i == STRINGS_SHOWN)
			break;
		print_string(line, task, string);
	}
	text_printf(line, "]");
}

static void print_bytes(struct text *line, struct task *task, guest_addr address, long length)
{
	char bytes[BYTES_SHOWN];
	size_t shown = min_t(size_t, length, sizeof(bytes));

	if (length < 0 || !task->thread || copy_from_guest(task, bytes, address, shown))
		print_pointer(line, address);
	else
		print_quoted(line, bytes, shown, shown < (size_t)length);
}

static void print_argument(struct text *line, struct task *task, enum syscall_argument kind,
			   uint64_t value, long length)
{
	switch (kind) {
	case ARG_DIRFD:
		if ((int)value == AT_FDCWD) {
			text_printf(line, "AT_FDCWD");
			return;
		}
		fallthrough;
	case ARG_INT:
	case ARG_FD:
		return text_printf(line, "%d", (int)value);
	case ARG_UINT:
		return text_printf(line, "%u", (unsigned)value);
	case ARG_LONG:
		return text_printf(line, "%ld", (long)value);
	case ARG_SIZE:
		return text_printf(line, "%" PRIu64, value);
	case ARG_NONE:
	case ARG_HEX:
		return text_printf(line, "%#" PRIx64, value);
	case ARG_PTR:
		return print_pointer(line, value);
	case ARG_MODE:
		return text_printf(line, "%#o", (uint16_t)value);
	case ARG_STRING:
		return print_string(line, task, value);
	case ARG_STRINGS:
		return print_strings(line, task, value);
	case ARG_BYTES_IN:
	case ARG_BYTES_OUT:
		return print_bytes(line, task, value, length);
	case ARG_SIGNAL:
		if (!sigabbrev_np((int)value))
			return text_printf(line, "%d", (int)value);
		return text_printf(line, "SIG%s", sigabbrev_np((int)value));
	case ARG_OPEN_FLAGS:
		return print_flags(line, open_flags, (unsigned)value);
	case ARG_AT_FLAGS:
		return print_flags(line, at_flags, (unsigned)value);
	case ARG_PROT:
		return print_flags(line, protections, value);
	case ARG_MAP_FLAGS:
		return print_flags(line, map_flags, value);
	case ARG_CLONE_FLAGS:
		return print_flags(line, clone_flags, value);
	}
}

/* Prints from argument `first`, and stops before an output unless there is a `result`. Gives the
 * next. */
static unsigned print_arguments(struct text *line, struct task *task,
				const struct syscall_entry *entry, const uint64_t *values,
				unsigned first, const long *result)
{
	unsigned i = first;

	for (; entry && i < SYSCALL_ARGUMENTS_MAX && entry->arguments[i] != ARG_NONE; i++) {
		long length = i + 1 < SYSCALL_ARGUMENTS_MAX ? values[i + 1] : 0;

		if (entry->arguments[i] == ARG_BYTES_OUT && !result)
			break;
		if (entry->arguments[i] == ARG_BYTES_OUT)
			length = min(*result, length);
		text_printf(line, "%s", i ? ", " : "");
		print_argument(line, task, entry->arguments[i], values[i], length);
	}
	return i;
}

static void print_result(struct text *line, const struct task *task, long result)
{
	if (task->exiting)
		text_printf(line, ") = ?");
	else if (result < 0 && result >= -MAX_ERRNO)
		text_printf(line, ") = -1 %s", strerrorname_np(-result) ?: "(interrupted)");
	else
		text_printf(line, result > INT32_MAX ? ") = %#lx" : ") = %ld", result);
}

long strace_call(struct task *task, uint64_t number, const uint64_t *arguments)
{
	const struct syscall_entry *entry = syscall_lookup(number);
	scoped_text struct text line = { 0 };

	if (syscall_name(number))
		text_printf(&line, "[%d] %s(", task->tid, syscall_name(number));
	else
		text_printf(&line, "[%d] syscall_%#" PRIx64 "(", task->tid, number);

	/* Inputs are read first, since the call may change them or, like execve(), unmap them. */
	unsigned printed = print_arguments(&line, task, entry, arguments, 0, NULL);
	long result = entry ? entry->enter(task, arguments) : -ENOSYS;

	print_arguments(&line, task, entry, arguments, printed, &result);
	print_result(&line, task, result);
	if (!line.failed)
		log_message(LOG_LEVEL_TRACE, "%s", line.bytes);
	return result;
}
