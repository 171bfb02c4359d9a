/* What a sequence prints. It is in shared memory, so the sequence may close anything, or die. */
#include <err.h>
#include <stdarg.h>
#include <sys/mman.h>

#include "tests/differential/sequence.h"

static struct {
	size_t length;
	char text[1 << 20];
} * transcript;

void transcript_open(void)
{
	transcript = mmap(NULL, sizeof(*transcript), PROT_READ | PROT_WRITE,
			  MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (transcript == MAP_FAILED)
		err(1, "mmap");
}

void transcript_flush(void)
{
	puts(transcript->text);
	fflush(stdout);
	transcript->length = 0;
}

void note(const char *format, ...)
{
	size_t room = sizeof(transcript->text) - transcript->length;
	va_list arguments;

	va_start(arguments, format);
	size_t length = vsnprintf(transcript->text + transcript->length, room, format, arguments);
	va_end(arguments);
	if (length >= room)
		abort();
	transcript->length += length;
}

void note_data(const void *data, long size)
{
	uint32_t sum = 0;

	for (long i = 0; i < size; i++)
		sum = sum * 31 + ((const unsigned char *)data)[i];
	if (size > 0)
		note(" data %08x", sum);
}

static long take_argument(char type, va_list *arguments)
{
	if (type == 'l') {
		long value = va_arg(*arguments, long);

		note("%ld", value);
		return value;
	}
	if (strchr("dxo", type)) {
		int value = va_arg(*arguments, int);

		note(type == 'd' ? "%d" : type == 'x' ? "%#x" : "%#o", value);
		return value;
	}

	const char *pointer = va_arg(*arguments, const char *);

	if (type == 'a' || !pointer || pointer == BAD_POINTER)
		note("%p", pointer);
	else if (type == 's')
		note("\"%.24s\"", pointer);
	else
		note("_");
	return (long)pointer;
}

long call(const char *name, long number, const char *types, ...)
{
	long values[6] = { 0 }, result;
	va_list arguments;

	note("\n%s(", name);
	va_start(arguments, types);
	for (int i = 0; types[i]; i++) {
		note("%s", i ? ", " : "");
		values[i] = take_argument(types[i], &arguments);
	}
	va_end(arguments);
	result = syscall(number, values[0], values[1], values[2], values[3], values[4], values[5]);
	if (result == -1) {
		result = -errno;
		note(") = %s", strerrorname_np(errno));
	} else {
		note(result > INT32_MAX ? ") = %#lx" : ") = %ld", result);
	}
	return result;
}
