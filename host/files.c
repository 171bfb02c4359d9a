#include "host/files.h"

#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/cleanup.h"

ssize_t small_file_read(int directory, const char *path, char *buffer, size_t size)
{
	scoped_close int fd = openat(directory, path, O_RDONLY | O_CLOEXEC);
	size_t length = 0;
	ssize_t count = 0;

	if (fd < 0)
		return -1;
	while (length < size - 1 && (count = read(fd, buffer + length, size - 1 - length)) > 0)
		length += count;
	buffer[length] = '\0';
	return count < 0 ? -1 : (ssize_t)length;
}

static int write_all(int fd, const char *bytes, size_t size)
{
	while (size) {
		ssize_t count = write(fd, bytes, size);

		if (count < 0)
			return -1;
		bytes += count;
		size -= count;
	}
	return 0;
}

int small_file_write(int directory, const char *path, const char *format, ...)
{
	scoped_close int fd = openat(directory, path, O_WRONLY | O_CLOEXEC);
	scoped_free char *text = NULL;
	va_list arguments;

	if (fd < 0)
		return -1;
	va_start(arguments, format);
	int length = vasprintf(&text, format, arguments);
	va_end(arguments);
	return length < 0 || write(fd, text, length) < 0 ? -1 : 0;
}

int small_file_replace(const char *path, const char *contents, mode_t mode)
{
	char temporary[PATH_MAX];

	if (snprintf(temporary, sizeof(temporary), "%s.XXXXXX", path) >= PATH_MAX) {
		errno = ENAMETOOLONG;
		return -1;
	}

	scoped_close int fd = mkostemp(temporary, O_CLOEXEC);

	if (fd < 0)
		return -1;
	if (!fchmod(fd, mode) && !write_all(fd, contents, strlen(contents)) &&
	    !rename(temporary, path))
		return 0;
	unlink(temporary);
	return -1;
}

int make_directories(const char *path, mode_t mode)
{
	if (!mkdir(path, mode) || errno == EEXIST)
		return 0;

	scoped_free char *prefix = errno == ENOENT && path[0] ? strdup(path) : NULL;

	if (!prefix)
		return -1;
	for (char *slash = prefix; (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		if (mkdir(prefix, mode) && errno != EEXIST)
			return -1;
	}
	return mkdir(path, mode) && errno != EEXIST ? -1 : 0;
}

int memory_file(const void *bytes, size_t size)
{
	scoped_close int fd = memfd_create("picket", MFD_CLOEXEC);

	if (fd < 0 || write_all(fd, bytes, size) || lseek(fd, 0, SEEK_SET))
		return -1;
	return take_fd(&fd);
}

static int compare_numbers(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

void close_all_except(int *kept, size_t count)
{
	int first = STDERR_FILENO + 1;

	qsort(kept, count, sizeof(*kept), compare_numbers);
	for (size_t i = 0; i < count; i++) {
		for (; first < kept[i]; first++)
			close(first);
		first = max(first, kept[i] + 1);
	}
	closefrom(first);
}

int detach_stdio(bool keep_stderr)
{
	scoped_close int null = open("/dev/null", O_RDWR | O_CLOEXEC);

	if (null < 0 || dup2(null, STDIN_FILENO) < 0 || dup2(null, STDOUT_FILENO) < 0)
		return -1;
	return keep_stderr || dup2(null, STDERR_FILENO) >= 0 ? 0 : -1;
}

bool pathname_is_within(const char *path, const char *directory)
{
	size_t length = strlen(directory);

	return length == 1 ||
	       (!strncmp(path, directory, length) && (!path[length] || path[length] == '/'));
}

void pathname_clean(char *path)
{
	char *out = path;

	for (const char *in = path; *(in += strspn(in, "/"));) {
		size_t length = strcspn(in, "/");

		if (length == 2 && !memcmp(in, "..", 2)) {
			while (out > path && *--out != '/')
				;
		} else if (length != 1 || *in != '.') {
			*out++ = '/';
			memmove(out, in, length);
			out += length;
		}
		in += length;
	}
	if (out == path)
		*out++ = '/';
	*out = '\0';
}
